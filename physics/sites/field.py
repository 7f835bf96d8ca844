"""Any real number."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from phaselens.physics.lattice import Lattice
from phaselens.physics.sites.base import SiteType
from phaselens.physics.terms import orders
from phaselens.physics.terms.dictionary import FAMILIAR, Term, TermSet, single
from phaselens.physics.terms.products import Grouping

_QUANTILES = 256


def unit_of(values: np.ndarray) -> float:
    """The power of a thousand that brings the values near 1, so that their products are too."""
    size = float(np.sqrt(np.mean(np.square(values[:: 1 + values.size // 2**20], dtype=float))))
    return 1000.0 ** round(np.log10(size or 1) / 3)


@dataclass(frozen=True)
class Field(SiteType):
    """A real number s, in units of ``unit``. New values are drawn from the data's ``quantiles``."""

    unit: float
    quantiles: tuple[float, ...]
    name = "field"
    symmetry = "reversing the sign at every site"

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        if values.shape[-1] != 1:
            cls.refuse("one number at each site", values)
        shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        some = values[:: 1 + values.size // 2**20]
        return cls(unit_of(values), tuple(np.quantile(some, shares, method="nearest").tolist()))

    @property
    def legend(self) -> str:
        return "s is the value at a site" + f", in units of {self.unit:g}" * (self.unit != 1)

    @property
    def affine(self) -> tuple[float, float]:
        return 1 / self.unit, 0.0

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        return np.take(self.quantiles, (ndtr(noise) * _QUANTILES).astype(int), mode="clip")

    def transformed(
        self, values: np.ndarray, lattice: Lattice, rng: np.random.Generator
    ) -> np.ndarray:
        return -values if self.quantiles[0] < 0 else values

    def named_terms(self, lattice: Lattice) -> list[TermSet]:
        return [
            *orders.uniform_order(lattice, 1),
            *orders.sublattice_orders(lattice, 1),
            *orders.neighbour_correlations(lattice),
            *self.moments(),
            *orders.plaquettes(lattice),
        ]

    def moments(self) -> list[TermSet]:
        """The spread of the values within a sample."""
        meaning = "Var s is the variance of s over the sites"
        variance = Term(
            "site_variance", "the variance over the sites", "Var s", r"\mathrm{Var}\,s", meaning
        )

        def power(n: int, word: str, raised: str) -> TermSet:
            term = Term(
                f"mean_{word.replace(' ', '_')}",
                f"the mean {word}",
                f"⟨s{raised}⟩",
                rf"\langle s^{n} \rangle",
            )
            return single(
                term,
                lambda s: np.mean(s * s * s ** (n - 2), axis=(1, 2), dtype=float),
                degree=max(n, 3),
            )

        return [
            single(variance, lambda s: s.var(axis=(1, 2), dtype=float), FAMILIAR + 0.02, 3),
            power(2, "square", "²"),
            power(3, "cube", "³"),
            power(4, "fourth power", "⁴"),
        ]

    def groupings(self, order: int) -> list[tuple[Grouping, ...]]:
        squared: list[tuple[Grouping, ...]] = [(((0, 0, 1),), ((0, 1, 1),)), (((0, 0, 1, 1),),)]
        return [*squared[: max(order - 2, 0)], *super().groupings(order)]

    def shade(self, values: np.ndarray) -> np.ndarray:
        low, high = self.quantiles[0], self.quantiles[-1]
        return ((values[..., 0] - low) / (high - low or 1)).clip(0, 1)
