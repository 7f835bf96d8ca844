"""Interior eigenstates from Lanczos without reorthogonalisation (Cullum and Willoughby).

The first pass keeps only the tridiagonal matrix, and runs until the levels near every target
have converged. The second repeats it bit for bit and adds up the eigenvectors.
"""

import numpy as np
from scipy.linalg import get_blas_funcs
from scipy.sparse.linalg import LinearOperator

from phaselens.physics.compiled import compiled
from phaselens.physics.solvers import ritz
from phaselens.physics.solvers.levels import ConvergenceError, Levels, target_energies
from phaselens.physics.solvers.operators import Operator, dimension, element_type, multiply_subtract

_STEPS_PER_LEVEL = 60  # disordered chains need 2 to 6
_BLOCK = 24  # Lanczos vectors per matrix product in the second pass


@compiled(fastmath=True)
def _orthonormalise(vector: np.ndarray, image: np.ndarray) -> tuple[float, float]:
    alpha = 0.0
    for i in range(len(vector)):
        alpha += (np.conj(vector[i]) * image[i]).real
    square = 0.0
    for i in range(len(vector)):
        image[i] -= alpha * vector[i]
        square += (np.conj(image[i]) * image[i]).real
    if square == 0:
        # The Krylov space is exhausted: carry on from a vector the size of a rounding error.
        for i in range(len(vector)):
            image[i] = (1e-17 * abs(alpha) + 1e-100) * np.cos(i)
            square += (np.conj(image[i]) * image[i]).real
    beta = np.sqrt(square)
    inverse = 1 / beta
    for i in range(len(vector)):
        image[i] *= inverse
    return alpha, beta


@compiled()
def _advance(
    operator: Operator,
    pair: np.ndarray,
    alpha: np.ndarray,
    beta: np.ndarray,
    first: int,
    kept: np.ndarray,
) -> None:
    """Fill ``alpha`` and ``beta`` from step ``first``. The rows of ``kept`` get the vectors."""
    for step in range(first, len(alpha)):
        vector, image = pair[step % 2], pair[1 - step % 2]
        if len(kept):
            _copy(vector, kept[step - first])
        multiply_subtract(operator, vector, image, beta[step - 1] if step else 0.0)
        alpha[step], beta[step] = _orthonormalise(vector, image)


@compiled()
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    for i in range(len(source)):
        destination[i] = source[i]


class _Recurrence:
    """The three-term recurrence from a seeded random start."""

    def __init__(self, operator: Operator, seed: int) -> None:
        n = dimension(operator)
        self.operator = operator
        self.steps = 0
        self.alpha, self.beta = np.empty((2, _STEPS_PER_LEVEL * n + 2000))
        # Vector loads that straddle cache lines cost twice as much.
        memory = np.zeros(2 * n + 8, element_type(operator))
        skip = -memory.ctypes.data % 64 // memory.itemsize
        self.pair = memory[skip : skip + 2 * n].reshape(2, n)
        start = np.random.default_rng(seed).standard_normal(n)
        self.pair[0] = start / np.linalg.norm(start)

    def advance(self, steps: int, kept: np.ndarray | None = None) -> None:
        stop = self.steps + steps
        if stop > len(self.alpha):
            raise ConvergenceError(
                f"Lanczos did not resolve the levels near a target in {self.steps:,} steps: "
                "they lie in a very tight cluster."
            )
        run = _advance.py_func if isinstance(self.operator, LinearOperator) else _advance
        kept = self.pair[:0] if kept is None else kept
        run(self.operator, self.pair, self.alpha[:stop], self.beta[:stop], self.steps, kept)
        self.steps = stop

    def scaled(self, scale: float) -> tuple[np.ndarray, np.ndarray]:
        return self.alpha[: self.steps] / scale, self.beta[: self.steps] / scale


def _converge(
    recurrence: _Recurrence, scale: float, targets: np.ndarray, count: int
) -> list[list[ritz.Level]]:
    """Run until ``count`` levels are known near each target, given in units of ``scale``."""
    n = recurrence.pair.shape[1]
    found: dict[int, list[ritz.Level]] = {}
    while True:
        alpha, beta = recurrence.scaled(scale)
        for index, target in enumerate(targets):
            # A cheap sign of convergence comes first. One of two points is off every level.
            if index not in found and any(
                ritz.polynomial_peak(alpha, beta, target + offset)[0] > 1e11 for offset in (0, 1e-6)
            ):
                levels = ritz.levels_near(alpha, beta, target, count, n)
                if levels is not None:
                    found[index] = levels
        if len(found) == len(targets):
            return [found[index] for index in range(len(targets))]
        recurrence.advance(max(100, recurrence.steps // 12))


def _build_vectors(operator: Operator, seed: int, levels: list[ritz.Level]) -> np.ndarray:
    recurrence = _Recurrence(operator, seed)
    lengths = np.array([len(level.coefficients) for level in levels])
    # Longest first, so that finished vectors drop off the end of the product.
    order = np.argsort(-lengths)
    coefficients = np.zeros((len(levels), lengths.max() + _BLOCK))
    for row, index in enumerate(order):
        coefficients[row, : lengths[index]] = levels[index].coefficients
    block = np.empty((_BLOCK, dimension(operator)), element_type(operator))
    vectors = np.zeros((len(levels), block.shape[1]), block.dtype)
    gemm = get_blas_funcs("gemm", (block,))
    for first in range(0, lengths.max(), _BLOCK):
        recurrence.advance(_BLOCK, block)
        active = np.count_nonzero(lengths > first)
        weights = coefficients[:active, first : first + _BLOCK]
        gemm(1.0, block.T, weights.T, beta=1.0, c=vectors[:active].T, overwrite_c=True)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors[np.argsort(order)]


def lanczos_levels(operator: Operator, densities: np.ndarray, count: int, seed: int) -> Levels:
    """Find one eigenvector for each of the ``count`` distinct levels nearest each density."""
    recurrence = _Recurrence(operator, seed)
    recurrence.advance(100)
    scale = max(np.abs(entries).max() for entries in recurrence.scaled(1.0))
    (lowest,), (highest,) = _converge(recurrence, scale, np.array([-3.5, 3.5]), 1)
    edges = lowest.energy * scale, highest.energy * scale
    found = _converge(recurrence, scale, target_energies(densities, edges) / scale, count)
    vectors = _build_vectors(operator, seed, [level for levels in found for level in levels])
    return Levels(
        [scale * np.array([level.energy for level in levels]) for levels in found],
        np.split(vectors, np.cumsum([len(levels) for levels in found])[:-1]),
        edges,
    )
