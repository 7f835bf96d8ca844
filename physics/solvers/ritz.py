"""Read true eigenvalues off a Lanczos matrix T that also holds ghosts.

Without reorthogonalisation T has three kinds of eigenvalue: converged copies of true levels,
ghosts on their way to becoming one more copy, and values that have yet to converge. The
orthonormal polynomials p_k of the recurrence tell them apart: the start vector's weight on any
level at x is at most 1/p_k(x)^2, so a huge p_k(x) shows that no level is there.

``alpha`` is the diagonal of T, and ``beta[k]`` joins rows k and k + 1. Both are scaled so that
the spectrum lies within about [-1, 1].
"""

import math
from typing import NamedTuple

import numpy as np

from phaselens.physics import simd
from phaselens.physics.compiled import compiled

CONVERGED = 5e-12  # largest residual of an accepted level
RESOLUTION = 2e-11  # closer values are copies of one level
HUGE = 1e11  # more growth of p_k than this would add nothing
_SHIFT = 1e-13  # just outside a cluster of copies, so that inverse iteration weighs them equally
# Each step of a recurrence waits for the last, so several run side by side at no cost.
_SHIFTS, _VALUES = 32, 8

_kernel = compiled(error_model="numpy")


class Level(NamedTuple):
    """An eigenvalue, and its eigenvector's coefficients on the first Lanczos vectors."""

    energy: float
    coefficients: np.ndarray


@_kernel
def _count_below(
    alpha: np.ndarray, beta: np.ndarray, shifts: np.ndarray, counts: np.ndarray
) -> None:
    """Count the eigenvalues of T below each shift, by the sign changes of det(T_k - shift)."""
    x, coupling = simd.load(shifts, 0, _SHIFTS), 0.0
    previous = changes = simd.full(_SHIFTS, 0.0)
    current = simd.full(_SHIFTS, 1.0)
    for k in range(len(alpha)):
        following = simd.multiply_add(alpha[k] - x, current, previous * -coupling)
        changes = simd.where_opposite(following, current, changes + 1.0, changes)
        previous, current, coupling = current, following, beta[k] ** 2
        if k % 16 == 15:
            scale = 1.0 / (simd.magnitude(previous) + simd.magnitude(current) + 1e-300)
            previous, current = previous * scale, current * scale
    simd.store(counts, 0, changes)


@_kernel
def _ritz_values(
    alpha: np.ndarray, beta: np.ndarray, target: float, reach: int
) -> tuple[np.ndarray, bool, bool]:
    """Up to ``reach`` eigenvalues of T on each side of the target, and whether more lie beyond."""
    shifts, counts = np.full(_SHIFTS, target), np.empty(_SHIFTS)
    _count_below(alpha, beta, shifts, counts)
    first, last = max(int(counts[0]) - reach, 0), min(int(counts[0]) + reach, len(alpha))
    lower, upper = np.full(last - first, -4.0), np.full(last - first, 4.0)
    starts = np.empty(_SHIFTS, np.int64)
    while True:
        # The lanes are shared among the open intervals. Copies of a level lie in the same one.
        intervals = 0
        for i in range(len(lower)):
            fresh = i == 0 or lower[i] != lower[i - 1]
            if fresh and upper[i] - lower[i] > 1e-14 and intervals < _SHIFTS:
                starts[intervals] = i
                intervals += 1
        if not intervals:
            return (lower + upper) / 2, first > 0, last < len(alpha)
        cuts = _SHIFTS // intervals
        for lane in range(cuts * intervals):
            i = starts[lane // cuts]
            shifts[lane] = lower[i] + (upper[i] - lower[i]) * (lane % cuts + 1) / (cuts + 1)
        _count_below(alpha, beta, shifts, counts)
        for interval in range(intervals):
            i, bottom = starts[interval], lower[starts[interval]]
            while i < len(lower) and lower[i] == bottom:
                for lane in range(interval * cuts, (interval + 1) * cuts):
                    if counts[lane] > first + i:
                        upper[i] = shifts[lane]
                        break
                    lower[i] = shifts[lane]
                i += 1


@_kernel
def polynomial_peaks(alpha: np.ndarray, beta: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Two rows: the largest |p_k(x)| at each point, up to ``HUGE``, and its k."""
    padded = np.zeros((3, len(points) + _VALUES))
    for i in range(len(points)):
        padded[0, i] = points[i]
    for start in range(0, len(points), _VALUES):
        x, coupling = simd.load(padded, start, _VALUES), 0.0
        previous = peak = simd.full(_VALUES, 0.0)
        current = length = simd.full(_VALUES, 1.0)
        for k in range(len(alpha)):
            inverse = 1 / beta[k]
            older = previous * (-coupling * inverse)
            previous, current = current, simd.multiply_add((x - alpha[k]) * inverse, current, older)
            coupling, size = beta[k], simd.magnitude(current)
            size = simd.where_above(HUGE, size, size, HUGE)  # also after an overflow
            length = simd.where_above(size, peak, k + 1.0, length)
            peak = simd.where_above(size, peak, size, peak)
        simd.store(padded[1], start, peak)
        simd.store(padded[2], start, length)
    return padded[1:, : len(points)]


@_kernel
def _project_start(
    alpha: np.ndarray, beta: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Apply (T - value)^-2 to the start vector, for up to ``_VALUES`` values.

    Returns the results as columns, and the rows: peak of p_k, length, residual under H.
    """
    found, shifts = np.ones((3, _VALUES)), np.empty(_VALUES)
    for lane in range(_VALUES):
        shifts[lane] = values[min(lane, len(values) - 1)] + _SHIFT
    # The prefix of T that ends at the peak is free of any ghost that is passing by.
    peaks, size = polynomial_peaks(alpha, beta, shifts), 1
    for lane in range(_VALUES):
        found[0, lane], found[1, lane] = peaks[0, lane], peaks[1, lane]
        size = max(size, int(peaks[1, lane]))
    shift, length = simd.load(shifts, 0, _VALUES), simd.load(found, _VALUES, _VALUES)
    inverse_pivots, vectors = np.empty((size, _VALUES)), np.zeros((size, _VALUES))
    zero = inverse = simd.full(_VALUES, 0.0)
    for k in range(size):
        pivot = simd.multiply_add(inverse, -(beta[k - 1] ** 2) if k else 0.0, alpha[k] - shift)
        inverse = simd.where_above(simd.magnitude(pivot), 0.0, 1.0 / pivot, 1e20)
        # Zeros cut each lane's matrix off at its own length.
        simd.store(inverse_pivots, k * _VALUES, simd.where_above(length, float(k), inverse, 0.0))
    simd.store(vectors, 0, zero + 1.0)
    square = earlier = zero
    for _ in range(2):
        carried = zero
        for k in range(size):
            entry = simd.load(vectors, k * _VALUES, _VALUES) - carried
            simd.store(vectors, k * _VALUES, entry)
            carried = simd.load(inverse_pivots, k * _VALUES, _VALUES) * beta[k] * entry
        earlier, square, entry = square, zero, zero
        for k in range(size - 1, -1, -1):
            inverse = simd.load(inverse_pivots, k * _VALUES, _VALUES)
            own = simd.load(vectors, k * _VALUES, _VALUES) * inverse
            entry = simd.multiply_add(inverse * -beta[k], entry, own)
            simd.store(vectors, k * _VALUES, entry)
            square = simd.multiply_add(entry, entry, square)
    squares = np.empty((2, _VALUES))
    simd.store(squares[0], 0, earlier)
    simd.store(squares[1], 0, square)
    for lane in range(_VALUES):
        last = int(found[1, lane]) - 1
        leak = abs(beta[last] * vectors[last, lane])
        found[2, lane] = (np.sqrt(squares[0, lane]) + leak) / np.sqrt(squares[1, lane])
    return vectors, found


def _examine(
    alpha: np.ndarray, beta: np.ndarray, values: np.ndarray, dimension: int
) -> tuple[list[Level], list[float]]:
    """Split Ritz values into distinct true levels and undecided values, both ascending."""
    levels: list[Level] = []
    others, distinct = [], sorted(set(values.tolist()))
    for start in range(0, len(distinct), _VALUES):
        some = distinct[start : start + _VALUES]
        vectors, found = _project_start(alpha, beta, np.array(some))
        for value, column, peak, length, residual in zip(
            some, vectors.T, *found.tolist(), strict=False
        ):
            if levels and value - levels[-1].energy < RESOLUTION:
                continue
            if residual < CONVERGED:
                levels.append(Level(value, column[: int(length)]))
            else:
                others.append((value, peak))
    undecided = []
    for value, peak in others:
        distance = min((abs(value - level.energy) for level in levels), default=1.0)
        # A typical weight is 1/dimension. Beside a true level, rounding limits the growth of p_k.
        ghost = peak > math.sqrt(dimension) * min(1e7, distance * 1e14)
        if not ghost and distance >= RESOLUTION:
            undecided.append(value)
    return levels, undecided


def levels_near(
    alpha: np.ndarray, beta: np.ndarray, target: float, count: int, dimension: int
) -> list[Level] | None:
    """The ``count`` distinct levels nearest ``target``, or None if more steps are needed.

    They are accepted once the target lies between converged levels, or beyond the spectrum, with
    nothing undecided in between.
    """
    target, reach = float(target), count + 1
    while True:
        values, more_below, more_above = _ritz_values(alpha, beta, target, reach)
        levels, undecided = _examine(alpha, beta, values, dimension)
        below = max((value for value in undecided if value < target), default=-math.inf)
        above = min((value for value in undecided if value >= target), default=math.inf)
        levels = [level for level in levels if below < level.energy < above]
        chosen = sorted(levels, key=lambda level: abs(level.energy - target))[:count]
        radius = abs(chosen[-1].energy - target) if len(chosen) == count else math.inf
        lowest, highest = (levels[end].energy if levels else target for end in (0, -1))
        needs_lower = target - lowest < radius and (more_below or below > -math.inf)
        needs_upper = highest - target < radius and (more_above or above < math.inf)
        if not (needs_lower or needs_upper):
            return sorted(chosen, key=lambda level: level.energy)
        if (needs_lower and below > -math.inf) or (needs_upper and above < math.inf):
            return None
        reach *= 2
