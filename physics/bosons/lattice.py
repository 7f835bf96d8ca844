"""What the Monte Carlo needs of a periodic :class:`Lattice`. Site (x, y) has the index y L + x."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phaselens.physics.lattice import NAMED, Lattice


@dataclass(frozen=True)
class HoppingLattice:
    """A named Bravais lattice, whose solid has so many ``sublattices``: (x - y) mod that number."""

    name: str
    sublattices: int

    @cached_property
    def directions(self) -> tuple[tuple[int, ...], ...]:
        """The bonds that leave each site, along a1 and a2. Stored chains depend on their order."""
        steps = (np.array(end[:2]) for _, end in Lattice.named(self.name, 3).shells[0])
        upward = (tuple((step if step[1] >= 0 else -step).tolist()) for step in steps)
        return tuple(sorted(upward, key=lambda step: (step[1], -step[0])))

    @property
    def coordination(self) -> int:
        return 2 * len(self.directions)

    @property
    def second_axis(self) -> complex:
        """a2 as x + iy, where a1 is 1."""
        return complex(*NAMED[self.name].vectors[1])

    def bonds(self, size: int) -> np.ndarray:
        """The two sites of each bond. Bond b points along ``directions[b // size**2]``."""
        pairs = [((0, 0, 0), (*step, 0)) for step in self.directions]
        return Lattice.named(self.name, size).placements(pairs)

    def sublattice(self, size: int) -> np.ndarray:
        """Each site's sublattice, in an array of shape (y, x)."""
        return (np.arange(size) - np.arange(size)[:, None]) % self.sublattices

    def ordering_phases(self, size: int) -> np.ndarray:
        """exp(i Q.r) at Q = (4π/3, 0) on the triangular lattice, and (π, π) on the square one."""
        return np.exp(-2j * np.pi * self.sublattice(size) / self.sublattices)

    def squared_length(self, winding: np.ndarray) -> np.ndarray:
        """The isotropic W² of winding numbers (W1, W2) along the last axis."""
        first, second = winding[..., 0], winding[..., 1]
        return first**2 + 2 * self.second_axis.real * first * second + second**2


LATTICES = {"triangular": HoppingLattice("triangular", 3), "square": HoppingLattice("square", 2)}
