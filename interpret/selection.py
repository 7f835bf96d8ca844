"""Find the few columns whose sum follows a target, up to a monotone function.

The model is y = g(Σ c_j x_j) with g rising. Columns join by how much they lower the loss, and
leave or give way to simpler ones whenever that costs little.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit

_BINS = 20
_SHORTLIST = 4
_SIMPLE = 1.45  # columns up to this cost are tried whatever their linear promise


@dataclass(frozen=True)
class Link:
    """The rising function that fits a target best."""

    knots: np.ndarray
    heights: np.ndarray

    def __call__(self, index: np.ndarray) -> np.ndarray:
        return np.interp(index, self.knots, self.heights)

    @classmethod
    def fit(cls, index: np.ndarray, target: np.ndarray, weights: np.ndarray) -> "Link":
        """Values of the index that differ only by rounding count as one."""
        order = np.argsort(index)
        ordered = index[order]
        starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > 3e-7 * np.ptp(ordered))
        mass = np.add.reduceat(weights[order], starts)
        means = np.add.reduceat((weights * target)[order], starts) / mass
        ends = np.append(starts[1:], len(order)) - 1
        heights = isotonic_regression(means, weights=mass).x
        return cls(np.column_stack([ordered[starts], ordered[ends]]).ravel(), heights.repeat(2))


@dataclass(frozen=True)
class Fit:
    """``coefficients`` are of standardised columns, and ``loss`` is a share of the variance."""

    columns: tuple[int, ...]
    coefficients: np.ndarray
    index: np.ndarray
    link: Link
    loss: float


class Columns:
    """A table with its columns standardised. Constant ones, up to rounding, are never chosen."""

    def __init__(self, values: np.ndarray, costs: np.ndarray) -> None:
        self.mean = values.mean(axis=0, dtype=float)
        self.standard = values - self.mean.astype(values.dtype)
        size = np.maximum(values.max(axis=0), -values.min(axis=0)).clip(min=1e-37)
        self.standard /= size
        spread = np.sqrt(np.einsum("ij,ij->j", self.standard, self.standard) / len(values))
        self.varies = spread > 1e-6
        self.standard /= np.where(self.varies, spread, np.inf)
        self.scale, self.costs = np.where(self.varies, spread * size.astype(float), 1), costs

    @cached_property
    def squares(self) -> np.ndarray:
        return self.standard**2

    def take(self, columns: Sequence[int]) -> np.ndarray:
        return self.standard[:, list(columns)].astype(float)


class Search:
    """Minimises log(loss + ``floor``) + ``penalty`` x the columns' costs.

    Losses below the floor count alike, and the search stops there, or at ``enough``. A target
    of two values is fitted by logistic regression. ``scales`` are functions of the target.
    If some mixture of them is exactly a sum of columns, that sum is found at once.
    """

    def __init__(
        self,
        table: Columns,
        target: np.ndarray,
        weights: np.ndarray | None = None,
        *,
        floor: float,
        penalty: float,
        enough: float | None = None,
        scales: np.ndarray | None = None,
    ) -> None:
        self.table, self.floor, self.penalty, self.enough = table, floor, penalty, enough
        weights = np.ones(len(target)) if weights is None else weights
        self.weights = weights / weights.sum()
        self.binary = len(np.unique(target)) == 2
        self.target = (target > target.min()).astype(float) if self.binary else target.astype(float)
        self.centred = self.target - self.weights @ self.target
        self.variance = float(self.weights @ self.centred**2) or 1.0
        self._scales = (
            None if scales is None or self.binary else _orthonormal(scales - scales.mean(axis=0))
        )
        self._known: dict[frozenset[int], Fit] = {}

    def objective(self, fit: Fit) -> float:
        return (
            np.log(fit.loss + self.floor) + self.penalty * self.table.costs[list(fit.columns)].sum()
        )

    def best(self, most: int, give_up: float = np.inf) -> Fit:
        """The best sum of up to ``most`` columns.

        The search goes past a poor step, since the last of several terms may bring all the gain.
        It stops early if the loss falls slowly, and is still above ``give_up`` with four terms.
        """
        current = best = self._extended(None)
        for _ in range(2 * most * (most > 1)):
            size = len(current.columns)
            if current.loss < (self.enough or self.floor) or size > most + (give_up < 1):
                break
            longer = self._extended(current)
            gain = np.log((current.loss + self.floor) / (longer.loss + self.floor))
            if gain < self.penalty / 3 or (size > 2 and longer.loss > give_up and gain < 0.3):
                break
            current = self._pruned(longer, keep=longer.columns[-1])
            if len(current.columns) <= most and self.objective(current) < self.objective(best):
                best = current
        return self._simplified(self._pruned(best))

    def rivals(self, fit: Fit, column: int) -> list[Fit]:
        """The fits in which other columns take the place of this one, best first. It comes last."""
        rest = self._without(fit, column) if len(fit.columns) > 1 else None
        others = {*self._promising(rest), *self._promising(fit, leaving=column)} - set(fit.columns)
        kept = rest.columns if rest else ()
        return sorted((self.fit((*kept, other), rest) for other in others), key=self.objective)

    def _extended(self, fit: Fit | None) -> Fit:
        kept = fit.columns if fit else ()
        trials = [self.fit((*kept, new), fit) for new in self._promising(fit)]
        return min(trials, key=self.objective) if trials else fit or self.fit((0,))

    def _without(self, fit: Fit, column: int) -> Fit:
        return self.fit(tuple(k for k in fit.columns if k != column), fit)

    def _pruned(self, fit: Fit, keep: int | None = None) -> Fit:
        while len(fit.columns) > 1:
            shorter = min(
                (self._without(fit, k) for k in fit.columns if k != keep), key=self.objective
            )
            # On the way up, only a term that has lost its use goes.
            harmless = shorter.loss + self.floor < 1.02 * (fit.loss + self.floor)
            if self.objective(shorter) > self.objective(fit) or not (harmless or keep is None):
                break
            fit = shorter
        return fit

    def _simplified(self, fit: Fit) -> Fit:
        for column in sorted(fit.columns, key=lambda k: -self.table.costs[k]):
            if column in fit.columns and (rivals := self.rivals(fit, column)):
                fit = self._pruned(min(fit, rivals[0], key=self.objective))
        return fit

    def fit(self, columns: tuple[int, ...], near: Fit | None = None) -> Fit:
        """The best coefficients for these columns, starting from those of a similar fit."""
        if (key := frozenset(columns)) not in self._known:
            x = self.table.take(columns)
            if len(columns) == 1:
                starts = [np.array([1.0 if (self.weights * self.centred) @ x[:, 0] >= 0 else -1.0])]
            elif self.binary:
                starts = [self._logistic(x)[1:]]
            else:
                # The old index, as nearly as these columns give it; or a plain linear fit.
                root = np.sqrt(self.weights)[:, None]
                design = np.column_stack([x, np.ones(len(x))]) * root
                aims = (
                    np.column_stack([self._straightened(x), *([near.index] if near else [])]) * root
                )
                starts = list(
                    np.linalg.lstsq(design.T @ design, design.T @ aims, rcond=1e-10)[0][:-1].T
                )
            fit = min(
                (self._scored(columns, x, c) for c in starts),
                key=lambda each: max(each.loss, self.floor / 20),
            )
            self._known[key] = fit if len(columns) == 1 or self.binary else self._polished(fit, x)
        return self._known[key]

    def _straightened(self, x: np.ndarray) -> np.ndarray:
        """The target on the scale on which it is closest to a sum of these columns."""
        if self._scales is None:
            return self.centred
        mixture = (
            self._scales
            @ np.linalg.svd(self._scales.T @ _orthonormal(x), full_matrices=False)[0][:, 0]
        )
        return mixture * np.sign(mixture @ self.centred)

    def _scored(self, columns: tuple[int, ...], x: np.ndarray, coefficients: np.ndarray) -> Fit:
        coefficients = coefficients / (np.abs(coefficients).max() or 1)
        index = x @ coefficients
        link = Link.fit(index, self.target, self.weights)
        loss = self.weights @ (self.target - link(index)) ** 2 / self.variance
        return Fit(columns, coefficients, index, link, float(loss))

    def _polished(self, fit: Fit, x: np.ndarray) -> Fit:
        """Gauss-Newton steps, with g refitted after each."""
        for _ in range(12 * (fit.loss > self.floor / 20)):
            design, residual = self.linearised(fit, x)
            step = np.linalg.lstsq(design.T @ design, design.T @ residual, rcond=1e-10)[0]
            new = self._scored(fit.columns, x, fit.coefficients + step)
            gain = (fit.loss + self.floor / 20) / (new.loss + self.floor / 20)
            fit = new if gain > 1 else fit
            if gain < 1.03:
                break
        return fit

    def refined(self, fit: Fit, smooth: bool) -> Fit:
        """The same columns, with their coefficients taken to convergence.

        A noisy loss is rough near its bottom, and a ``smooth`` g then gives surer coefficients.
        """
        x, start = self.table.take(fit.columns), fit
        if len(fit.columns) == 1 or self.binary or fit.loss < 1e-12:
            return fit
        for _ in range(4 if smooth else 40):
            step = np.linalg.lstsq(*self.linearised(fit, x, smooth), rcond=1e-7)[0]
            sizes = (1,) if smooth else (0.5, 1, 3, 10)
            trials = (self._scored(fit.columns, x, fit.coefficients + k * step) for k in sizes)
            best = min(trials, key=lambda each: each.loss)
            if not smooth and best.loss > 0.99 * fit.loss:
                break
            fit = best
        return fit if fit.loss < 1.1 * start.loss else start

    def rounded(self, fit: Fit, leading: int) -> Fit:
        """The fit with simple fractions as its raw coefficients, if that loses nothing."""
        scale = self.table.scale[list(fit.columns)]
        ratios = fit.coefficients / scale / abs(fit.coefficients[leading] / scale[leading])
        for largest in (1, 2, 4, 6, 10, 20):
            simple = np.array(
                [float(Fraction(ratio).limit_denominator(largest)) for ratio in ratios]
            )
            new = self._scored(fit.columns, self.table.take(fit.columns), simple * scale)
            if simple.all() and new.loss <= fit.loss + 1e-12:
                return new
        return fit

    def leeway(self, fit: Fit, direction: np.ndarray) -> float:
        """How far the coefficients can move along ``direction`` before a tiny loss doubles."""
        x, reached = self.table.take(fit.columns), 0.0
        for size in 1e-4 * 2.0 ** np.arange(14):
            losses = (
                self._scored(fit.columns, x, fit.coefficients + s * size * direction).loss
                for s in (1, -1)
            )
            if min(losses) > 2 * fit.loss + 1e-12:
                break
            reached = 2 * size
        return reached

    def _logistic(self, x: np.ndarray) -> np.ndarray:
        design, found = np.column_stack([np.ones(len(x)), x]), np.zeros(x.shape[1] + 1)
        ridge = 1e-9 * np.eye(len(found))
        for _ in range(25):
            p = expit(design @ found)
            curvature = (design.T * (self.weights * p * (1 - p))) @ design + ridge
            step = np.linalg.solve(
                curvature, design.T @ (self.weights * (self.target - p)) - ridge @ found
            )
            found += step
            if np.abs(step).max() < 0.01 * np.abs(found).max():
                break
        return found

    def _slopes(self, fit: Fit, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's bin of the index, and its weighted slope of g and residual."""
        root = np.sqrt(self.weights)
        if self.binary:
            offset, gain = self._logistic(fit.index[:, None])
            p = expit(offset + gain * fit.index).clip(1e-4, 1 - 1e-4)
            spread = np.sqrt(p * (1 - p))
            return np.zeros(len(p), int), root * spread * gain, root * (self.target - p) / spread
        edges = np.unique(np.quantile(fit.index, np.linspace(0, 1, _BINS + 1)).round(5))
        if len(edges) < 2:
            return np.zeros(len(root), int), root, root * self.centred
        rises, widths = np.diff(fit.link(edges)), np.diff(edges)
        slopes = (
            rises / widths.clip(min=1e-3 * widths.mean())
            + least * (rises.sum() or 1) / widths.sum()
        )
        bins = np.searchsorted(edges[1:-1], fit.index)
        return bins, root * slopes[bins], root * (self.target - fit.link(fit.index))

    def linearised(
        self, fit: Fit, x: np.ndarray, smooth: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The least-squares problem for a change of the coefficients, less what g can absorb.

        A ``smooth`` g is a straight line in each bin. The best rising one fits some of the noise.
        """
        bins, slope, residual = self._slopes(fit, 0.01)

        def along(values: np.ndarray, direction: np.ndarray) -> np.ndarray:
            """The part of the values that lies along a direction, bin by bin."""
            size = np.bincount(bins, direction**2)
            shares = np.bincount(bins, direction * values) / np.where(size > 1e-20, size, np.inf)
            return shares[bins] * direction

        tilt = slope * fit.index - along(slope * fit.index, slope)

        def left(values: np.ndarray) -> np.ndarray:
            return values - along(values, slope) - along(values, tilt)

        if smooth and not self.binary:
            residual = left(np.sqrt(self.weights) * self.target)
        return np.column_stack([left(slope * column) for column in x.T]), residual

    def _promising(self, fit: Fit | None, leaving: int | None = None) -> list[int]:
        """The columns that would lower the loss most, to first order, and the best simple ones."""
        table, root, one_bin = self.table, np.sqrt(self.weights), np.zeros(len(self.target), int)
        if fit is None:
            return self._ranked(one_bin, root, root * self.centred, [], simple=40)
        # Where g is flat, a column that is missing would otherwise never show its worth.
        bins, slope, residual = self._slopes(fit, 0.1)
        kept = [k for k in fit.columns if k != leaving]
        if leaving is not None:
            own = table.take([leaving])[:, 0] * fit.coefficients[fit.columns.index(leaving)]
            bins, residual = one_bin, residual + slope * own
        found = self._ranked(bins, slope, residual, kept, simple=2)
        if self._scales is not None and leaving is None:
            found += self._ranked(
                one_bin, root, root * self._straightened(table.take(kept)), kept, simple=1
            )
        return [k for k in dict.fromkeys(found) if k not in fit.columns]

    def _ranked(
        self,
        bins: np.ndarray,
        slope: np.ndarray,
        residual: np.ndarray,
        kept: list[int],
        simple: int,
    ) -> list[int]:
        """The columns that, times ``slope``, best fit what the bins and the kept columns leave."""
        table, dtype = self.table, self.table.standard.dtype
        slope = slope / (np.abs(slope).max() or 1)
        known = np.column_stack([bins[:, None] == np.unique(bins), table.take(kept)])
        basis = _orthonormal(known * slope[:, None])
        residual = residual - basis @ (basis.T @ residual)
        residual /= np.linalg.norm(residual) or 1
        probes = (np.column_stack([residual, basis]) * slope[:, None]).astype(dtype)
        overlaps, norms = (
            (probes.T @ table.standard).astype(float),
            (slope**2).astype(dtype) @ table.squares,
        )
        left = norms - (overlaps[1:] ** 2).sum(axis=0)
        new = table.varies & (left > 2e-5 * norms)
        gains = np.where(new, overlaps[0] ** 2 / left.clip(min=1e-30), -np.inf)
        # The loss that would be left, so that a simple column wins a near tie here too.
        order = np.argsort(np.log((1 - gains).clip(min=0) + 0.02) + self.penalty * table.costs)
        ranked = [
            *order[:_SHORTLIST],
            gains.argmax(),
            *order[table.costs[order] < _SIMPLE][:simple],
        ]
        return [int(k) for k in dict.fromkeys(ranked) if new[k]]


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the space that the columns span."""
    strengths, directions = np.linalg.eigh(columns.T @ columns)
    solid = strengths >= 1e-13 * strengths.max()
    return columns @ (directions[:, solid] / np.sqrt(strengths[solid].clip(min=1e-300)))
