"""Read true eigenvalues off a Lanczos matrix T that also holds ghosts.

Without reorthogonalisation T has three kinds of eigenvalue: converged copies of true levels,
ghosts on their way to becoming one more copy, and values that have yet to converge. The
orthonormal polynomials p_k of the recurrence tell them apart: the start vector's weight on any
level at x is at most 1/p_k(x)^2, so a huge p_k(x) shows that no level is there.

``alpha`` is the diagonal of T, and ``beta[k]`` joins rows k and k + 1. Both are scaled so that
the spectrum lies within about [-1, 1].
"""

from typing import NamedTuple

import numpy as np

from phaselens.physics.compiled import compiled
from phaselens.physics.solvers.levels import nearest

CONVERGED = 5e-12  # largest residual of an accepted level
RESOLUTION = 2e-11  # closer values are copies of one level
_SHIFT = 1e-13  # just outside a cluster of copies, so that inverse iteration weighs them equally
_LANES = 16

_kernel = compiled(error_model="numpy")


class Level(NamedTuple):
    """An eigenvalue, and its eigenvector's coefficients on the first Lanczos vectors."""

    energy: float
    coefficients: np.ndarray


@_kernel
def count_below(alpha: np.ndarray, beta: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Number of eigenvalues of T below each shift, from the signs of the pivots."""
    pivots, counts = np.ones(len(shifts)), np.zeros(len(shifts))
    coupling = 0.0
    for k in range(len(alpha)):
        diagonal = alpha[k]
        for lane in range(len(shifts)):
            pivot = diagonal - shifts[lane] - coupling / pivots[lane]
            pivots[lane] = pivot
            counts[lane] += pivot < 0
        coupling = beta[k] ** 2
    return counts


@_kernel
def ritz_values(alpha: np.ndarray, beta: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Eigenvalues of T by index. All intervals are cut at once, which fills the vector units."""
    cuts = -(-_LANES // len(indices))
    lower, width = np.full(len(indices), -4.0), 8.0
    shifts = np.zeros(-(-cuts * len(indices) // _LANES) * _LANES)
    while width > 1e-14:
        width /= cuts + 1
        for lane in range(cuts * len(indices)):
            shifts[lane] = lower[lane // cuts] + width * (lane % cuts + 1)
        counts = count_below(alpha, beta, shifts)
        for lane in range(cuts * len(indices)):
            if counts[lane] <= indices[lane // cuts]:
                lower[lane // cuts] = shifts[lane]
    return lower + width / 2


@_kernel
def polynomial_peak(alpha: np.ndarray, beta: np.ndarray, x: float) -> tuple[float, int]:
    """The largest |p_k(x)| and its k. Stops where more growth would add nothing."""
    previous, current, coupling = 0.0, 1.0, 0.0
    peak, length = 0.0, 1
    for k in range(len(alpha)):
        following = ((x - alpha[k]) * current - coupling * previous) * (1 / beta[k])
        previous, current, coupling = current, following, beta[k]
        if abs(current) > peak:
            peak, length = abs(current), k + 1
            if peak > 1e11:
                break
    return peak, length


@_kernel
def _project_start(alpha: np.ndarray, beta: np.ndarray, shift: float) -> tuple[np.ndarray, float]:
    """Apply (T - shift)^-2 to the start vector. Returns the result and its residual under H."""
    size = len(alpha)
    inverse_pivots = np.empty(size)
    correction = 0.0
    for k in range(size):
        pivot = alpha[k] - shift - correction
        inverse_pivots[k] = 1 / pivot if pivot != 0 else 1e20
        correction = beta[k] ** 2 * inverse_pivots[k]
    vector = np.zeros(size)
    vector[0] = 1
    norm = 1.0
    for _ in range(2):
        for k in range(1, size):
            vector[k] -= beta[k - 1] * inverse_pivots[k - 1] * vector[k - 1]
        following, norm = 0.0, 0.0
        for k in range(size - 1, -1, -1):
            following = (vector[k] - beta[k] * following) * inverse_pivots[k]
            vector[k] = following
            norm += following**2
        norm = np.sqrt(norm)
        for k in range(size):
            vector[k] /= norm
    return vector, 1 / norm + abs(beta[size - 1] * vector[size - 1])


def _examine(
    alpha: np.ndarray, beta: np.ndarray, values: np.ndarray, dimension: int
) -> tuple[list[Level], np.ndarray]:
    """Split ascending Ritz values into distinct true levels and undecided values."""
    levels: list[Level] = []
    others = []
    for value in values:
        if levels and value - levels[-1].energy < RESOLUTION:
            continue
        # The prefix that ends at the peak is free of any ghost that is passing by.
        peak, length = polynomial_peak(alpha, beta, value + _SHIFT)
        coefficients, residual = _project_start(alpha[:length], beta[:length], value + _SHIFT)
        if residual < CONVERGED:
            levels.append(Level(value, coefficients))
        else:
            others.append((value, peak))
    rest, peaks = np.reshape(others, (-1, 2)).T
    distance = np.abs(rest[:, None] - [level.energy for level in levels]).min(axis=1, initial=1.0)
    # A typical weight is 1/dimension. Beside a true level, rounding limits the growth of p_k.
    ghost = peaks > np.sqrt(dimension) * np.minimum(1e7, distance * 1e14)
    return levels, rest[~ghost & (distance >= RESOLUTION)]


def levels_near(
    alpha: np.ndarray, beta: np.ndarray, target: float, count: int, dimension: int
) -> list[Level] | None:
    """The ``count`` distinct levels nearest ``target``, or None if more steps are needed.

    They are accepted once the target lies between converged levels, or beyond the spectrum, with
    nothing undecided in between.
    """
    size = len(alpha)
    centre = int(count_below(alpha, beta, np.array([target]))[0])
    reach = count + 3
    while True:
        first, last = max(centre - reach, 0), min(centre + reach, size)
        values = ritz_values(alpha, beta, np.arange(first, last))
        levels, undecided = _examine(alpha, beta, values, dimension)
        below = undecided[undecided < target].max(initial=-np.inf)
        above = undecided[undecided >= target].min(initial=np.inf)
        levels = [level for level in levels if below < level.energy < above]
        energies = np.array([level.energy for level in levels])
        chosen = nearest(energies, target, count)
        radius = np.abs(energies[chosen] - target).max() if len(chosen) == count else np.inf
        needs_lower = not np.any(target - energies >= radius) and (first > 0 or below > -np.inf)
        needs_upper = not np.any(energies - target >= radius) and (last < size or above < np.inf)
        if not (needs_lower or needs_upper):
            return [levels[index] for index in chosen]
        if (needs_lower and below > -np.inf) or (needs_upper and above < np.inf):
            return None
        reach *= 2
