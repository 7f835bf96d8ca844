"""Eigenstates against dense diagonalisation and QuSpin's shift-invert, on one core.

Usage: python benchmarks/eigenstates.py [L ...]
"""

import sys

import numpy as np
from quspin.basis import spin_basis_1d
from quspin.operators import hamiltonian
from threadpoolctl import threadpool_limits
from timing import header, row, timed

from phaselens.physics import eigenstates, ising_chain
from phaselens.physics.solvers.dense import dense_levels

DENSITIES = (11 + 4 * np.arange(1, 13)) / 60


def shift_invert(couplings: np.ndarray, density: float) -> float:
    """Seconds for QuSpin to find the band edges and one state, without building its matrix."""
    size = len(couplings) + 1
    pairs = [[-j, i, i + 1] for i, j in enumerate(couplings)] + [
        [0.3, i, i + 2] for i in range(size - 2)
    ]
    terms = [["zz", pairs], ["x", [[0.6, i] for i in range(size)]]]
    unchecked = {"check_symm": False, "check_herm": False, "check_pcon": False}
    operator = hamiltonian(
        terms, [], basis=spin_basis_1d(size, zblock=1), dtype=np.float64, **unchecked
    )

    def solve() -> None:
        low, high = np.sort(operator.eigsh(k=2, which="BE", return_eigenvectors=False))
        operator.eigsh(k=1, sigma=low + density * (high - low) / 2)

    return timed(solve)[0]


def compare(size: int, rng: np.random.Generator) -> None:
    repeats = max(1, 4 ** (12 - size) * 3)
    times = []
    for disorder in [0.15, 2.0, 9.0] * int(repeats):
        couplings = 1 + rng.uniform(-disorder, disorder, size - 1)
        chain = ising_chain(couplings)
        ours, states = timed(eigenstates, chain, DENSITIES)
        # LAPACK's cheapest route: one tridiagonalisation, and only the vectors that are needed.
        dense, levels = timed(dense_levels, chain.matrix.toarray(), DENSITIES, 0)
        np.testing.assert_allclose(states.energy, np.concatenate(levels.energies), atol=1e-9)
        single = timed(eigenstates, chain, [59 / 60])[0]
        times.append([ours, dense, single, shift_invert(couplings, 59 / 60)])
    ours, dense, single, quspin = np.mean(times, axis=0)
    row(size, ours, dense, f"{dense / ours:.1f}x", single, quspin, f"{quspin / single:.1f}x")


if __name__ == "__main__":
    threadpool_limits(1)
    eigenstates(ising_chain(np.linspace(1, 2, 9)), [1.0])
    header("L", "12 targets, s", "dense, s", "speed-up", "1 target, s", "QuSpin, s", "speed-up")
    for argument in sys.argv[1:] or [10, 12, 14]:
        compare(int(argument), np.random.default_rng(1))
