"""From a dataset to an explanation, or to a phase boundary."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.interpret.analyses import controls as control
from phaselens.interpret.analyses.candidates import candidate_table
from phaselens.interpret.analyses.contrasts import contrast
from phaselens.interpret.estimates import Bootstrap, Estimate
from phaselens.interpret.explanation import Explanation
from phaselens.interpret.models.adapter import is_cnn
from phaselens.interpret.models.defaults import describe
from phaselens.interpret.models.preparation import PreparedModel, prepare, train_copy
from phaselens.interpret.split import checked_samples
from phaselens.interpret.transitions.scan import scan_axes, scan_prepared
from phaselens.physics.checks import whole_number
from phaselens.physics.dataset import package_version
from phaselens.physics.progress import progress_bar

_RANKED_SAMPLES = 10_000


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
    level: float = 0.01,
    max_training_samples: int | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Explanation:
    """Find out what a classifier learned about the phases in a dataset.

    Parameters
    ----------
    model
        By default we train a quadratic SVM or, on world lines, the CNN. A name ("quadratic",
        "linear", "rbf", "mlp", "cnn") or an unfitted estimator is trained too. A fitted
        scikit-learn classifier, a PyTorch module or a function of an array of samples is taken as
        it is.
    candidates
        Your own observables, by name: a function of one sample, an array, or a variable's name.
    classes
        The phase that each output of a fitted model stands for, if it has other names or none.
    trained_on
        The groups that a fitted model saw, which are then left out of the test; ``[]`` for none.
    tune
        Choose an SVM's C and gamma by grouped cross-validation.
    controls, refits
        Whether to run the controls, and how many times to retrain on other groups (4; a CNN, 1).
    level
        The chance of a false finding that each test allows.
    max_training_samples
        By default 20,000 states or 6,000 snapshots. The CNN trains on all.

    Returns
    -------
    Explanation
        Print it for the finding, or pass it to :func:`phaselens.reports.write_report`.
    """
    if not 0 < level <= 0.25:
        raise ValueError(f"level must be above 0 and at most 0.25, not {level}.")
    if max_training_samples is not None:
        whole_number("max_training_samples", max_training_samples, 20)
    samples, rng = (
        checked_samples(dataset),
        np.random.default_rng([whole_number("seed", seed, 0), 1]),
    )
    stages = [
        "Training",
        "Measuring observables",
        "Opening the model",
        "Scanning",
        "Running controls",
    ]
    with progress_bar(progress, iterable=stages, bar_format="{desc} {bar} {elapsed}") as bar:
        steps = (bar.set_description_str(stage) for stage in bar)
        next(steps)
        prepared = prepare(
            samples,
            model,
            classes=classes,
            trained_on=trained_on,
            tune=tune,
            max_training_samples=max_training_samples,
            seed=seed,
        )

        next(steps)
        limited = (
            samples.at_most(rows, _RANKED_SAMPLES, rng)
            for rows in (prepared.train, prepared.test, samples.unlabelled)
        )
        table = candidate_table(
            samples, np.unique(np.concatenate(list(limited))), prepared.train, candidates
        )

        next(steps)
        pairs = list(combinations(range(len(samples.phases)), 2))
        result = Explanation(
            model=prepared.output.model,
            model_name=describe(prepared.output.model),
            explained_output=prepared.output.unit,
            phases=samples.phases,
            accuracy=_accuracy(prepared, rng),
            counts={
                "train": len(prepared.train),
                "test": len(prepared.test),
                "test_groups": len(set(samples.group[prepared.test])),
                "unlabelled": len(samples.unlabelled),
            },
            split_by=samples.split_by,
            dataset=dataset.attrs
            | {
                "input": samples.kind,
                "shape": samples.inputs.shape[1:],
                "phaselens_version": package_version(),
            },
            seed=seed,
            contrasts=[contrast(prepared, pair, table, level, rng) for pair in pairs],
            notes=[*dataset.attrs.get("notes", []), *prepared.notes],
        )
        result.dataset.pop("notes", None)
        if not prepared.surely_unseen:
            _check_against_memorising(result, prepared, level, rng)

        next(steps)
        axes = scan_axes(samples) if len(samples.unlabelled) else None
        if axes and result.verdict.status != "nothing":
            result.scan = scan_prepared(prepared, 0, *axes, controls, rng)

        next(steps)
        network = is_cnn(prepared.template)
        if prepared.trained_here and not network:
            result.learning_curve = control.learning_curve(prepared, result.accuracy, rng)
            result.too_few_samples = control.has_too_few_samples(
                result.learning_curve, result.verdict
            )
        if controls and result.verdict.status != "nothing":
            verdicts = {}
            if prepared.output.network is not None:
                verdicts["random_weights"] = control.random_weights(
                    prepared, pairs, table, level, seed
                )
            if prepared.template is not None:
                verdicts["shuffled_labels"] = control.shuffled_labels(
                    prepared, pairs, table, level, rng
                )
                times = (
                    (1 if network else 4) if refits is None else whole_number("refits", refits, 0)
                )
                control.refit(prepared, pairs, result.contrasts, table, level, times, rng)

            for index, each in enumerate(result.contrasts):
                each.controls = {name: found[index] for name, found in verdicts.items()}
    return result


def _accuracy(
    prepared: PreparedModel, rng: np.random.Generator, level: float = 0.025, balanced: bool = False
) -> Estimate:
    labels, groups = prepared.samples.label[prepared.test], prepared.samples.group[prepared.test]
    return Bootstrap(groups, rng).accuracy(
        prepared.votes(prepared.test) == labels, labels if balanced else None, level
    )


def _check_against_memorising(
    result: Explanation, prepared: PreparedModel, level: float, rng: np.random.Generator
) -> None:
    """A user's model may have seen the test samples. Believe a retrained copy that does worse."""
    advice = "Pass trained_on= with the groups that it saw, or [] if it saw none of these."
    if prepared.template is None:
        result.notes.append(
            f"The accuracy is held-out only if the model was trained on other data. {advice}"
        )
        return
    samples = prepared.samples
    copy = train_copy(
        prepared.template, samples, samples.at_most(prepared.train, 20_000, rng), prepared.test
    )
    honest = _accuracy(copy, rng)
    if honest.high >= result.accuracy.value:
        result.notes.append(
            "The model may have seen the test samples, but a retrained copy that did not scores"
            f" {honest:.1%}."
        )
        return
    result.notes.append(
        f"The model scores {result.accuracy.value:.1%} on the test samples, but may have seen them."
        f" The accuracy given is that of a retrained copy that did not. {advice}"
    )
    result.accuracy = honest
    balanced = _accuracy(copy, rng, level, balanced=True)
    if balanced.low <= 1 / len(samples.phases):
        for each in result.contrasts:
            each.verdict = replace(
                each.verdict,
                status="nothing",
                balanced_accuracy=balanced,
                observables=[],
                tied_with=[],
            )
