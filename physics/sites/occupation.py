"""Numbers of particles."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phaselens.physics.lattice import Lattice
from phaselens.physics.sites.field import Field
from phaselens.physics.sites.ising import Ising
from phaselens.physics.sites.recognition import levels_of
from phaselens.physics.terms import orders
from phaselens.physics.terms.dictionary import FAMILIAR, Term, TermSet, single
from phaselens.physics.terms.products import Grouping

_DENSITY = orders.Wording("density", "n")


@dataclass(frozen=True)
class Occupation(Field):
    """A number of particles, or a density. With two ``levels`` it is a spin in other words."""

    levels: tuple[float, ...] = ()
    name = "occupation"
    symmetry = "exchanging the full and the empty sites"
    colours = "Blues"

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        levels = levels_of(values)
        if levels is not None and len(levels) == 2:
            return replace(super().of(values), levels=tuple(levels.tolist()))
        if values.min() < 0:
            cls.refuse("a number that is not negative at each site", values)
        return super().of(values)

    @property
    def _spin(self) -> Ising | None:
        return Ising(*self.levels) if self.levels else None

    @property
    def legend(self) -> str:
        return "s is −1 on an empty site and +1 on a full one" if self._spin else super().legend

    @property
    def affine(self) -> tuple[float, float]:
        return self._spin.affine if self._spin else super().affine

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        return self._spin.from_noise(noise) if self._spin else super().from_noise(noise)

    def transformed(
        self, values: np.ndarray, lattice: Lattice, rng: np.random.Generator
    ) -> np.ndarray:
        return self._spin.transformed(values, lattice, rng) if self._spin else values

    def named_terms(self, lattice: Lattice) -> list[TermSet]:
        ones, two = np.ones(lattice.sites), self._spin is not None
        meaning = "n is the share of full sites" if two else "n = Σ s_i / N"
        density = Term("density", "the density", "n", "n", meaning, pattern=ones)
        square = (
            Term(
                "imbalance_squared",
                "the squared distance from half filling",
                "(2n − 1)²",
                "(2n - 1)^2",
                meaning,
            )
            if two
            else Term("density_squared", "the squared density", "n²", "n^2", meaning)
        )
        uniform = orders.squared_order(square, ones, FAMILIAR + 0.01 * (not two))
        return [
            single(
                density, lambda s: (s.mean(axis=(1, 2), dtype=float) + two) / (1 + two), FAMILIAR, 1
            ),
            *(
                uniform
                if two
                else [replace(uniform[0], is_order=False, term=lambda _: square, degree=None)]
            ),
            *orders.sublattice_orders(lattice, 1, _DENSITY),
            *orders.neighbour_correlations(lattice),
            *([] if two else self.moments()),
            *orders.plaquettes(lattice),
            *orders.largest_cluster(lattice),
        ]

    def groupings(self, order: int) -> list[tuple[Grouping, ...]]:
        return self._spin.groupings(order) if self._spin else super().groupings(order)
