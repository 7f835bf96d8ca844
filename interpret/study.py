"""From a dataset to an explanation, or to a phase boundary."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.interpret import controls as control
from phaselens.interpret.contrasts import contrast
from phaselens.interpret.estimates import Bootstrap, Estimate
from phaselens.interpret.explanation import Explanation
from phaselens.interpret.outputs import is_cnn
from phaselens.interpret.samples import checked_samples
from phaselens.interpret.scans import Scan, scan_axes, scan_rows, scan_votes, window_control
from phaselens.interpret.subject import Subject, prepare, trained_subject
from phaselens.interpret.training import describe
from phaselens.interpret.verdict.candidates import candidate_table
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
        subject = prepare(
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
            for rows in (subject.train, subject.test, samples.unlabelled)
        )
        table = candidate_table(
            samples, np.unique(np.concatenate(list(limited))), subject.train, candidates
        )

        next(steps)
        pairs = list(combinations(range(len(samples.phases)), 2))
        result = Explanation(
            model=subject.output.model,
            model_name=describe(subject.output.model),
            explained_output=subject.output.unit,
            phases=samples.phases,
            accuracy=_accuracy(subject, rng),
            counts={
                "train": len(subject.train),
                "test": len(subject.test),
                "test_groups": len(set(samples.group[subject.test])),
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
            contrasts=[contrast(subject, pair, table, level, rng) for pair in pairs],
            notes=[*dataset.attrs.get("notes", []), *subject.notes],
        )
        result.dataset.pop("notes", None)
        if not subject.surely_unseen:
            _check_against_memorising(result, subject, level, rng)

        next(steps)
        axes = scan_axes(samples) if len(samples.unlabelled) else None
        if axes and result.verdict.status != "nothing":
            result.scan = _scan(subject, 0, *axes, controls, rng)

        next(steps)
        network = is_cnn(subject.template)
        if subject.trained_here and not network:
            result.learning_curve = control.learning_curve(subject, result.accuracy, rng)
            result.too_few_samples = control.has_too_few_samples(
                result.learning_curve, result.verdict
            )
        if controls and result.verdict.status != "nothing":
            verdicts = {}
            if subject.output.network is not None:
                verdicts["random_weights"] = control.random_weights(
                    subject, pairs, table, level, seed
                )
            if subject.template is not None:
                verdicts["shuffled_labels"] = control.shuffled_labels(
                    subject, pairs, table, level, rng
                )
                times = (
                    (1 if network else 4) if refits is None else whole_number("refits", refits, 0)
                )
                control.refit(subject, pairs, result.contrasts, table, level, times, rng)

            for index, each in enumerate(result.contrasts):
                each.controls = {name: found[index] for name, found in verdicts.items()}
    return result


def _accuracy(
    subject: Subject, rng: np.random.Generator, level: float = 0.025, balanced: bool = False
) -> Estimate:
    labels, groups = subject.samples.label[subject.test], subject.samples.group[subject.test]
    return Bootstrap(groups, rng).accuracy(
        subject.votes(subject.test) == labels, labels if balanced else None, level
    )


def _check_against_memorising(
    result: Explanation, subject: Subject, level: float, rng: np.random.Generator
) -> None:
    """A user's model may have seen the test samples. Believe a retrained copy that does worse."""
    advice = "Pass trained_on= with the groups that it saw, or [] if it saw none of these."
    if subject.template is None:
        result.notes.append(
            f"The accuracy is held-out only if the model was trained on other data. {advice}"
        )
        return
    samples = subject.samples
    copy = trained_subject(
        subject.template, samples, samples.at_most(subject.train, 20_000, rng), subject.test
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


def _scan(
    subject: Subject,
    phase: int,
    along: str,
    by: str | None,
    controls: bool,
    rng: np.random.Generator,
) -> Scan:
    samples = subject.samples
    rows = scan_rows(samples, subject.test, along)
    found = scan_votes(
        samples, rows, subject.votes(rows) == phase, samples.phases[phase], along, by
    )
    if not controls or subject.template is None or len(samples.phases) > 2:
        return found
    return replace(
        found,
        window_control=window_control(subject.template, samples, subject.train, along, by, rng),
    )


def scan(
    dataset: xr.Dataset,
    model: Any = None,
    *,
    phase: str | None = None,
    along: str | None = None,
    by: str | None = None,
    controls: bool = True,
    seed: int = 0,
) -> Scan:
    """The fraction of votes for a phase along one or two parameters, and where it passes ½.

    ``model`` is as in :func:`explain`. By default ``phase`` is the first in sorted order (but
    "thermal" before "localized"), and ``along`` is the parameter that best separates the phases.
    With ``controls``, the model is retrained on each half of the windows.
    """
    samples = checked_samples(dataset)
    if phase is not None and phase not in samples.phases:
        raise ValueError(f"phase must be one of {', '.join(samples.phases)}, not {phase!r}.")
    axes = scan_axes(samples, along, by)
    if axes is None:
        raise ValueError(
            "No parameter varies between the samples, so there is nothing to scan along."
        )
    subject = prepare(
        samples,
        model,
        classes=None,
        trained_on=None,
        tune=False,
        max_training_samples=None,
        seed=seed,
    )
    return _scan(
        subject,
        samples.phases.index(phase) if phase else 0,
        *axes,
        controls,
        np.random.default_rng([seed, 1]),
    )
