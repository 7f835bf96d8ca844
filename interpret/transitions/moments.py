"""An order parameter's moments at several sizes, and how they change with the size."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from phaselens.interpret.transitions.points import binned, point_means

_FEW_SAMPLES = 8  # at a point, to speak of a variance


class Series(NamedTuple):
    """One size's samples of an order parameter m, which is normalised like |m|.

    ``overlap`` is the product of a sample's signed order with that of independent samples. Its
    mean is zero unless something, such as a field, chooses the order's direction.
    """

    size: int
    sites: int
    parameter: np.ndarray
    order: np.ndarray
    groups: np.ndarray
    overlap: np.ndarray | None = None


class Curve:
    """The moments of one size. Each is (replica, point), with the data in row 0."""

    def __init__(self, series: Series, rng: np.random.Generator) -> None:
        self.size, self.sites = series.size, series.sites
        x, point, count = np.unique(
            binned(series.parameter), return_inverse=True, return_counts=True
        )
        centre = np.bincount(point, series.order) / count
        deviation = series.order - centre[point]
        overlap = 0 * deviation if series.overlap is None else series.overlap
        columns = np.column_stack([*(deviation**k for k in (1, 2, 3, 4)), overlap])
        kept = (count >= _FEW_SAMPLES) & (centre > 0)
        means = point_means(columns, point, series.groups, rng)[:, kept]
        first, second, third, fourth, self.overlap = np.moveaxis(means, -1, 0)
        self.x, self.order = x[kept], centre[kept] + first
        variance = second - first**2
        self.susceptibility = self.sites * variance
        # Where every sample is the same, the ratio is unknown, and not zero.
        variance = np.where(variance > 1e-12 * self.order**2, variance, np.nan)
        self.log_order = np.log(self.order.clip(min=1e-300))
        self.log_ratio = np.log(variance) - 2 * self.log_order
        # Kurtosis - skewness² - 1: 2 for one Gaussian peak, and 0 for two sharp ones.
        self.single_peak = fourth[0] / variance[0] ** 2 - third[0] ** 2 / variance[0] ** 3 - 1

    def at(self, name: str, x: np.ndarray) -> np.ndarray:
        """One of the moments at other points inside its range."""
        place = np.interp(x, self.x, np.arange(len(self.x))).round(9)
        below, above, values = np.floor(place), np.ceil(place), getattr(self, name)
        share = place - below
        return (1 - share) * values[:, below.astype(int)] + share * values[:, above.astype(int)]


def error_of(replicas: np.ndarray) -> np.ndarray:
    """The standard error of row 0. Replicas in which it is undefined are left out."""
    return np.ma.filled(np.ma.masked_invalid(replicas[1:]).std(axis=0), np.nan)


def bound(replicas: np.ndarray, errors: float) -> np.ndarray:
    """Row 0, moved by so many standard errors."""
    return replicas[0] + errors * error_of(replicas)


class Moments:
    """Several sizes' curves, smallest first, compared at the points ``x`` that they all span."""

    def __init__(self, series: Sequence[Series], rng: np.random.Generator) -> None:
        self.curves = [Curve(each, rng) for each in sorted(series, key=lambda each: each.size)]
        self.sizes = np.array([curve.size for curve in self.curves])
        low = max(curve.x.min(initial=np.inf) for curve in self.curves)
        high = min(curve.x.max(initial=-np.inf) for curve in self.curves)
        x = self.curves[-1].x
        slack = 1e-9 * np.abs(x).max(initial=0)
        self.x = x[(x >= low - slack) & (x <= high + slack)]

    @cached_property
    def dimensions(self) -> int:
        """In how many directions the system grows."""
        sites = [curve.sites for curve in self.curves]
        return max(round(np.polyfit(np.log(self.sizes), np.log(sites), 1)[0]), 1)

    @cached_property
    def large(self) -> list[Curve]:
        """The sizes from half the largest upwards, and at least two."""
        halves = np.flatnonzero(2 * self.sizes <= self.sizes[-1])
        return self.curves[halves[-1] if len(halves) else 0 :]

    def slope(self, name: str, curves: Sequence[Curve]) -> np.ndarray:
        """The slope of a moment against ln L, as (replica, point)."""
        return _slope(curves, [curve.at(name, self.x) for curve in curves])

    @cached_property
    def drift(self) -> np.ndarray:
        """d ln ratio / d ln L: -d with order, 0 at a critical point, and positive just past it."""
        return self.slope("log_ratio", self.curves)

    @cached_property
    def decay(self) -> np.ndarray:
        """-d ln m / d ln L at large sizes: 0 with order, β/ν when critical, and d/2 without."""
        return -self.slope("log_order", self.large)

    def growth(self, curves: Sequence[Curve]) -> np.ndarray:
        """The power of L with which the susceptibility's peak grows, in each replica."""
        peaks = [curve.susceptibility.max(axis=1).clip(min=1e-300) for curve in curves]
        return _slope(curves, np.log(peaks))

    def table(self, along: str) -> xr.Dataset:
        """The order parameter, the ratio and the susceptibility of each size, with errors."""

        def of(curve: Curve) -> xr.Dataset:
            columns: dict[str, np.ndarray] = {}
            for name, replicas in {
                "order": curve.order,
                "ratio": np.exp(curve.log_ratio),
                "susceptibility": curve.susceptibility,
            }.items():
                columns |= {name: replicas[0], f"{name}_error": error_of(replicas)}
            return xr.Dataset({k: (along, v) for k, v in columns.items()}, {along: curve.x})

        sizes = xr.DataArray(self.sizes, dims="size")
        return xr.concat([of(curve) for curve in self.curves], sizes, join="outer")


def _slope(curves: Sequence[Curve], values: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    lengths = np.log([curve.size for curve in curves])
    lengths -= lengths.mean()
    return np.tensordot(lengths / (lengths @ lengths), np.asarray(values), 1)
