"""Colours, whose names mean nothing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phaselens.physics.lattice import Lattice
from phaselens.physics.sites.base import SiteType
from phaselens.physics.sites.recognition import MAX_LEVELS, is_one_hot, levels_of
from phaselens.physics.terms import orders
from phaselens.physics.terms.dictionary import FAMILIAR, NAMED, Term, TermSet, single
from phaselens.physics.terms.products import Grouping


@dataclass(frozen=True)
class Potts(SiteType):
    """One of q colours, stored as ``levels`` or, if ``one_hot``, as a 1 among zeros.

    The field is a corner of a simplex, so that s_i·s_j is 1 for equal colours and −1/(q − 1) for
    others. The ``levels`` are in the order in which the data first show them, so that nothing
    depends on their names.
    """

    levels: tuple[float, ...]
    one_hot: bool
    name = "potts"
    symmetry = "renaming the colours"
    colours = "turbo"
    bracket = "δ"

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        one_hot = is_one_hot(values)
        labels = values.argmax(axis=-1)[..., None] if one_hot else values
        levels = levels_of(labels)
        if levels is None or len(levels) < 2 or labels.shape[-1] != 1:
            cls.refuse(f"one of 2 to {MAX_LEVELS} colours at each site, or one-hot vectors", values)
        if one_hot:
            levels = np.arange(values.shape[-1])
        first = [np.argmax(labels == level) for level in levels]
        return cls(tuple(levels[np.argsort(first, kind="stable")].tolist()), one_hot)

    @property
    def components(self) -> int:
        return len(self.levels)

    @property
    def legend(self) -> str:
        return (
            f"q = {self.components} counts the colours, δ is 1 where they are equal and else 0, and"
            " s_i·s_j = (q δ − 1)/(q − 1)"
        )

    def _chosen(self, values: np.ndarray) -> np.ndarray:
        return (
            values[..., list(map(int, self.levels))] > 0.5
            if self.one_hot
            else values == self.levels
        )

    def _written(self, index: np.ndarray) -> np.ndarray:
        labels = np.take(self.levels, index)[..., None]
        return labels == np.arange(self.components) if self.one_hot else labels

    def encode(self, values: np.ndarray) -> np.ndarray:
        q = self.components
        return (self._chosen(values) - np.float32(1 / q)) * np.float32((q / (q - 1)) ** 0.5)

    def factors(self, field: np.ndarray) -> np.ndarray:
        return (field > 0).astype(np.float32)

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        return self._written(noise.argmax(axis=-1))

    def transformed(
        self, values: np.ndarray, lattice: Lattice, rng: np.random.Generator
    ) -> np.ndarray:
        names = rng.random((len(values), self.components)).argsort(axis=1)
        return self._written(np.take_along_axis(names, self._chosen(values).argmax(axis=-1), 1))

    def named_terms(self, lattice: Lattice) -> list[TermSet]:
        q, ones, bonds = self.components, np.ones(lattice.sites), lattice.bonds()
        meaning = "m² = (q Σ p_c² − 1)/(q − 1), where p_c is the share of colour c"
        order = Term("potts_order", "the squared Potts order parameter", "m²", "m^2", meaning)
        commonest = Term(
            "potts_order:commonest colour",
            "the share of the commonest colour",
            "p_max",
            r"p_\mathrm{max}",
        )
        equal = Term(
            "equal_neighbours",
            "the share of equal neighbours",
            "⟨δ⟩",
            r"\langle \delta \rangle",
            "⟨δ⟩ is the share of bonds whose two sites have one colour",
            cluster=lattice.shells[0][0],
        )

        def share(index: int) -> TermSet:
            name = f"{self.levels[index]:g}"
            term = Term(
                f"colour_share:{name}", f"the share of colour {name}", f"p_{name}", f"p_{{{name}}}"
            )
            return single(term, lambda s: (s[..., index] > 0).mean(axis=1), NAMED + 0.2, 1)

        return [
            *orders.squared_order(order, ones, FAMILIAR),
            single(commonest, lambda s: (s > 0).mean(axis=1).max(axis=1)),
            single(equal, lambda s: (1 + (q - 1) * orders.mean_product(s, bonds)) / q, FAMILIAR, 2),
            *(each for each in orders.sublattice_orders(lattice, q) if each.degree != 1),
            *(
                replace(each, costs=each.costs + 0.1)
                for each in orders.neighbour_correlations(lattice)[1:]
            ),
            *orders.largest_cluster(lattice),
            *map(share, range(q)),
        ]

    def groupings(self, order: int) -> list[tuple[Grouping, ...]]:
        pairings = (((0, 1), (2, 3)), ((0, 2), (1, 3)), ((0, 3), (1, 2)))
        return [*super().groupings(min(order, 4)), *[pairings] * (order >= 4)]

    def shade(self, values: np.ndarray) -> np.ndarray:
        return (self._chosen(values).argmax(axis=-1) + 0.5) / self.components
