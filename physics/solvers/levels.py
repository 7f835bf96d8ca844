"""What a solver returns, and the meaning of "nearest an energy density"."""

from typing import NamedTuple

import numpy as np


class ConvergenceError(RuntimeError):
    """A solver could not reach the accuracy that it promises."""


class Levels(NamedTuple):
    """Energies and eigenvectors (as rows) near each target, and the edges of the spectrum."""

    energies: list[np.ndarray]
    vectors: list[np.ndarray]
    edges: tuple[float, float]


def target_energies(densities: np.ndarray, edges: tuple[float, float]) -> np.ndarray:
    """Invert epsilon = 2 (E - E_min) / (E_max - E_min)."""
    lowest, highest = edges
    if highest - lowest <= 1e-13 * np.abs(edges).max():
        raise ValueError("All levels of this Hamiltonian are equal, so it has no energy density.")
    return lowest + densities * (highest - lowest) / 2


def nearest(energies: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
    """For each target, the indices of the ``count`` nearest energies, in ascending order."""
    return np.sort(np.argsort(np.abs(energies - targets[..., None]), kind="stable")[..., :count])
