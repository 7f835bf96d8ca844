"""Eigenstates against shift-invert on PARDISO, and ensembles against numpy's eigh, on one core.

Usage: python benchmarks/eigenstates.py [single L ... | ensemble L ...], with pypardiso installed.
Neither peer pays for building its matrix, or for any observable.
"""

import sys

import numpy as np
import scipy.sparse
from pypardiso import PyPardisoSolver
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import threadpool_limits
from timing import header, ratio, row, timed

from phaselens.physics import SpinEnsemble, eigenstates, ising_chain, simulate

DENSITIES = (11 + 4 * np.arange(1, 13)) / 60
DISORDERS = 0.15, 2.5, 9.0
MIDDLE = 59 / 60


def shift_invert(matrix: scipy.sparse.csr_array) -> float:
    """The energy of the state nearest the middle, from one symmetric factorisation."""
    low, high = np.sort(eigsh(matrix, k=2, which="BE", return_eigenvectors=False))
    target = low + MIDDLE * (high - low) / 2
    shifted = matrix - target * scipy.sparse.eye_array(matrix.shape[0])
    upper = scipy.sparse.csr_matrix(scipy.sparse.triu(shifted))
    solver = PyPardisoSolver(mtype=-2)
    solver.factorize(upper)
    inverse = LinearOperator(matrix.shape, lambda x: solver.solve(upper, x), dtype=float)
    energies, _ = eigsh(matrix, k=1, sigma=target, OPinv=inverse)
    solver.free_memory(everything=True)
    return energies[0]


def single(size: int) -> None:
    rng, repeats = np.random.default_rng(1), 3 if size < 15 else 1
    for disorder in DISORDERS:
        times = []
        for _ in range(repeats):
            chain = ising_chain(1 + rng.uniform(-disorder, disorder, size - 1))
            ours, state = timed(eigenstates, chain, [MIDDLE])
            theirs, energy = timed(shift_invert, chain.matrix)
            np.testing.assert_allclose(state.energy, energy, atol=1e-7)
            times.append([theirs, ours])
        theirs, ours = np.transpose(times)
        row(size, disorder, ours.mean(), theirs.mean(), ratio(theirs, ours))


def ensemble(size: int) -> None:
    rng, realizations, times = np.random.default_rng(1), 100 if size < 12 else 10, []
    for seed in range(5):
        plan = SpinEnsemble(
            "ising",
            size=size,
            scan=DISORDERS,
            energy_densities=DENSITIES,
            realizations=realizations,
            seed=seed,
        )
        ours = timed(simulate, plan, workers=1)[0] / (len(DISORDERS) * realizations)
        chains = [ising_chain(1 + rng.uniform(-w, w, size - 1)) for w in DISORDERS]
        matrices = [chain.matrix.toarray() for chain in chains] * (realizations // 10)
        times.append([np.mean([timed(np.linalg.eigh, matrix)[0] for matrix in matrices]), ours])
    theirs, ours = np.transpose(times)
    row(size, ours.mean(), theirs.mean(), ratio(theirs, ours))


if __name__ == "__main__":
    warm_up = ising_chain(np.linspace(1, 2, 9))
    eigenstates(warm_up, [MIDDLE])
    simulate(SpinEnsemble("ising", size=4, scan=[1.0], realizations=1), workers=1)
    shift_invert(warm_up.matrix)
    threadpool_limits(1)
    job, *sizes = sys.argv[1:] or [None]
    if job != "ensemble":
        header("L", "δJ", "one state, s", "PARDISO, s", "speed-up")
        for size in sizes or (14, 16):
            single(int(size))
    if job != "single":
        header("L", "twelve energies, s", "eigh, s", "speed-up")
        for size in sizes or (8, 10, 12):
            ensemble(int(size))
