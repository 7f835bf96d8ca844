"""The weights of a quadratic model, as evidence for its formula."""

import math
from dataclasses import replace

import numpy as np
import xarray as xr
from sklearn.pipeline import make_pipeline

from phaselens.interpret.analyses.case import Analysis, Case
from phaselens.interpret.analyses.weights.discovery import Discovery, discover, discover_tensor
from phaselens.interpret.analyses.weights.form import (
    QuadraticForm,
    is_quadratic,
    model_steps,
    quadratic_form,
)
from phaselens.interpret.analyses.weights.statistics import (
    ablation,
    weight_overlaps,
    weight_statistics,
)
from phaselens.interpret.estimates import Estimate
from phaselens.interpret.models.features import Monomials
from phaselens.interpret.models.svm.classifier import DualSVM, pair_index
from phaselens.physics.dataset import parameter_names

_HELD_NUMBERS = 10**7  # the most input values to hold for a look at the weights


def _has_form(case: Case) -> bool:
    output = case.prepared.output
    return output.feed.order is None and is_quadratic(output.model)


def _form(case: Case) -> QuadraticForm:
    prepared, variable = case.prepared, case.prepared.samples.variable
    basis = variable["basis"].to_numpy() if variable.dims[1:] == ("basis",) else None
    form = quadratic_form(prepared.output.model, basis=basis, **prepared.sides(case.pair))
    return replace(form, **case.sides)


def _some(case: Case, rows: np.ndarray) -> np.ndarray:
    samples = case.prepared.samples
    limit = max(_HELD_NUMBERS // math.prod(samples.inputs.shape[1:]), 100)
    return samples.at_most(rows, limit, case.rng())


def _is_tensorial(case: Case) -> bool:
    *steps, last = model_steps(case.prepared.output.model)
    return bool(steps) and isinstance(steps[-1], Monomials) and is_quadratic(last)


def _family(case: Case) -> str | None:
    """The way of writing the weights that the formula's leading term belongs to."""
    if not (case.fitted and case.verdict.observables):
        return None
    term = case.fitted.formula.parts[0]
    if term.times:
        return "distance" if term.cluster else "momentum"
    return (
        "identity" if term.family in ("ipr", "magnetization", "density", "mean_square") else "modes"
    )


def _discovery(case: Case) -> Discovery:
    samples, rows = case.prepared.samples, _some(case, case.rows)
    unseen, groups = samples.flat(rows), samples.group[rows]
    if not _has_form(case):
        *steps, last = model_steps(case.prepared.output.model)
        form = quadratic_form(last, **case.prepared.sides(case.pair))
        monomials = make_pipeline(*steps).transform(unseen)
        return discover_tensor(form, monomials, steps[-1].get_feature_names_out(), groups)
    # In the units of the terms, so that 0/1 and ±1 give one answer.
    assert samples.input.weight_layout
    shape, (slope, offset) = samples.input.weight_layout
    ones = np.ones(unseen.shape[1])
    form = (
        case.once(_form)
        if (slope, offset) == (1, 0)
        else case.once(_form).before(ones / slope, -ones * offset / slope)
    )
    return discover(form, unseen * slope + offset, shape, groups, family=_family(case))


def _has_discovery(case: Case) -> bool:
    quadratic = _has_form(case) and case.prepared.samples.input.weight_layout is not None
    return case.fitted is not None and (quadratic or _is_tensorial(case))


def _has_diagonal(case: Case) -> bool:
    """Whether the model is quadratic in probabilities, so that its diagonal is the IPR."""
    samples = case.prepared.samples
    return (
        "basis" in samples.variable.dims
        and not samples.amplitudes
        and _has_form(case)
        and len(case.once(_form).vectors) > 0
    )


def _ablation(case: Case) -> dict[str, Estimate]:
    samples = case.prepared.samples
    train, test = (_some(case, rows) for rows in (case.training_rows, case.rows))
    seen, unseen = (
        (samples.flat(rows), samples.label[rows] == case.pair[1]) for rows in (train, test)
    )
    return ablation(case.once(_form), seen, unseen, samples.group[test])


def _has_support(case: Case) -> bool:
    prepared = case.prepared
    return prepared.trained_here and isinstance(model_steps(prepared.output.model)[-1], DualSVM)


def _support(case: Case) -> xr.Dataset:
    prepared, samples = case.prepared, case.prepared.samples
    svm = model_steps(prepared.output.model)[-1]
    low, high = sorted(prepared.column[k] for k in case.pair)
    index = pair_index(low, high, len(svm.classes_))
    alpha = np.abs(svm.dual_coef_[index])
    bounded, rows = (
        np.atleast_2d(svm.at_bound_)[index][alpha > 0],
        prepared.train[svm.support_[alpha > 0]],
    )
    labels = {
        name: samples.dataset[name].to_numpy()[rows] for name in parameter_names(samples.dataset)
    }
    labels["phase"] = np.array(samples.phases, dtype=object)[samples.label[rows]]
    return xr.Dataset(
        {"alpha": ("sample", alpha[alpha > 0]), "at_bound": ("sample", bounded)},
        {name: ("sample", values) for name, values in labels.items()},
        {
            "support_vectors": len(rows),
            "bounded": int(bounded.sum()),
            "duality_gap": float(np.atleast_1d(svm.duality_gap_)[index]),
            "C": svm.C,
            "gamma": svm.gamma_,
        }
        | case.sides,
    )


def _opens_diagonal(case: Case) -> bool:
    return case.fitted is not None and _has_diagonal(case)


FORM = Analysis(_has_form, lambda case: case.once(_form))
DISCOVERY = Analysis(_has_discovery, _discovery)
OVERLAPS = Analysis(
    _has_diagonal,
    lambda case: weight_overlaps(
        case.once(_form), case.prepared.samples.dataset.attrs.get("sites")
    ),
)
WEIGHTS = Analysis(_opens_diagonal, lambda case: weight_statistics(case.once(_form)))
ABLATION = Analysis(_opens_diagonal, _ablation)
SUPPORT = Analysis(_has_support, _support)
