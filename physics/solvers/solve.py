"""Choose a solver, and check what it returns."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from phaselens.physics.checks import require_memory
from phaselens.physics.solvers.dense import dense_levels
from phaselens.physics.solvers.lanczos import lanczos_levels
from phaselens.physics.solvers.levels import ConvergenceError, Levels, nearest, target_energies
from phaselens.physics.solvers.operators import Operator, as_matrix, dimension, element_type

MAX_RESIDUAL = 1e-9  # of the bandwidth
_DEGENERATE = 1e-10  # of the bandwidth
_DENSE_WINS = 256
_DENSE_FITS = 16_384


class DegeneracyWarning(UserWarning):
    """A returned state is one arbitrary member of a degenerate level."""


class Eigenpairs(NamedTuple):
    """``count`` checked states per target, target by target, each set in order of energy."""

    energies: np.ndarray
    vectors: np.ndarray
    residuals: np.ndarray
    degenerate: np.ndarray
    edges: tuple[float, float]


def nearest_eigenpairs(
    operator: Operator, densities: np.ndarray, count: int, *, may_be_degenerate: bool
) -> Eigenpairs:
    """Solve, and solve again by another route if any residual is too large."""
    n = dimension(operator)
    require_memory(
        5 * (count + 1) * len(densities) * n * element_type(operator).itemsize,
        f"Finding {count * len(densities):,} states of dimension {n:,}",
        "Ask for fewer states.",
    )
    matrix = as_matrix(operator)
    failure = ""
    for seed in _routes(n, count * len(densities)):
        try:
            if seed is None:
                levels = dense_levels(_to_dense(matrix, element_type(operator)), densities, count)
            elif may_be_degenerate:
                levels = _with_multiplicities(operator, matrix, densities, count, seed)
            else:
                levels = lanczos_levels(operator, densities, count, seed)
            return _checked(matrix, levels, densities, count)
        except ConvergenceError as error:
            failure = str(error)
    raise ConvergenceError(failure)


def _routes(n: int, states: int) -> Iterator[int | None]:
    """Seeds for Lanczos, and None for the dense solver."""
    if n > _DENSE_FITS or (n > _DENSE_WINS and states < n // 16):
        yield from (0, 1000)
    if n <= _DENSE_FITS:
        yield None


def _to_dense(matrix: Any, dtype: np.dtype) -> np.ndarray:
    n = matrix.shape[0]
    require_memory(3 * n * n * dtype.itemsize, "Dense diagonalisation", "Ask for fewer states.")
    dense = matrix.toarray() if scipy.sparse.issparse(matrix) else matrix @ np.eye(n)
    return np.asarray(dense, dtype)


def _residuals(matrix: Any, energies: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(matrix @ vectors.T - vectors.T * energies, axis=0)


def _with_multiplicities(
    operator: Operator, matrix: Any, densities: np.ndarray, count: int, seed: int
) -> Levels:
    """One start vector sees one state per level, so add start vectors until nothing changes."""
    energies, vectors, edges = lanczos_levels(operator, densities, count, seed)
    width, targets = edges[1] - edges[0], target_energies(densities, edges)
    growing = np.arange(len(densities))
    while len(growing):
        seed += 1
        fresh = lanczos_levels(operator, densities[growing], count, seed)
        grew = []
        for index, more in zip(growing, fresh.vectors, strict=True):
            span = scipy.linalg.orth(np.vstack([vectors[index], more]).T, rcond=1e-4)
            values, mixing = np.linalg.eigh(span.conj().T @ (matrix @ span))
            states = (span @ mixing).T
            true = np.flatnonzero(_residuals(matrix, values, states) <= MAX_RESIDUAL * width)
            kept = true[nearest(values[true], targets[index], count + 1)]
            before, after = (
                np.sort(np.abs(each - targets[index])) for each in (energies[index], values[kept])
            )
            if len(after) > len(before) or np.any(
                after < before[: len(after)] - _DEGENERATE * width
            ):
                grew.append(index)
            energies[index], vectors[index] = values[kept], states[kept]
        growing = np.array(grew, dtype=int)
    return Levels(energies, vectors, edges)


def _checked(matrix: Any, levels: Levels, densities: np.ndarray, count: int) -> Eigenpairs:
    width = levels.edges[1] - levels.edges[0]
    found = [len(energies) for energies in levels.energies]
    if min(found) < count:
        raise ConvergenceError(f"Only {min(found)} of {count} states were found.")
    table = np.full((len(found), max(found)), np.inf)
    table[np.arange(max(found)) < np.array(found)[:, None]] = np.concatenate(levels.energies)
    chosen = nearest(table, target_energies(densities, levels.edges), count)
    picked = np.take_along_axis(table, chosen, axis=1)
    copies = np.abs(picked[:, :, None] - table[:, None]) < _DEGENERATE * width
    energies, degenerate = picked.ravel(), copies.sum(axis=2).ravel() > 1
    vectors = np.concatenate([rows[own] for rows, own in zip(levels.vectors, chosen, strict=True)])
    residuals = _residuals(matrix, energies, vectors) / width
    if not residuals.max() <= MAX_RESIDUAL:
        raise ConvergenceError(
            f"An eigenstate has a residual of {residuals.max():.1e} of the bandwidth, above the "
            f"limit of {MAX_RESIDUAL:.0e}. Check that the operator is Hermitian, works in double "
            "precision, and has no constant term that dwarfs its bandwidth."
        )
    if degenerate.any():
        warnings.warn(
            "A level near a target is degenerate, so its states are arbitrary mixtures, and their "
            "IPR and entanglement are arbitrary too. Resolve the symmetry that causes it.",
            DegeneracyWarning,
            stacklevel=5,
        )
    return Eigenpairs(energies, vectors, residuals, degenerate, levels.edges)
