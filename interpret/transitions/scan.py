"""Scan a model along the physical parameters, and find where its vote crosses one half."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.interpret.estimates import above_threshold
from phaselens.interpret.models.preparation import PreparedModel, prepare
from phaselens.interpret.split import Samples, checked_samples
from phaselens.interpret.transitions.boundaries import (
    Crossing,
    confused_region,
    crossing,
    phase_probability,
)
from phaselens.interpret.transitions.columns import controlled_parameters, in_one_basis
from phaselens.interpret.transitions.points import MAX_POINTS
from phaselens.interpret.transitions.retraining import Refits, window_control
from phaselens.physics.dataset import parameter_values

_MAX_LINES = 40
_SEPARATES = 0.6  # the balanced accuracy of a threshold on a parameter that is worth scanning


@dataclass(frozen=True)
class Scan:
    """The fraction of votes for ``phase``, ``along`` one parameter and perhaps ``by`` another.

    ``crossings`` has one entry, under None, or one for each value of the second parameter.
    ``size`` is the system's length, and ``window_control`` says whether the crossing follows the
    training windows when they move. ``doubt`` says why the samples cannot be trusted, if so.
    """

    phase: str
    along: str
    by: str | None
    curves: xr.Dataset
    crossings: dict[float | None, Crossing]
    size: int | None = None
    window_control: xr.Dataset | None = None
    doubt: str | None = None

    caution = (
        "One size gives a crossing, never a transition: a classifier crosses ½ on any smooth curve "
        "too. To test for a transition, scan three sizes or more."
    )

    def line(self, value: float | None) -> str:
        """The words that name one of the ``crossings``."""
        return "" if value is None else f" at {self.by} = {value:.4g}"

    @property
    def window_finding(self) -> str | None:
        """What moving the training windows showed. It can refute a crossing, but never confirm."""
        if (control := self.window_control) is None:
            return None
        if not np.isfinite(control["drift"]):
            return (
                "Trained on half of each window, the model has no single crossing, so there is no "
                "drift to measure."
            )
        outcome = (
            "So it depends on the windows, and is no measure of a transition."
            if control.attrs["outcome"] == "moves"
            else "That test can only refute a crossing, and here it shows nothing."
        )
        return (
            f"When the training windows move, the crossing moves {control['drift']:.2f} ± "
            f"{control['drift_error']:.2f} times as far. {outcome}"
        )

    @property
    def findings(self) -> list[str]:
        """The crossings, and how far to trust them, in sentences."""
        lines = [
            f"P({self.phase}) = ½ along {self.along}{self.line(value)}: {found}"
            for value, found in self.crossings.items()
        ]
        confused = (
            f"The model is confused at {int(confused_region(self.curves).sum())} of"
            f" {int((self.curves['count'] > 0).sum())} points."
        )
        return list(filter(None, [self.doubt, *lines, confused, self.window_finding]))

    def __repr__(self) -> str:
        return "\n".join([*self.findings, self.caution])


def scan_axes(
    samples: Samples, along: str | None = None, by: str | None = None
) -> tuple[str, str | None] | None:
    """The parameter that best tells the phases apart and one other that varies, if any does."""
    for name in filter(None, (along, by)):
        parameter_values(samples.dataset, name)
    if along is not None and along == by:
        raise ValueError(f"along and by must be different parameters, not both {by!r}.")
    names = [name for name in controlled_parameters(samples.dataset) if name != by]
    table = pd.DataFrame(
        {name: samples.dataset[name].to_numpy() for name in [*names, along] if name}
    )
    counts, label = table.nunique(), samples.label[samples.labelled]

    def separation(name: str) -> float:
        values = table[name].to_numpy()[samples.labelled]
        return max(
            pd.Series(above_threshold(values, own, values) == own).groupby(own).mean().mean()
            for own in label == np.unique(label)[:, None]
        )

    if along is None:
        scores = {name: round(separation(name), 2) for name in names}
        good = [name for name in names if scores[name] > _SEPARATES]
        if not good:
            return None
        along = max(good, key=lambda name: (counts[name] > 2, scores[name], counts[name]))
    # A parameter that is a function of the first, as beta is of T, adds no second axis.
    rows = table.iloc[samples.unlabelled] if len(samples.unlabelled) else table
    others = [
        name
        for name in names
        if name != along
        and rows[name].nunique() <= _MAX_LINES
        and len(rows[[along, name]].drop_duplicates()) > rows[along].nunique()
    ]
    return along, by or next(iter(others), None)


def _scan_rows(prepared: PreparedModel, axes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the model has not seen, and the other rows at points that those leave blank."""
    samples = prepared.samples
    table = pd.DataFrame({name: samples.dataset[name].to_numpy() for name in axes})
    between = table.iloc[samples.unlabelled, 0].nunique()
    # Windows that were sampled continuously would blur a grid that lies between them.
    if 1 < between <= MAX_POINTS // 2 and table.iloc[:, 0].nunique() > MAX_POINTS:
        return samples.unlabelled, np.zeros(0, int)
    unseen = np.union1d(samples.unlabelled, prepared.test)
    point = table.groupby(axes, dropna=False).ngroup().to_numpy()
    return unseen, np.flatnonzero(~np.isin(point, point[unseen]))


def scan_prepared(
    prepared: PreparedModel,
    phase: int,
    along: str,
    by: str | None,
    controls: bool,
    rng: np.random.Generator,
) -> Scan:
    """Scan a model that is ready. With ``controls``, also move the windows."""
    samples, axes = prepared.samples, [along] if by is None else [along, by]
    unseen, blank = _scan_rows(prepared, axes)
    refits = Refits(prepared, rng)
    rows = np.union1d(unseen, blank)
    votes = prepared.votes(rows) == phase
    votes[np.isin(rows, blank)] = refits.unseen_votes(blank) == phase
    parameters = {name: samples.dataset[name].to_numpy()[rows] for name in axes}
    scores = None
    if samples.chains.time[rows].max() > 1:
        decision = prepared.decision((int(phase == 0), phase), rows)
        scores = pd.Series(decision).rank(pct=True).to_numpy()
    curves = phase_probability(votes, parameters, samples.group[rows], scores=scores)
    curves = curves.assign_attrs(phase=samples.phases[phase])

    lines = {None: curves} if by is None else {v.item(): curves.sel({by: v}) for v in curves[by]}
    plain = {key: crossing(line) for key, line in lines.items()}
    shifted = refits.crossings(phase, rows, parameters, plain)
    crossings = {key: crossing(line, shifted[key]) for key, line in lines.items()}
    found = Scan(
        samples.phases[phase],
        along,
        by,
        curves,
        crossings,
        samples.input.length,
        None,
        samples.doubt,
    )
    if not controls or prepared.template is None or len(samples.phases) > 2:
        return found
    middle = list(lines)[len(lines) // 2]
    if by is not None:
        unseen = unseen[samples.dataset[by].to_numpy()[unseen] == middle]
    control = window_control(prepared, unseen, along, crossings[middle].retraining, rng)
    return replace(found, window_control=control)


def prepared_scan(
    dataset: xr.Dataset,
    model: Any,
    phase: str | None,
    along: str | None,
    by: str | None,
    controls: bool,
    seed: int,
) -> tuple[PreparedModel, Scan]:
    """As :func:`scan`, with the model that it trained."""
    samples = checked_samples(dataset)
    if phase is not None and phase not in samples.phases:
        raise ValueError(f"phase must be one of {', '.join(samples.phases)}, not {phase!r}.")
    axes = scan_axes(samples, along, by)
    if axes is None:
        raise ValueError(
            "No parameter changes from one phase to the other, so there is nothing to scan along."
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
    index = samples.phases.index(phase) if phase else 0
    return prepared, scan_prepared(
        prepared, index, *axes, controls, np.random.default_rng([seed, 1])
    )


def scan(
    dataset: xr.Dataset,
    model: Any = None,
    *,
    phase: str | None = None,
    along: str | None = None,
    by: str | None = None,
    basis: str | None = None,
    controls: bool = True,
    seed: int = 0,
) -> Scan:
    """The fraction of votes for a phase along one or two parameters, and where it passes ½.

    ``model`` is as in :func:`explain`. By default ``phase`` is the first in sorted order (but
    "thermal" before "localized"), and ``along`` is the parameter that best separates the phases.
    A model that is trained here is trained again on halves of the groups, for the error. With
    ``controls``, it is also trained on each half of the windows. Shots that were measured in
    several bases need a ``basis``. One size cannot show a transition: see :func:`scan_sizes`.
    """
    return prepared_scan(in_one_basis(dataset, basis), model, phase, along, by, controls, seed)[1]
