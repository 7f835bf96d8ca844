"""Scan a model along the physical parameters, and test whether the boundary is the model's own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from phaselens.interpret.estimates import above_threshold
from phaselens.interpret.models.preparation import PreparedModel, prepare
from phaselens.interpret.models.training import fit, predictions
from phaselens.interpret.split import Samples, checked_samples
from phaselens.interpret.transitions.boundaries import (
    MAX_POINTS,
    Crossing,
    confused_region,
    crossing,
    phase_probability,
)
from phaselens.physics.dataset import parameter_names, parameter_values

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

    def line(self, value: float | None) -> str:
        """The words that name one of the ``crossings``."""
        return "" if value is None else f" at {self.by} = {value:.4g}"

    def __repr__(self) -> str:
        lines = [
            f"P({self.phase}) = ½ along {self.along}{self.line(value)}: {found}"
            for value, found in self.crossings.items()
        ]
        lines.append(
            f"The model is confused at {int(confused_region(self.curves).sum())} of"
            f" {int((self.curves['count'] > 0).sum())} points."
        )
        if (control := self.window_control) is not None:
            lines.append(
                f"When the training windows move, the crossing moves {control['drift']:.2f}"
                f" ± {control['drift_error']:.2f} times as far: {control.attrs['outcome']}."
            )
        return "\n".join(lines)


def scan_axes(
    samples: Samples, along: str | None = None, by: str | None = None
) -> tuple[str, str | None] | None:
    """The parameter that best tells the phases apart and one other that varies, if any does."""
    names = parameter_names(samples.dataset)
    for name in filter(None, (along, by)):
        parameter_values(samples.dataset, name)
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


def scan_prepared(
    prepared: PreparedModel,
    phase: int,
    along: str,
    by: str | None,
    controls: bool,
    rng: np.random.Generator,
) -> Scan:
    samples = prepared.samples
    rows = scan_rows(samples, prepared.test, along)
    found = scan_votes(
        samples, rows, prepared.votes(rows) == phase, samples.phases[phase], along, by
    )
    if not controls or prepared.template is None or len(samples.phases) > 2:
        return found
    return replace(
        found,
        window_control=window_control(prepared.template, samples, prepared.train, along, by, rng),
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
    prepared = prepare(
        samples,
        model,
        classes=None,
        trained_on=None,
        tune=False,
        max_training_samples=None,
        seed=seed,
    )
    return scan_prepared(
        prepared,
        samples.phases.index(phase) if phase else 0,
        *axes,
        controls,
        np.random.default_rng([seed, 1]),
    )
