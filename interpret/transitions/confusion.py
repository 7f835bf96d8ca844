"""Look for a transition without labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import find_peaks

from phaselens.interpret.estimates import Estimate
from phaselens.interpret.models.defaults import unfitted_model
from phaselens.interpret.models.training import fit, is_right
from phaselens.interpret.shots import drawn_shots
from phaselens.interpret.split import checked_samples, split_groups
from phaselens.interpret.transitions.columns import in_one_basis
from phaselens.physics.checks import whole_number
from phaselens.physics.dataset import parameter_values

_MAX_SAMPLES, _MAX_LINES = 8000, 40
_NUMBERS = ("peak", "peak_error", "maximum", "clearance")
_CLEAR = 3  # standard errors


def learning_by_confusion(
    dataset: xr.Dataset,
    along: str,
    *,
    by: str | None = None,
    model: Any = None,
    points: int = 15,
    basis: str | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Look for a transition without labels (van Nieuwenburg, Liu and Huber, arXiv:1610.02048).

    For each trial boundary, a model learns to tell the samples below it from those above. Its
    held-out ``accuracy`` has a peak at a true transition, between the trivial ones at the ends.
    The attribute ``maximum`` is the interior one with the most ``clearance``: how many errors it
    stands above the dip on each side, and above the ``baseline`` of guessing the larger side.
    It is the ``peak`` if that is more than three, and otherwise ``peak`` is None. ``peak_error``
    covers the neighbouring trials that do as well. With ``by``, each of its values is searched
    alone, and these four are variables along it, with NaN for None. A peak at one size is a
    candidate, and no proof of a transition.
    """
    dataset = drawn_shots(in_one_basis(dataset, basis))[0]
    if by is None:
        return _along_one_line(dataset, along, model, points, seed)
    second = parameter_values(dataset, by)
    levels = np.unique(second)
    if by == along or len(levels) > _MAX_LINES:
        raise ValueError(f"by must be a second parameter with at most {_MAX_LINES} values.")
    lines = []
    for level in levels:
        line = dataset.isel(sample=np.flatnonzero(second == level))
        curve = _along_one_line(line, along, model, points, seed)
        numbers = {name: np.float64(curve.attrs.get(name)) for name in _NUMBERS}
        lines.append(curve.drop_attrs().assign(numbers))
    return xr.concat(lines, xr.DataArray(levels, dims=by), join="outer")


def _along_one_line(
    dataset: xr.Dataset, along: str, model: Any, points: int, seed: int
) -> xr.Dataset:
    values, rng = parameter_values(dataset, along), np.random.default_rng(seed)
    levels = np.unique(values)
    if len(levels) < 6:
        raise ValueError(
            f"Learning by confusion needs at least 6 values of {along}, not {len(levels)}."
        )
    cuts = np.unique(
        np.linspace(1, len(levels) - 1, whole_number("points", points, 3, 60)).round().astype(int)
    )
    sides = np.where(values < levels[len(levels) // 2], "below", "above")
    middle = checked_samples(dataset.assign_coords(phase=("sample", sides)))
    rows = middle.at_most(middle.labelled, _MAX_SAMPLES, rng)
    groups = middle.group[rows]

    # Each half of the groups tests the other, so every stretch between two trials needs two.
    trials: list[float] = []
    for cut in (levels[cuts - 1] + levels[cuts]) / 2:
        stretch = (values[rows] > max(trials, default=-np.inf)) & (values[rows] < cut)
        if min(len(set(groups[among])) for among in (stretch, values[rows] > cut)) > 1:
            trials.append(float(cut))
    if len(trials) < 3:
        raise ValueError(f"Learning by confusion needs more groups along {along}: at least 8.")
    bins = np.searchsorted(trials, values[rows])
    halves = split_groups(bins, groups, rng, 0.5)
    template = unfitted_model(model, middle, rows[halves[0]], rng, seed)
    right = np.zeros((len(trials), len(rows)))
    for own, trial in zip(right, trials, strict=True):
        samples = replace(middle, label=(values < trial).astype(int))
        for train, test in (halves, halves[::-1]):
            fitted = fit(template, samples, rows[train], balance=False)
            own[test] = is_right(fitted, samples, rows[test])

    def error(scores: np.ndarray) -> float:
        """Of a mean. The parameter's values are fixed, so only the scatter within a bin counts."""
        residual = scores - pd.Series(scores).groupby(bins).transform("mean").to_numpy()
        freedom = len(set(groups)) / max(len(set(groups)) - len(trials) - 1, 1)
        return float(np.sqrt(freedom * np.sum(np.bincount(groups, residual) ** 2) + 1) / len(rows))

    accuracy, errors = right.mean(axis=1), np.array([error(own) for own in right])
    below = (bins <= np.arange(len(trials))[:, None]).mean(axis=1)
    baseline = np.maximum(below, 1 - below)
    maxima, shape = find_peaks(accuracy, prominence=0)
    clearance = {
        top: min(
            (accuracy[top] - baseline[top]) / errors[top],
            *((accuracy[top] - accuracy[dip]) / error(right[top] - right[dip]) for dip in dips),
        )
        for top, *dips in zip(maxima, shape["left_bases"], shape["right_bases"], strict=True)
    }
    bounds = (accuracy[:, None] + np.outer(errors, [0, -1.96, 1.96])).clip(0, 1)
    curve = xr.Dataset(
        {"accuracy": ((along, "estimate"), bounds), "baseline": (along, baseline)},
        {along: trials, "estimate": list(Estimate._fields)},
    )
    if not clearance:
        return curve.assign_attrs(peak=None)
    best = max(clearance, key=clearance.__getitem__)
    runs = np.cumsum(np.diff(accuracy >= bounds[best, 1], prepend=False))
    spread = np.gradient(trials)[best] + np.ptp(np.array(trials)[runs == runs[best]])
    return curve.assign_attrs(
        peak=trials[best] if clearance[best] > _CLEAR else None,
        maximum=trials[best],
        peak_error=float(spread / 2),
        clearance=float(clearance[best]),
    )


def confusion_findings(curve: xr.Dataset, along: str) -> list[str]:
    """The result of :func:`learning_by_confusion`, in sentences."""
    lines = {"": {name: np.float64(curve.attrs.get(name)) for name in _NUMBERS}}
    for by in set(curve["baseline"].dims) - {along}:
        lines = {
            f" at {by} = {level:.4g}": {name: curve[name].to_numpy()[index] for name in _NUMBERS}
            for index, level in enumerate(curve[by].to_numpy())
        }
    sentences = []
    for where, found in lines.items():
        sentence = f"The accuracy{where} has no clear peak inside the range of {along}."
        if np.isfinite(found["peak"]):
            place = f"{found['peak']:.4g} ± {found['peak_error']:.2g}"
            sentence = f"The accuracy{where} peaks at {along} = {place}."
        elif found["clearance"] > 1:
            sentence += (
                f" A maximum at {found['maximum']:.4g} stands {found['clearance']:.1f} errors "
                f"clear, where {_CLEAR} are needed. More samples would settle it."
            )
        sentences.append(sentence)
    return [*sentences, "A peak at one size is a candidate, and no proof of a transition."]
