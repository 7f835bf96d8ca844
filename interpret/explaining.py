"""From a dataset and a model to an explanation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.interpret.analyses.case import Case
from phaselens.interpret.analyses.controls import has_too_few_samples
from phaselens.interpret.analyses.formula.probes import Probes, make_probes
from phaselens.interpret.analyses.retraining import Retraining
from phaselens.interpret.analyses.table import ANALYSES
from phaselens.interpret.analyses.verdict import has_learned, judge
from phaselens.interpret.explanation import Contrast, Explanation
from phaselens.interpret.models.adapter import is_cnn
from phaselens.interpret.models.defaults import describe
from phaselens.interpret.models.memorising import honest_accuracy
from phaselens.interpret.models.preparation import PreparedModel, prepare
from phaselens.interpret.split import Samples, checked_samples
from phaselens.interpret.transitions.scan import scan_axes, scan_prepared
from phaselens.physics.cautions import cautions
from phaselens.physics.checks import whole_number
from phaselens.physics.dataset import by_measurement_basis, package_version
from phaselens.physics.progress import progress_bar
from phaselens.physics.terms.products import MAX_ORDER

_STAGES = ("Perturbing samples", "Finding the formula", "Scanning")
_SHOWN = 3


@dataclass(frozen=True)
class Settings:
    """The arguments of :func:`explain` that do not concern the model."""

    candidates: Mapping[str, Any] | None = None
    controls: bool = True
    refits: int | None = None
    order: int = 4
    reach: int | None = None
    level: float = 0.01
    seed: int = 0
    progress: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.level <= 0.25:
            raise ValueError(f"level must be above 0 and at most 0.25, not {self.level}.")
        whole_number("order", self.order, 2, MAX_ORDER)
        for name, least in (("seed", 0), ("reach", 1), ("refits", 0)):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), least)

    def for_rows(self, dataset: xr.Dataset, rows: np.ndarray | slice) -> "Settings":
        """With each candidate that is an array cut down to these rows of the dataset."""
        cut = {
            name: np.asarray(value)[rows]
            if np.shape(value) == (dataset.sizes["sample"],)
            else value
            for name, value in (self.candidates or {}).items()
        }
        return replace(self, candidates=cut)


def explain(
    dataset: xr.Dataset,
    model: Any = None,
    *,
    candidates: Mapping[str, Any] | None = None,
    classes: Sequence[object] | None = None,
    trained_on: ArrayLike | None = None,
    tune: bool = False,
    controls: bool = True,
    refits: int | None = None,
    order: int = 4,
    reach: int | None = None,
    level: float = 0.01,
    max_training_samples: int | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Explanation:
    """Turn a classifier into a formula, and test that formula on real and perturbed samples.

    Shots in several measurement bases get one explanation each, in ``bases``.

    Parameters
    ----------
    model
        By default we train an SVM or, on world lines, the CNN. A name ("quadratic", "linear",
        "rbf", "mlp", "cnn") or an unfitted estimator is trained too. A fitted classifier, a
        PyTorch module or a function of an array of samples is taken as it is.
    candidates
        Your own observables, by name: a function of one sample, an array, or a variable's name.
        Only a function can be tested on perturbed samples.
    classes
        The phase that each output of a fitted model stands for, if it has other names or none.
    trained_on
        The groups that a fitted model saw, which are then left out of the test; ``[]`` for none.
    tune
        Choose an SVM's C and gamma by grouped cross-validation.
    controls, refits
        Whether to run the controls, and how many times to retrain on other groups (4; a CNN, 1).
    order, reach
        The formula may use products of up to ``order`` sites that lie within ``reach`` cells along
        each direction: by default 3 on most planar lattices.
    level
        The chance of a false finding that each test allows.
    max_training_samples
        By default 20,000 states or 6,000 snapshots. The CNN on world lines trains on all.

    Returns
    -------
    Explanation
        Print it for the finding, or pass it to :func:`phaselens.reports.write_report`.
    """
    settings = Settings(candidates, controls, refits, order, reach, level, seed, progress)
    if max_training_samples is not None:
        whole_number("max_training_samples", max_training_samples, 20)

    def of_rows(rows: np.ndarray | slice) -> Explanation:
        part = dataset if isinstance(rows, slice) else dataset.isel(sample=rows)
        with progress_bar(progress, total=1, desc="Training", bar_format="{desc}"):
            prepared = prepare(
                checked_samples(part),
                model,
                classes=classes,
                trained_on=trained_on,
                tune=tune,
                max_training_samples=max_training_samples,
                seed=seed,
            )
        return explain_prepared(prepared, part, settings.for_rows(dataset, rows))

    if len(parts := by_measurement_basis(dataset)) < 2:
        return of_rows(slice(None))
    bases = {name: of_rows(rows) for name, rows in parts.items()}
    best = max(bases.values(), key=lambda each: (each.formula is not None, each.test_accuracy))
    return replace(best, bases=bases)


def explain_prepared(
    prepared: PreparedModel, dataset: xr.Dataset, settings: Settings
) -> Explanation:
    """:func:`explain` for a model that is already joined to the dataset's phases and its split."""
    samples, level, seed = prepared.samples, settings.level, settings.seed
    network, rng = is_cnn(prepared.template), np.random.default_rng([seed, 1])
    times = (1 if network else 4) if settings.refits is None else settings.refits
    retraining = Retraining(prepared, settings.controls, times, seed)
    with progress_bar(
        settings.progress, iterable=_STAGES, bar_format="{desc} {bar} {elapsed}"
    ) as bar:
        steps = (bar.set_description_str(stage) for stage in bar)
        next(steps)
        own = settings.for_rows(dataset, samples.source).candidates
        honest = honest_accuracy(prepared, level, np.random.default_rng([seed, 5]))
        pairs = list(combinations(range(len(samples.phases)), 2))
        learned = any(has_learned(honest.tested, pair, level) for pair in pairs)
        probes = make_probes(prepared, rng, own, settings.order, settings.reach, learned)
        next(steps)
        contrasts = [_contrast(retraining, honest.tested, probes, pair, level) for pair in pairs]
        next(steps)
        axes = scan_axes(samples) if learned and len(samples.unlabelled) else None
        scan = scan_prepared(prepared, 0, *axes, settings.controls, rng) if axes else None
        curve = (
            retraining.learning_curve(honest.plain)
            if prepared.trained_here and not network
            else None
        )
    return Explanation(
        model=prepared.output.model,
        model_name=describe(prepared.output.model),
        explained_output=prepared.output.unit,
        phases=samples.phases,
        accuracy=honest.plain,
        counts=_counts(prepared),
        split_by=samples.split_by,
        dataset=_about(dataset, samples),
        seed=seed,
        contrasts=contrasts,
        examples=_examples(samples),
        learning_curve=curve,
        too_few_samples=curve is not None
        and any(has_too_few_samples(curve, c.verdict) for c in contrasts[:1]),
        scan=scan,
        doubt=samples.doubt,
        cautions=cautions(dataset),
        skipped=retraining.skipped,
        notes=[
            *dataset.attrs.get("notes", []),
            *prepared.notes,
            *probes.notes,
            *filter(None, [honest.note]),
        ],
    )


def _contrast(
    retraining: Retraining,
    tested: PreparedModel,
    probes: Probes,
    pair: tuple[int, int],
    level: float,
) -> Contrast:
    prepared, seed = retraining.prepared, retraining.seed
    case = Case(
        prepared, pair, *judge(prepared, probes, pair, level, seed, tested), retraining, level, seed
    )
    findings = {name: each.run(case) for name, each in ANALYSES.items() if each.applies(case)}
    verdict, formula = case.verdict, case.fitted.formula if case.fitted else None
    control = findings.get("controls", {}).get("shuffled_labels")
    if control and control.status != "nothing":  # the test itself is broken
        verdict, formula = replace(verdict, status="nothing", observables=[], tied_with=[]), None
    return Contrast(**case.sides, verdict=verdict, formula=formula, **findings)


def _counts(prepared: PreparedModel) -> dict[str, int]:
    return {
        "train": len(prepared.train),
        "test": len(prepared.test),
        "test_groups": len(set(prepared.samples.group[prepared.test])),
        "unlabelled": len(prepared.samples.unlabelled),
    }


def _about(dataset: xr.Dataset, samples: Samples) -> dict[str, Any]:
    return {name: value for name, value in dataset.attrs.items() if name != "notes"} | {
        "input": str(samples.variable.name),
        "read_as": samples.input.describe(),
        "shape": samples.inputs.shape[1:],
        "phaselens_version": package_version(),
    }


def _examples(samples: Samples) -> dict[str, list[xr.DataArray]]:
    """A few samples of each phase, evenly spread, ready to draw."""
    chosen = {
        phase: np.quantile(
            np.flatnonzero(samples.label == k), (np.arange(_SHOWN) + 0.5) / _SHOWN, method="nearest"
        )
        for k, phase in enumerate(samples.phases)
    }
    return {
        phase: [samples.input.picture(np.asarray(samples.inputs[row])) for row in rows]
        for phase, rows in chosen.items()
    }
