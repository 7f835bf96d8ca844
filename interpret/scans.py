"""Scan a model along the physical parameters, and test whether the boundary is the model's own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import find_peaks

from phaselens.interpret.boundaries import MAX_POINTS, Crossing, crossing, phase_probability
from phaselens.interpret.estimates import Estimate, above_threshold
from phaselens.interpret.samples import Samples, checked_samples, split_groups
from phaselens.interpret.training import fit, held_out_accuracy, predictions, unfitted_model
from phaselens.physics.checks import whole_number
from phaselens.physics.dataset import parameter_names

_CONTROL_SAMPLES = 3000


@dataclass(frozen=True)
class Scan:
    """The fraction of votes for ``phase``, ``along`` one parameter and perhaps ``by`` another.

    ``crossings`` has one entry, under None, or one for each value of the second parameter.
    ``size`` is the system's length, and ``window_control`` says whether the crossing stays put
    when the training windows move.
    """

    phase: str
    along: str
    by: str | None
    curves: xr.Dataset
    crossings: dict[float | None, Crossing]
    size: int | None = None
    window_control: xr.Dataset | None = None


def scan_axes(
    samples: Samples, along: str | None = None, by: str | None = None
) -> tuple[str, str | None] | None:
    """The parameter that best tells the phases apart and one other that varies, if any does."""
    names = parameter_names(samples.dataset)
    for name in filter(None, (along, by)):
        if name not in names:
            raise ValueError(
                f"The dataset has no parameter {name!r}. It has {', '.join(names) or 'none'}."
            )
    rows = samples.unlabelled if len(samples.unlabelled) else samples.labelled
    varying = {
        name: count
        for name in names
        if (count := len(np.unique(samples.dataset[name].to_numpy()[rows]))) > 1
    }
    if along is None and not varying:
        return None

    def separation(name: str) -> float:
        values, first = (
            samples.dataset[name].to_numpy()[samples.labelled],
            samples.label[samples.labelled] == 0,
        )
        return float(np.mean(above_threshold(values, first, values) == first))

    along = along or max(varying, key=lambda name: (round(separation(name), 2), varying[name]))
    # A parameter that is a function of the first, as beta is of T, adds no second axis.
    points = samples.dataset[along].to_numpy()[rows]
    others = [
        name
        for name, count in varying.items()
        if name != along
        and count <= 40
        and len(set(zip(points, samples.dataset[name].to_numpy()[rows], strict=True)))
        > varying.get(along, 1)
    ]
    return along, by or next(iter(others), None)


def scan_rows(samples: Samples, test: np.ndarray, along: str) -> np.ndarray:
    """The unlabelled samples and, where they sit on a grid too, the held-out ones."""
    on_grid = len(np.unique(samples.dataset[along].to_numpy()[test])) <= MAX_POINTS // 2
    return (
        np.union1d(samples.unlabelled, test)
        if on_grid or not len(samples.unlabelled)
        else samples.unlabelled
    )


def scan_votes(
    samples: Samples, rows: np.ndarray, votes: np.ndarray, phase: str, along: str, by: str | None
) -> Scan:
    """Turn the votes of some rows into curves and crossings."""
    parameters = {
        name: samples.dataset[name].to_numpy()[rows] for name in filter(None, (along, by))
    }
    curves = phase_probability(votes, parameters, samples.group[rows]).assign_attrs(phase=phase)
    lines = (
        {None: curves}
        if by is None
        else {value.item(): curves.sel({by: value}) for value in curves[by]}
    )
    crossings = {key: crossing(line) for key, line in lines.items()}
    size = (
        samples.dataset.attrs.get("sites")
        if samples.kind == "probability"
        else samples.variable.sizes.get("x")
    )
    return Scan(phase, along, by, curves, crossings, size)


def window_control(
    template: Any,
    samples: Samples,
    train: np.ndarray,
    along: str,
    by: str | None,
    rng: np.random.Generator,
) -> xr.Dataset | None:
    """Retrain on the lower halves of both phases' windows, then on the upper halves.

    A model that reads any smooth quantity crosses near the windows' ``midpoint``, and so follows
    it. ``drift`` is the crossing's shift over the midpoint's: 0 for a boundary that stays put, and
    1 for one that only echoes the windows. The attribute ``outcome`` is "moves", "stays put" or
    "undecided". None if the windows cannot be halved.
    """
    values = samples.dataset[along].to_numpy()
    sides = [train[samples.label[train] == label] for label in (0, 1)]
    levels = [np.unique(values[side]) for side in sides]
    rows = samples.unlabelled
    if min(map(len, levels)) < 2 or not len(rows):
        return None
    if by is not None:
        second = samples.dataset[by].to_numpy()[rows]
        rows = rows[second == np.unique(second)[len(np.unique(second)) // 2]]
    rows = samples.at_most(rows, 2 * _CONTROL_SAMPLES, rng)
    found, midpoints = [], []
    for half in (0, 1):
        parts = [
            side[np.isin(values[side], np.array_split(own, 2)[half])]
            for side, own in zip(sides, levels, strict=True)
        ]
        if min(len(set(samples.group[part])) for part in parts) < 2:
            return None
        model = fit(
            template,
            samples,
            samples.at_most(np.sort(np.concatenate(parts)), _CONTROL_SAMPLES, rng),
        )
        votes = predictions(model, samples, rows) == samples.phases[0]
        found.append(crossing(phase_probability(votes, {along: values[rows]}, samples.group[rows])))
        midpoints.append(np.mean([values[part].mean() for part in parts]))
    shift = midpoints[1] - midpoints[0]
    drift = (found[1].value - found[0].value) / shift
    error = np.hypot(found[0].error, found[1].error) / shift
    outcome = (
        "stays put"
        if abs(drift) + 2 * error < 0.5
        else "moves"
        if abs(drift) > 2 * error
        else "undecided"
    )
    return xr.Dataset(
        {
            "midpoint": ("windows", midpoints),
            "crossing": ("windows", [each.value for each in found]),
            "error": ("windows", [each.error for each in found]),
            "drift": drift,
            "drift_error": error,
        },
        {"windows": ["lower halves", "upper halves"]},
        {"outcome": outcome},
    )


def learning_by_confusion(
    dataset: xr.Dataset, along: str, *, model: Any = None, points: int = 15, seed: int = 0
) -> xr.Dataset:
    """Look for a transition without labels (van Nieuwenburg, Liu and Huber, arXiv:1610.02048).

    For each trial boundary, a model learns to tell the samples below it from those above. Its
    held-out ``accuracy`` has a peak at a true transition, between the trivial ones at the ends.
    The attribute ``peak`` is the trial with the best accuracy among the interior maxima that are
    clearly above the ``baseline`` of guessing the larger side, or None. ``peak_error`` covers
    the neighbouring trials that do as well.
    """
    if along not in parameter_names(dataset):
        raise ValueError(
            f"The dataset has no parameter {along!r}. It has"
            f" {', '.join(parameter_names(dataset)) or 'none'}."
        )
    values, rng = dataset[along].to_numpy(), np.random.default_rng(seed)
    levels = np.unique(values)
    if len(levels) < 6:
        raise ValueError(
            f"Learning by confusion needs at least 6 values of {along}, not {len(levels)}."
        )
    cuts = np.unique(
        np.linspace(2, len(levels) - 2, whole_number("points", points, 3, 60)).round().astype(int)
    )
    trials = (levels[cuts - 1] + levels[cuts]) / 2

    sides = np.where(values < trials[len(trials) // 2], "below", "above")
    middle = checked_samples(dataset.assign_coords(phase=("sample", sides)))
    # One split for all trials, even across the parameter, so that neighbours can be compared.
    rows = middle.at_most(middle.labelled, 2 * _CONTROL_SAMPLES, rng)
    # Where each value is one group, a coarser binning keeps two groups in every bin.
    bins = np.searchsorted(trials, values[rows])
    if pd.Series(middle.group[rows]).groupby(bins).nunique().min() < 2:
        bins = np.searchsorted(trials[[0, -1]], values[rows])
    train, test = (rows[part] for part in split_groups(bins, middle.group[rows], rng))
    template = unfitted_model(model, middle, train, rng, seed)
    scores, baseline = [], []
    for trial in trials:
        samples = replace(middle, label=(values < trial).astype(int))
        scores.append(held_out_accuracy(fit(template, samples, train), samples, test, rng))
        baseline.append(np.bincount(samples.label[test]).max() / len(test))
    accuracy, low, _ = np.array(scores).T
    peaks = [
        index for index in find_peaks(accuracy, prominence=0.02)[0] if low[index] > baseline[index]
    ]
    best = max(peaks, key=lambda index: accuracy[index], default=None)
    if best is not None:
        # The unbroken run of trials round the peak that are within its interval.
        runs = np.cumsum(np.diff(accuracy >= low[best], prepend=False))
        alike = trials[runs == runs[best]]
    return xr.Dataset(
        {"accuracy": ((along, "estimate"), np.array(scores)), "baseline": (along, baseline)},
        {along: trials, "estimate": list(Estimate._fields)},
        (
            {"peak": None}
            if best is None
            else {
                "peak": float(trials[best]),
                "peak_error": float(np.gradient(trials)[best] / 2 + np.ptp(alike) / 2),
            }
        ),
    )
