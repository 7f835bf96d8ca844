"""Open up the decision between two phases."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.pipeline import make_pipeline

from phaselens.interpret.analyses.ranking import Verdict, rank_observables, share_explained
from phaselens.interpret.analyses.weights.discovery import discover, discover_tensor
from phaselens.interpret.analyses.weights.form import QuadraticForm, model_steps, quadratic_form
from phaselens.interpret.analyses.weights.statistics import (
    ablation,
    weight_overlaps,
    weight_statistics,
)
from phaselens.interpret.estimates import Bootstrap, rank_correlation
from phaselens.interpret.explanation import Contrast
from phaselens.interpret.models.features import Monomials
from phaselens.interpret.models.preparation import PreparedModel
from phaselens.interpret.models.svm.classifier import DualSVM, pair_index
from phaselens.physics.dataset import parameter_names
from phaselens.physics.snapshots import lattice_shape

Pair = tuple[int, int]
_HELD_NUMBERS = 4 * 10**7  # the most input values to hold for a look at the weights


def rows_of(prepared: PreparedModel, pair: Pair, rows: np.ndarray) -> np.ndarray:
    """Those of the rows that are in one of the two phases."""
    return rows[np.isin(prepared.samples.label[rows], pair)]


def form_of(prepared: PreparedModel, pair: Pair) -> QuadraticForm | None:
    """The model's quadratic form, if it has one."""
    variable = prepared.samples.variable
    basis = variable["basis"].to_numpy() if variable.dims[1:] == ("basis",) else None
    with suppress(ValueError):
        form = quadratic_form(prepared.output.model, basis=basis, **prepared.sides(pair))
        return replace(form, **_sides(prepared, pair))
    return None


def judge(
    prepared: PreparedModel,
    pair: Pair,
    table: pd.DataFrame,
    level: float,
    labels: np.ndarray | None = None,
    overlaps: dict[str, float] | None = None,
) -> tuple[Verdict, np.ndarray, np.ndarray]:
    """The verdict on the prepared's test rows in ``table``, with those rows and their decisions."""
    labels = prepared.samples.label if labels is None else labels
    rows = np.intersect1d(prepared.test, table.index)
    rows = rows[np.isin(labels[rows], pair)]
    decision = prepared.decision(pair, rows)
    verdict = rank_observables(
        decision,
        table.loc[rows],
        labels[rows] == pair[1],
        prepared.samples.group[rows],
        level=level,
        preference=overlaps,
    )
    return verdict, rows, decision


def contrast(
    prepared: PreparedModel, pair: Pair, table: pd.DataFrame, level: float, rng: np.random.Generator
) -> Contrast:
    """The verdict on one pair of phases, and all that the kind of model lets us add."""
    samples = prepared.samples
    form = form_of(prepared, pair)
    of_states = (
        form is not None
        and len(form.vectors) > 0
        and samples.kind == "probability"
        and not samples.amplitudes
    )
    overlaps = (
        weight_overlaps(form, samples.dataset.attrs.get("sites")) if form and of_states else {}
    )
    verdict, rows, decision = judge(prepared, pair, table, level, overlaps=overlaps)
    names = np.array(samples.phases, dtype=object)

    leader = verdict.ranking.isel(observable=0)
    column = ":".join(filter(None, (leader["observable"].item(), leader["member"].item())))
    values = table.loc[rows, column].to_numpy()
    subsets = {"overall": np.ones(len(rows), bool)} | {
        f"in {names[k]}": samples.label[rows] == k for k in pair
    }
    correlations = {
        name: rank_correlation(
            decision[among], values[among], Bootstrap(samples.group[rows[among]], rng)
        )
        for name, among in subsets.items()
    }
    variables = {name: ("sample", series.to_numpy()) for name, series in table.loc[rows].items()}
    if "ipr:I_2" in table:
        variables["participation_entropy"] = ("sample", -np.log(variables["ipr:I_2"][1]))
    points = xr.Dataset(
        variables | {"decision": ("sample", decision)},
        {"phase": ("sample", names[samples.label[rows]])},
        {"leader": column} | _sides(prepared, pair),
    )
    result = Contrast(
        names[pair[0]], names[pair[1]], verdict, points, correlations, form=form, overlaps=overlaps
    )

    untrained = np.intersect1d(samples.unlabelled, table.index)
    if len(untrained) >= 50:
        result.untrained = share_explained(
            prepared.decision(pair, untrained),
            table.loc[untrained, column].to_numpy(),
            samples.group[untrained],
        )
    if prepared.trained_here:
        result.support = _support(prepared, pair)
    if verdict.status != "nothing":
        limit = max(_HELD_NUMBERS // math.prod(samples.inputs.shape[1:]), 200)
        _read_weights(
            result,
            prepared,
            pair,
            samples.at_most(rows, limit, rng),
            samples.at_most(rows_of(prepared, pair, prepared.train), limit, rng),
        )
        if prepared.output.network is not None:
            _read_channels(result, prepared, pair, table, samples.at_most(rows, 1000, rng), rng)
    return result


def _sides(prepared: PreparedModel, pair: Pair) -> dict[str, Any]:
    return {
        "negative": prepared.samples.phases[pair[0]],
        "positive": prepared.samples.phases[pair[1]],
    }


def _support(prepared: PreparedModel, pair: Pair) -> xr.Dataset | None:
    svm, samples = model_steps(prepared.output.model)[-1], prepared.samples
    if not isinstance(svm, DualSVM):
        return None
    low, high = sorted(prepared.column[k] for k in pair)
    index = pair_index(low, high, len(svm.classes_))
    alpha, bounded = (
        np.abs(svm.dual_coef_[index]),
        np.atleast_2d(svm.at_bound_)[index][svm.dual_coef_[index] != 0],
    )
    rows = prepared.train[svm.support_[alpha > 0]]
    coordinates = {
        name: ("sample", samples.dataset[name].to_numpy()[rows])
        for name in parameter_names(samples.dataset)
    }
    return xr.Dataset(
        {"alpha": ("sample", alpha[alpha > 0]), "at_bound": ("sample", bounded)},
        coordinates
        | {"phase": ("sample", np.array(samples.phases, dtype=object)[samples.label[rows]])},
        {
            "support_vectors": len(rows),
            "bounded": int(bounded.sum()),
            "duality_gap": float(np.atleast_1d(svm.duality_gap_)[index]),
            "C": svm.C,
            "gamma": svm.gamma_,
        }
        | _sides(prepared, pair),
    )


def _read_weights(
    result: Contrast, prepared: PreparedModel, pair: Pair, test: np.ndarray, train: np.ndarray
) -> None:
    samples, form = prepared.samples, result.form
    *steps, last = model_steps(prepared.output.model)
    if form is not None:
        shape = lattice_shape(samples.variable) if samples.kind == "configuration" else None
        unseen = samples.flat(test)
        result.discovery = discover(form, unseen, shape, samples.group[test])
        if result.overlaps:
            result.weights = weight_statistics(form)
            seen = samples.flat(train), samples.label[train] == pair[1]
            result.ablation = ablation(
                form, seen, (unseen, samples.label[test] == pair[1]), samples.group[test]
            )
    elif steps and isinstance(steps[-1], Monomials):
        with suppress(ValueError):  # a user's pipeline may end in another kernel
            monomials = make_pipeline(*steps).transform(samples.flat(test))
            form = quadratic_form(last, **prepared.sides(pair))
            result.discovery = discover_tensor(
                form, monomials, steps[-1].get_feature_names_out(), samples.group[test]
            )


def _read_channels(
    result: Contrast,
    prepared: PreparedModel,
    pair: Pair,
    table: pd.DataFrame,
    test: np.ndarray,
    rng: np.random.Generator,
) -> None:
    from phaselens.interpret.analyses.shapley.channels import hidden_channels
    from phaselens.interpret.analyses.shapley.values import shap_values
    from phaselens.interpret.models.torch_modules import convolutions

    samples, model = prepared.samples, prepared.output.model
    # As many from each phase, so that the baseline lies between them.
    chosen = [rng.permutation(prepared.train[samples.label[prepared.train] == k])[:8] for k in pair]
    background, inputs = (
        np.asarray(samples.inputs[np.concatenate(chosen)]),
        np.asarray(samples.inputs[test]),
    )
    sides: dict[str, Any] = prepared.sides(pair)
    if samples.kind == "frames":
        some = inputs[:: -(-len(inputs) // 64)]
        halves = {"first slice": np.s_[0], "differences": np.s_[1:]}
        result.shap = {
            name: shap_values(model, some, background, players=players, **sides)
            for name, players in (("channels", "channel"), ("first_slice", halves))
        }
        for values in result.shap.values():
            values.attrs["largest_residual"] = float(abs(values["residual"]).max())
    if convolutions(prepared.output.network):
        positive = samples.label[test] == pair[1]
        result.hidden = hidden_channels(
            model, inputs, background, table.loc[test], positive, samples.group[test], **sides
        )
