"""One tridiagonalisation that serves every target: the faster route for small matrices."""

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, get_lapack_funcs, lapack

from phaselens.physics.solvers.levels import Levels, nearest, target_energies


def dense_levels(matrix: np.ndarray, densities: np.ndarray, count: int) -> Levels:
    """Find the ``count + 1`` eigenpairs nearest each energy density. Overwrites ``matrix``."""
    n = len(matrix)
    names = ("hetrd", "unmqr") if np.iscomplexobj(matrix) else ("sytrd", "ormqr")
    tridiagonalise, reflect = get_lapack_funcs(names, (matrix,))
    # The transpose is in Fortran order, which saves a copy, and equals the conjugate.
    reflectors, diagonal, off_diagonal, tau, _ = tridiagonalise(
        matrix.T, lower=1, lwork=32 * n, overwrite_a=1
    )
    spectrum = eigvalsh_tridiagonal(diagonal, off_diagonal, lapack_driver="sterf")
    edges = spectrum[0], spectrum[-1]
    chosen = nearest(spectrum, target_energies(densities, edges), count + 1)
    wanted = np.unique(chosen)
    # Inverse iteration wants a matrix of order one, here as a single block.
    scale = np.abs(edges).max()
    vectors, _ = lapack.dstein(
        diagonal / scale, off_diagonal / scale, spectrum[wanted] / scale, np.ones(n), np.full(n, n)
    )
    vectors = vectors.astype(matrix.dtype)
    vectors[1:] = reflect("L", "N", reflectors[1:, :-1], tau, vectors[1:], 64 * len(wanted))[0]
    rows = vectors.conj().T[np.searchsorted(wanted, chosen)]
    return Levels(list(spectrum[chosen]), list(rows), edges)
