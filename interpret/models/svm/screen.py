"""A first α, which shows the support vectors and which of them sit at the bound.

On a large problem this does most of the work: pairwise steps (SMO) bring α to within about 1e-5.
``dual.py`` then has cvxpy solve for the α that are left free, and checks the result on all samples.

``gradient`` is y - K (y α). At the optimum it equals the bias on every free support vector.
"""

from typing import NamedTuple

import numba
import numpy as np

from phaselens.interpret.models.svm.gram import Gram
from phaselens.interpret.models.svm.kernels import row_blocks
from phaselens.physics.compiled import compiled

_CACHE_BYTES = 2**30
_MAX_ROUNDS = 300


@compiled(fastmath=True, error_model="numpy")
def improve_pairs(
    kernel: np.ndarray,
    y: np.ndarray,
    alpha: np.ndarray,
    upper: np.ndarray,
    gradient: np.ndarray,
    tolerance: float,
    max_steps: int,
) -> bool:
    """Sequential minimal optimisation in place, with the pair choice of Fan, Chen and Lin (2005).

    Returns whether it reached the tolerance.
    """
    size = len(y)
    diagonal, rise, fall, score = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for k in range(size):
        diagonal[k] = kernel[k, k]
        rise[k] = upper[k] - alpha[k] if y[k] > 0 else alpha[k]
        fall[k] = alpha[k] if y[k] > 0 else upper[k] - alpha[k]
    converged = False
    for _ in range(max_steps):
        for k in range(size):
            score[k] = gradient[k] + 1e3 if rise[k] > 0 else 0.0
        i = _largest(score)
        row, top, own = kernel[i], gradient[i], diagonal[i]
        violators = 0
        for k in range(size):
            excess = top - gradient[k] if fall[k] > 0 else 0.0
            curvature = max(own + diagonal[k] - 2 * row[k], 1e-14 * (own + diagonal[k]) + 1e-200)
            score[k] = excess * excess / curvature if excess > 0 else 0.0
            violators += excess > tolerance
        if violators == 0 or rise[i] <= 0:
            converged = True
            break
        j = _largest(score)
        step = min(score[j] / (top - gradient[j]), rise[i], fall[j])
        rise[i] -= step
        fall[i] += step
        rise[j] += step
        fall[j] -= step
        other = kernel[j]
        for k in range(size):
            gradient[k] -= step * (np.float64(row[k]) - other[k])
    for k in range(size):
        room, held = (rise[k], fall[k]) if y[k] > 0 else (fall[k], rise[k])
        alpha[k] = min(held, upper[k]) if room > 0 else upper[k]
    return converged


@compiled()
def _largest(scores: np.ndarray) -> int:
    # Positive doubles sort like their bits, and a maximum of integers is vectorised.
    bits, best = scores.view(np.int64), np.int64(-(2**63))
    for k in range(len(bits)):
        best = max(best, bits[k])
    total, ties = 0, 0
    for k in range(len(bits)):
        total += k if bits[k] == best else 0
        ties += bits[k] == best
    return total if ties == 1 else int(np.argmax(bits))


def bias_interval(
    y: np.ndarray, alpha: np.ndarray, upper: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's lower and upper limit on the bias, from the KKT conditions."""
    can_rise = np.where(y > 0, alpha < upper, alpha > 0)
    can_fall = np.where(y > 0, alpha > 0, alpha < upper)
    return np.where(can_rise, gradient, -np.inf), np.where(can_fall, gradient, np.inf)


def best_bias(y: np.ndarray, alpha: np.ndarray, upper: np.ndarray, gradient: np.ndarray) -> float:
    """The bias from the free support vectors; with none, the middle of the KKT interval."""
    free = (alpha > 0) & (alpha < upper)
    if free.any():
        return float(np.median(gradient[free]))
    floor, ceiling = bias_interval(y, alpha, upper, gradient)
    return float(floor.max() + ceiling.min()) / 2


def working_set(
    y: np.ndarray,
    alpha: np.ndarray,
    upper: np.ndarray,
    gradient: np.ndarray,
    *,
    newcomers: int,
    limit: int,
    reach: float = 0.0,
) -> np.ndarray:
    """The free samples, and from each side those that break the KKT conditions most.

    ``reach`` also admits samples that come within that distance of breaking them.
    """
    floor, ceiling = bias_interval(y, alpha, upper, gradient)
    free = (alpha > 0) & (alpha < upper)
    bias = best_bias(y, alpha, upper, gradient)
    chosen = np.zeros(len(y), bool)
    for violation in (floor - bias, bias - ceiling):
        ranked = np.argsort(-np.where(free, -np.inf, violation), kind="stable")[: newcomers // 2]
        chosen[ranked[violation[ranked] > -reach]] = True
        chosen[violation.argmax()] = True
    inside = np.flatnonzero(free & ~chosen)
    ranked = inside[np.argsort(-np.abs(gradient[inside] - bias))]
    chosen[ranked[: limit - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)


class _RowCache:
    """Single-precision kernel rows within a memory budget; the least recently used go first."""

    def __init__(self, gram: Gram) -> None:
        n = len(gram.everyone)
        self.gram = gram
        self.capacity = min(n, max(_CACHE_BYTES // (4 * n), 1024))
        self.rows = np.empty((self.capacity, n), np.float32)
        self.slot = np.full(n, -1)
        self.owner, self.last_use = np.full(self.capacity, -1), np.zeros(self.capacity)

    def _fetch(self, work: np.ndarray) -> np.ndarray:
        now = self.last_use.max() + 1
        missing = work[self.slot[work] < 0]
        self.last_use[self.slot[work[self.slot[work] >= 0]]] = now
        slots = np.argsort(self.last_use, kind="stable")[: len(missing)]
        evicted = self.owner[slots]
        self.slot[evicted[evicted >= 0]] = -1
        self.slot[missing], self.owner[slots], self.last_use[slots] = slots, missing, now
        for part in row_blocks(len(missing), len(self.slot) // 2):
            self.rows[slots[part]] = self.gram.rough_rows(missing[part])
        return self.slot[work]

    def block(self, work: np.ndarray) -> np.ndarray:
        return _gather(self.rows, self._fetch(work), work)

    def dot(self, work: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _combine(self.rows, self._fetch(work), weights)


class _Products:
    """The cache's interface for a linear kernel, where the weight vector replaces the rows."""

    capacity = 1536

    def __init__(self, gram: Gram) -> None:
        self.gram = gram

    def block(self, work: np.ndarray) -> np.ndarray:
        return self.gram.block(work, work) / self.gram.unit

    def dot(self, work: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.gram.dot(np.bincount(work, weights / self.gram.unit, len(self.gram.everyone)))


@compiled()
def _gather(rows: np.ndarray, slots: np.ndarray, columns: np.ndarray) -> np.ndarray:
    block = np.empty((len(slots), len(columns)), rows.dtype)
    for i in range(len(slots)):
        row = rows[slots[i]]
        for j in range(len(columns)):
            block[i, j] = row[numba.uintp(columns[j])]
    return block


@compiled(fastmath=True)
def _combine(rows: np.ndarray, slots: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(rows.shape[1])
    for i in range(len(slots)):
        row, weight = rows[slots[i]], weights[i]
        if weight:
            for j in range(len(total)):
                total[j] += weight * row[j]
    return total


class Guess(NamedTuple):
    alpha: np.ndarray
    gradient: np.ndarray
    error: np.ndarray  # the most that each gradient can be off by
    stalled: bool


def guess_alpha(gram: Gram, y: np.ndarray, upper: np.ndarray, tolerance: float = 1e-4) -> Guess:
    """An approximate α and its gradient, from a growing working set."""
    alpha, gradient = np.zeros(len(y)), y.copy()
    some = np.argsort(y, kind="stable")[::4]
    if len(some) > 1000 and np.ptp(y[some]):
        # Early picks are mostly wrong, so make them among fewer samples, where rows are short.
        alpha[some] = guess_alpha(gram.subset(some), y[some], upper[some], 0.1).alpha * gram.unit
    source = _Products(gram) if gram.is_linear else _RowCache(gram)
    bound = upper * gram.unit
    for work in np.array_split(np.flatnonzero(alpha), len(some) // source.capacity + 1):
        gradient -= source.dot(work, (alpha * y)[work])
    stalls = 0
    for _ in range(_MAX_ROUNDS):
        floor, ceiling = bias_interval(y, alpha, bound, gradient)
        violation = floor.max() - ceiling.min()
        if violation < tolerance or stalls == 5:
            break
        newcomers = min(max(128, int(np.count_nonzero(alpha)) // 3), source.capacity // 2, 1024)
        work = working_set(y, alpha, bound, gradient, newcomers=newcomers, limit=source.capacity)
        part = alpha[work]
        goal = max(tolerance / 2, min(violation, 1.0) / 30)
        converged = improve_pairs(
            source.block(work), y[work], part, bound[work], gradient[work], goal, 50 * len(work)
        )
        # Pairwise steps crawl on ill-conditioned problems, which an interior-point solver does not.
        stalls = 0 if converged else stalls + 1
        gradient -= source.dot(work, (part - alpha[work]) * y[work])
        alpha[work] = part
    used, error = np.flatnonzero(alpha), np.full(len(y), np.inf)
    if gram.bounds_rough_error and len(used) <= source.capacity:
        # Summed afresh, since a row that left the cache may have come back rounded differently.
        gradient = y - source.dot(used, (alpha * y)[used])
        error = gram.rough_error(alpha, source.dot(used, alpha[used]))
    alpha = np.where(alpha == bound, upper, alpha / gram.unit)
    return Guess(alpha, gradient, error, violation >= tolerance)
