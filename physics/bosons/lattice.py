"""Periodic two-dimensional lattices, as tables of bonds. Site (x, y) has the index y L + x."""

from typing import NamedTuple

import numpy as np


class Lattice(NamedTuple):
    """A Bravais lattice. Directions are in units of the primitive vectors a1 and a2."""

    directions: tuple[tuple[int, int], ...]  # the bonds that leave each site
    cosine: float  # of the angle between a1 and a2
    sublattices: int  # of the solid, whose sublattice is (x - y) mod this

    @property
    def coordination(self) -> int:
        return 2 * len(self.directions)

    @property
    def second_axis(self) -> complex:
        """a2 as x + iy, where a1 is 1."""
        return complex(self.cosine, (1 - self.cosine**2) ** 0.5)

    def bonds(self, size: int) -> np.ndarray:
        """The two sites of each bond. Bond b points along ``directions[b // size**2]``."""
        y, x = np.divmod(np.arange(size**2), size)
        ends = [(y + dy) % size * size + (x + dx) % size for dx, dy in self.directions]
        return np.column_stack([np.tile(y * size + x, len(ends)), np.concatenate(ends)])

    def sublattice(self, size: int) -> np.ndarray:
        """Each site's sublattice, in an array of shape (y, x)."""
        return (np.arange(size) - np.arange(size)[:, None]) % self.sublattices

    def ordering_phases(self, size: int) -> np.ndarray:
        """exp(i Q.r) at Q = (4π/3, 0) on the triangular lattice, and (π, π) on the square one."""
        return np.exp(-2j * np.pi * self.sublattice(size) / self.sublattices)

    def squared_length(self, winding: np.ndarray) -> np.ndarray:
        """The isotropic W² of winding numbers (W1, W2) along the last axis."""
        first, second = winding[..., 0], winding[..., 1]
        return first**2 + 2 * self.cosine * first * second + second**2


LATTICES = {
    "triangular": Lattice(((1, 0), (0, 1), (-1, 1)), 0.5, 3),
    "square": Lattice(((1, 0), (0, 1)), 0.0, 2),
}
