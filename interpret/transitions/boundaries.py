"""Where a classifier changes its mind along a parameter."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from phaselens.interpret.estimates import REPLICAS, Bootstrap, interval, with_error

MAX_POINTS = 120  # a parameter with more values than this is binned
_BINS = 30


@dataclass(frozen=True)
class Crossing:
    """Where a phase's probability passes ½.

    ``status`` is "one", "none" or "several". Only with one are ``value``, its bootstrap ``error``
    and its 95% ``interval`` numbers. ``positions`` lists them all.
    """

    status: str
    value: float = np.nan
    error: float = np.nan
    interval: tuple[float, float] = (np.nan, np.nan)
    positions: tuple[float, ...] = ()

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
) -> xr.Dataset:
    """The mean vote for a phase at each point of one or two parameters.

    ``votes`` are 0 or 1, or probabilities. The result has ``probability``, its ``error``, the
    ``variance`` between samples, the ``count``, and the bootstrap ``replicas`` over groups that
    :func:`crossing` uses. A point with only a few groups resamples runs of samples instead.
    """
    table = pd.DataFrame(
        {name: _binned(np.asarray(values, float)) for name, values in parameters.items()}
    )
    votes = np.asarray(votes, dtype=float)
    groups = np.arange(len(votes)) if groups is None else np.asarray(groups)
    axes = {name: np.unique(table[name].dropna()) for name in table}
    shape = [len(axis) for axis in axes.values()]
    replicas = np.full((*shape, REPLICAS + 1), np.nan)
    variance, count = np.full(shape, np.nan), np.zeros(shape, int)
    rng = np.random.default_rng(seed)
    for point, rows in table.groupby(list(table)).indices.items():
        place = tuple(
            np.searchsorted(axis, x)
            for axis, x in zip(axes.values(), np.atleast_1d(point), strict=True)
        )
        bootstrap = Bootstrap(groups[rows], rng)
        replicas[place] = bootstrap.mean(votes[rows], np.ones(len(rows)))
        variance[place], count[place] = votes[rows].var(), len(rows)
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


def _binned(values: np.ndarray) -> np.ndarray:
    if len(np.unique(values)) <= MAX_POINTS:
        return values
    bins = pd.cut(values, _BINS, labels=False)
    return pd.Series(values).groupby(bins).transform("mean").to_numpy()


def crossing(curve: xr.Dataset) -> Crossing:
    """Find where a :func:`phase_probability` along one parameter passes ½.

    Only points at least 2.5 errors from ½ count as being on one side. If the sides change once,
    the crossing is that of a monotone fit, and its error comes from the bootstrap over groups.
    A jump between two neighbouring points is known only to within their spacing.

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
    # Unanimous votes have no scatter, though a handful of them is weak evidence.
    error = np.maximum(curve["error"].to_numpy(), 1 / (weights + 1))
    decided = np.flatnonzero(np.abs(p - 0.5) >= 2.5 * error)
    changes = np.flatnonzero(np.diff(p[decided] > 0.5))
    if len(changes) != 1:
        middles = (x[decided[changes]] + x[decided[changes + 1]]) / 2
        return Crossing("several" if len(changes) else "none", positions=tuple(map(float, middles)))

    sign = 1 if p[decided[-1]] > 0.5 else -1

    def locate(values: np.ndarray) -> float:
        fit = isotonic_regression(sign * (values - 0.5), weights=weights).x
        # Approach from both sides, in case the fit lies flat at ½.
        return float(np.interp([-1e-12, 1e-12], fit, x).mean())

    found = np.array(
        [locate(values) for values in (p, *curve["replicas"].transpose("replica", name).to_numpy())]
    )
    after = int(np.clip(np.searchsorted(x, found[0]), 1, len(x) - 1))
    # The steeper the step between the two points, the less a straight line says about its place.
    unresolved = (x[after] - x[after - 1]) * abs(p[after] - p[after - 1]) ** 2
    found[1:] += unresolved * (np.random.default_rng(0).random(len(found) - 1) - 0.5)
    value = round(float(found[0]), 11 - int(np.log10(np.ptp(x))))
    return Crossing("one", value, float(found[1:].std()), interval(found)[1:], (value,))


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

    The error grows by sqrt(chi2 per degree of freedom) where the line fits badly.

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
