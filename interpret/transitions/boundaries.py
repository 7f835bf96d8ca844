"""Where a classifier changes its mind along a parameter."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from phaselens.interpret.estimates import REPLICAS, interval, with_error
from phaselens.interpret.transitions.points import binned, blurred, point_means, zeros_of

_FEW_VOTES = 8  # at one point, to show a scatter of their own
_CLEAR = 2.5  # standard errors


@dataclass(frozen=True)
class Crossing:
    """Where a phase's probability passes ½.

    ``status`` is "one", "none" or "several". Only with one are ``value``, its ``error`` and its 95%
    ``interval`` numbers. ``positions`` lists them all. ``retraining`` is the part of the error
    that comes from the choice of training samples. A crossing is no evidence of a transition.
    """

    status: str
    value: float = np.nan
    error: float = np.nan
    interval: tuple[float, float] = (np.nan, np.nan)
    positions: tuple[float, ...] = ()
    retraining: float = 0.0

    def __repr__(self) -> str:
        if self.status == "one":
            return with_error(self.value, self.error)
        listed = ", ".join(f"{position:.3g}" for position in self.positions)
        return "no crossing" if self.status == "none" else f"several crossings, near {listed}"


def phase_probability(
    votes: ArrayLike,
    parameters: Mapping[str, ArrayLike],
    groups: ArrayLike | None = None,
    seed: int = 0,
    *,
    scores: ArrayLike | None = None,
) -> xr.Dataset:
    """The mean vote for a phase at each point of one or two parameters.

    ``votes`` are 0 or 1, or probabilities. The result has ``probability``, its ``error``, the
    ``variance`` between samples, the ``count``, and the ``replicas`` over groups that
    :func:`crossing` uses. Where a point has few groups, their samples are taken to be in the order
    of time. The model's ``scores``, if given, show their memory better than votes do.
    """
    table = pd.DataFrame(
        {name: binned(np.asarray(values, float)) for name, values in parameters.items()}
    )
    known = np.isfinite(table).all(axis=1).to_numpy()
    if not known.any():
        raise ValueError(f"No sample has a finite value of {' and '.join(parameters)}.")
    groups = np.arange(len(table)) if groups is None else np.asarray(groups)
    table, values = table[known], np.asarray(votes, dtype=float)[known]
    axes = {name: np.unique(table[name]) for name in table}
    shape = [len(axis) for axis in axes.values()]
    places = [np.searchsorted(axis, table[name]) for name, axis in axes.items()]
    cells, point = np.unique(np.ravel_multi_index(places, shape, order="F"), return_inverse=True)
    series = None if scores is None else np.asarray(scores, float)[known]
    means = point_means(values[:, None], point, groups[known], np.random.default_rng(seed), series)

    replicas = np.full((*shape, REPLICAS + 1), np.nan)
    variance, count = np.full(shape, np.nan), np.zeros(shape, int)
    filled = np.unravel_index(cells, shape, order="F")
    replicas[filled], count[filled] = means[..., 0].T, np.bincount(point)
    variance[filled] = pd.Series(values).groupby(point).var(ddof=0)
    dims = tuple(axes)
    return xr.Dataset(
        {
            "probability": (dims, replicas[..., 0]),
            "error": (dims, replicas[..., 1:].std(axis=-1)),
            "variance": (dims, variance),
            "count": (dims, count),
            "replicas": ((*dims, "replica"), replicas[..., 1:]),
        },
        axes,
    )


def _sides(p: np.ndarray, error: np.ndarray, count: np.ndarray) -> np.ndarray:
    """+1 for the points that are clearly above ½, -1 for those clearly below, and otherwise 0."""
    if np.median(count) >= _FEW_VOTES:
        # Unanimous votes have no scatter, though a handful of them is weak evidence.
        return np.sign(p - 0.5) * (abs(p - 0.5) >= _CLEAR * np.maximum(error, 1 / (count + 1)))
    sides = np.sign(p - 0.5)
    least = min(count[sides > 0].sum(), count[sides < 0].sum())
    if least > 1 and count.sum() >= _FEW_VOTES and np.count_nonzero(np.diff(sides)) == 1:
        return sides  # one clean step, which chance does not make
    stretch = (count.cumsum() - count) * max(count.sum() // _FEW_VOTES, 1) // count.sum()
    total = np.bincount(stretch, count).clip(min=1)
    pooled = np.bincount(stretch, count * (p - 0.5)) / total
    return (np.sign(pooled) * (abs(pooled) >= 1 / np.sqrt(total)))[stretch]


def crossing(curve: xr.Dataset, retraining: ArrayLike = ()) -> Crossing:
    """Find where a :func:`phase_probability` along one parameter passes ½.

    Only points at least 2.5 errors from ½ count as being on one side. If the sides change once,
    the crossing is that of a monotone fit, and its error comes from the bootstrap over groups.
    A jump between two neighbouring points is known only to within their spacing. One sample at
    each point is enough. ``retraining`` lists the crossings of models that were trained on halves
    of the training groups, whose scatter then joins the error.

    Examples
    --------
    >>> x = np.repeat([0.0, 1.0, 2.0, 3.0], 100)
    >>> crossing(phase_probability(x < 1.5, {"x": x})).value
    1.5
    """
    if curve["probability"].ndim != 1:
        raise ValueError(f"Select one value of all but one of {curve['probability'].dims} first.")
    (name,) = curve["probability"].dims
    curve = curve.dropna(name, subset=["probability"])
    x, p, weights = (curve[key].to_numpy() for key in (name, "probability", "count"))
    sides = _sides(p, curve["error"].to_numpy(), weights) if len(x) else x
    decided = np.flatnonzero(sides)
    changes = np.flatnonzero(np.diff(sides[decided]))
    if len(changes) != 1:
        middles = (x[decided[changes]] + x[decided[changes + 1]]) / 2
        return Crossing("several" if len(changes) else "none", positions=tuple(map(float, middles)))

    sign, rng = sides[decided[-1]], np.random.default_rng(0)
    replicas = curve["replicas"].transpose("replica", name).to_numpy().copy()
    # A few votes show no scatter of their own, so draw them anew from the monotone fit.
    few = weights < _FEW_VOTES
    fit = isotonic_regression(p, weights=weights, increasing=sign > 0).x.clip(0, 1)
    replicas[:, few] = rng.binomial(weights[few], fit[few], replicas[:, few].shape) / weights[few]
    found = blurred(x, p, zeros_of(x, sign * (np.vstack([p, replicas]) - 0.5), weights))
    refits, spread = np.asarray(retraining, float), 0.0
    if len(refits) > 1:
        spread = float(refits.std(ddof=1))
        found[1:] += spread * rng.standard_t(max(len(refits) - 1, 3), len(found) - 1)
    value = round(float(found[0]), 11 - int(np.log10(np.ptp(x))))
    return Crossing("one", value, float(found[1:].std()), interval(found)[1:], (value,), spread)


def phase_boundary(curves: xr.Dataset, along: str) -> xr.Dataset:
    """The :func:`crossing` along one parameter at each value of the other, or NaN if not one."""
    (other,) = set(curves["probability"].dims) - {along}
    found = [crossing(curves.isel({other: index})) for index in range(curves.sizes[other])]
    columns = {
        name: (other, [getattr(each, name) for each in found])
        for name in ("value", "error", "status")
    }
    return xr.Dataset(columns, {other: curves[other]}, {"along": along})


def confused_region(curves: xr.Dataset, margin: float = 0.1) -> xr.DataArray:
    """Where the probability is, by two errors, further than ``margin`` from both 0 and 1."""
    distance = 0.5 - abs(curves["probability"] - 0.5)
    return (distance - 2 * curves["error"] > margin).rename("confused")


def extrapolate(sizes: ArrayLike, values: ArrayLike, errors: ArrayLike) -> xr.Dataset:
    """Fit a straight line in 1/L. Returns the ``limit``, its ``error``, the ``slope`` and ``chi2``.

    The error grows by sqrt(chi2 per degree of freedom) where the line fits badly. Crossings have a
    limit whether or not there is a transition, so this is no critical point: see
    :func:`finite_size_scaling`.

    Examples
    --------
    >>> round(float(extrapolate([10, 20], [2.1, 2.05], [0.01, 0.01]).limit), 9)
    2.0
    """
    x, y, sigma = 1 / np.asarray(sizes, float), np.asarray(values, float), np.asarray(errors, float)
    if len(np.unique(x)) < 2 or not np.all(sigma > 0) or not np.isfinite(y).all():
        raise ValueError(
            "Extrapolation needs finite values with errors above 0, at two or more sizes."
        )
    line, covariance = np.polyfit(x, y, 1, w=1 / sigma, cov="unscaled")
    chi2 = float(np.sum(((np.polyval(line, x) - y) / sigma) ** 2))
    error = np.sqrt(covariance[1, 1] * max(1, chi2 / max(len(x) - 2, 1)))
    return xr.Dataset({"limit": line[1], "error": error, "slope": line[0], "chi2": chi2})
