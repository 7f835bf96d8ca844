"""Interior eigenstates from Lanczos without reorthogonalisation (Cullum and Willoughby).

The first pass keeps only the tridiagonal matrix, and runs until the levels near every target
have converged. The second repeats it bit for bit and adds up the eigenvectors.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from phaselens.physics import simd
from phaselens.physics.compiled import compiled
from phaselens.physics.solvers import ritz
from phaselens.physics.solvers.levels import ConvergenceError, Levels, target_energies
from phaselens.physics.solvers.operators import (
    WIDTH,
    Operator,
    SpinFlips,
    dimension,
    element_type,
    recur,
    subtract,
)

_STEPS_PER_LEVEL = 60  # disordered chains need 2 to 6
_MAX_RING = 16  # Lanczos vectors that the second pass adds up at a time
_NUMBERS_PER_CALL = 2**31  # Python hears Ctrl-C between calls


class _Sums(NamedTuple):
    """The eigenvectors that the second pass builds: row i takes ``lengths[i]`` of its weights."""

    vectors: np.ndarray
    weights: np.ndarray
    lengths: np.ndarray


_FIRST_PASS = _Sums(np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64))


@compiled()
def _accumulate(ring: np.ndarray, first: int, sums: _Sums) -> None:
    """Add the Lanczos vectors from number ``first`` on, in pieces that stay in the cache."""
    vectors, weights, lengths = sums
    size = ring.shape[1]
    for start in range(0, size, WIDTH):
        for row in range(len(vectors)):
            if lengths[row] > first:
                total = simd.load(vectors, row * size + start, WIDTH)
                for k in range(len(ring)):
                    own = simd.load(ring, k * size + start, WIDTH)
                    total = simd.multiply_add(own, weights[row, np.uintp(first + k)], total)
                simd.store(vectors, row * size + start, total)


@compiled()
def _advance(
    operator: Operator,
    ring: np.ndarray,
    n: int,
    alpha: np.ndarray,
    norms: np.ndarray,
    first: int,
    stop: int,
    sums: _Sums,
) -> None:
    """Steps ``first`` to ``stop``. Vector k is ``ring[k % len(ring)] / norms[k]``.

    The second pass knows the coefficients, so each of its steps reads the vectors only once.
    """
    known = len(sums.vectors) > 0
    for step in range(first, stop):
        if known and (step + 1) % len(ring) == 0:
            _accumulate(ring, step + 1 - len(ring), sums)
        previous, vector = ring[(step - 1) % len(ring)], ring[step % len(ring)]
        image, scale = ring[(step + 1) % len(ring)], 1 / norms[step]
        back = norms[step] / norms[step - 1] if step else 0.0
        repeat = known and norms[step + 1] > 1e-12 * abs(alpha[step]) + 1e-90
        shift = alpha[step] * scale if repeat else 0.0
        overlap = recur(operator, vector, previous, image, (scale, back, shift))
        if repeat:
            continue
        alpha[step] = overlap * scale
        square = subtract(vector, alpha[step] * scale, image)[1]
        if square == 0:
            # The Krylov space is exhausted: carry on from a vector the size of a rounding error.
            for i in range(n):
                image[i] = (1e-17 * abs(alpha[step]) + 1e-100) * np.cos(i)
                square += image[i] ** 2
        norms[step + 1] = np.sqrt(square)


class _Recurrence:
    """The three-term recurrence from a seeded random start."""

    def __init__(self, operator: Operator, seed: int) -> None:
        self.n, self.kind = dimension(operator), element_type(operator)
        self.doubles = self.n * self.kind.itemsize // 8
        if isinstance(operator, SpinFlips):
            (diagonal,) = simd.aligned_zeros(1, self.n)
            diagonal[:] = operator.diagonal
            operator = operator._replace(diagonal=diagonal)
        self.operator = operator
        self._run = _advance.py_func if isinstance(operator, LinearOperator) else _advance
        start = np.random.default_rng(seed).standard_normal(self.n)
        self.start = start / np.linalg.norm(start)
        self.alpha, self.norms = np.empty((2, _STEPS_PER_LEVEL * self.n + 2000))
        self.steps, self.norms[0], self.pair = 0, 1.0, self._ring(2)

    def _zeros(self, rows: int) -> np.ndarray:
        # An odd number of pieces, so that the rows do not compete for the same cache lines.
        return simd.aligned_zeros(rows, (-(-self.doubles // WIDTH) | 1) * WIDTH)

    def _ring(self, rows: int) -> np.ndarray:
        ring = self._zeros(rows)
        ring[0].view(self.kind)[: self.n] = self.start
        return ring

    def _steps(self, ring: np.ndarray, first: int, stop: int, sums: _Sums) -> None:
        for start in range(first, stop, most := max(1, _NUMBERS_PER_CALL // self.doubles)):
            end = min(start + most, stop)
            self._run(self.operator, ring, self.doubles, self.alpha, self.norms, start, end, sums)

    def advance(self, steps: int) -> None:
        stop = self.steps + steps
        if stop >= len(self.alpha):
            raise ConvergenceError(
                f"Lanczos did not resolve the levels near a target in {self.steps:,} steps: "
                "they lie in a very tight cluster."
            )
        self._steps(self.pair, self.steps, stop, _FIRST_PASS)
        self.steps = stop

    def scaled(self, scale: float) -> tuple[np.ndarray, np.ndarray]:
        return self.alpha[: self.steps] / scale, self.norms[1 : self.steps + 1] / scale

    def eigenvectors(self, levels: list[ritz.Level]) -> np.ndarray:
        """The second pass."""
        lengths = np.array([len(level.coefficients) for level in levels])
        ring = self._ring(min(2 * len(levels), _MAX_RING))
        stop = -(-lengths.max() // len(ring)) * len(ring)
        self.advance(max(stop - self.steps, 0))
        sums = _Sums(self._zeros(len(levels)), np.zeros((len(levels), stop)), lengths)
        for weights, level, length in zip(sums.weights, levels, lengths, strict=True):
            weights[:length] = level.coefficients / self.norms[:length]
        self._steps(ring, 0, stop, sums)
        found = sums.vectors.view(self.kind)[:, : self.n]
        return found / np.linalg.norm(found, axis=1, keepdims=True)


def _converge(
    recurrence: _Recurrence, scale: float, targets: np.ndarray, count: int
) -> list[list[ritz.Level]]:
    """Run until ``count`` levels are known near each target, given in units of ``scale``."""
    found: dict[int, list[ritz.Level]] = {}
    waiting = list(range(len(targets)))
    while True:
        alpha, beta = recurrence.scaled(scale)
        # A cheap sign of convergence comes first. One of two points is off every level.
        points = np.add.outer([0, 1e-6], targets[waiting])
        peaks = ritz.polynomial_peaks(alpha, beta, points.ravel())[0].reshape(2, -1).max(axis=0)
        for index, peak in zip(waiting, peaks.tolist(), strict=True):
            if peak >= ritz.HUGE:
                levels = ritz.levels_near(alpha, beta, targets[index], count, recurrence.n)
                if levels is not None:
                    found[index] = levels
        if not (waiting := [index for index in waiting if index not in found]):
            return [found[index] for index in range(len(targets))]
        recurrence.advance(max(100, recurrence.steps // 24))


def lanczos_levels(operator: Operator, densities: np.ndarray, count: int, seed: int) -> Levels:
    """Find one eigenvector for each of the ``count`` distinct levels nearest each density."""
    recurrence = _Recurrence(operator, seed)
    recurrence.advance(100)
    scale = max(np.abs(entries).max() for entries in recurrence.scaled(1.0))
    (lowest,), (highest,) = _converge(recurrence, scale, np.array([-3.5, 3.5]), 1)
    edges = lowest.energy * scale, highest.energy * scale
    found = _converge(recurrence, scale, target_energies(densities, edges) / scale, count)
    vectors = recurrence.eigenvectors([level for levels in found for level in levels])
    return Levels(
        [scale * np.array([level.energy for level in levels]) for levels in found],
        np.split(vectors, np.cumsum([len(levels) for levels in found])[:-1]),
        edges,
    )
