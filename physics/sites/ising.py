"""Any two values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phaselens.physics.lattice import Lattice
from phaselens.physics.sites.base import SiteType
from phaselens.physics.sites.recognition import levels_of
from phaselens.physics.terms import orders
from phaselens.physics.terms.dictionary import TermSet


@dataclass(frozen=True)
class Ising(SiteType):
    """Spins s = ±1, stored as the values ``down`` and ``up``."""

    down: float
    up: float
    name = "ising"
    symmetry = "flipping every spin"

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        levels = levels_of(values)
        if levels is None or len(levels) != 2 or values.shape[-1] != 1:
            cls.refuse("one of two values at each site", values)
        return cls(*levels.tolist())

    @property
    def legend(self) -> str:
        plain = (self.down, self.up) == (-1, 1)
        return "s = ±1" if plain else f"s is −1 for the value {self.down:g} and +1 for {self.up:g}"

    @property
    def affine(self) -> tuple[float, float]:
        return 2 / (self.up - self.down), (self.up + self.down) / (self.down - self.up)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return (2 * (values > (self.down + self.up) / 2).view(np.int8) - 1).astype(np.float32)

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        return np.where(noise > 0, self.up, self.down)

    def transformed(
        self, values: np.ndarray, lattice: Lattice, rng: np.random.Generator
    ) -> np.ndarray:
        return self.from_noise(-self.encode(values))

    def named_terms(self, lattice: Lattice) -> list[TermSet]:
        return [
            *orders.uniform_order(lattice, 1),
            *orders.sublattice_orders(lattice, 1),
            *orders.neighbour_correlations(lattice),
            *orders.plaquettes(lattice),
            *orders.largest_cluster(lattice),
        ]
