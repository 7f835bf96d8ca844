"""Spins with two or more components."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import special_ortho_group

from phaselens.physics.lattice import Lattice
from phaselens.physics.sites.base import SiteType
from phaselens.physics.sites.field import unit_of
from phaselens.physics.sites.recognition import has_equal_lengths
from phaselens.physics.terms import orders, planar
from phaselens.physics.terms.dictionary import FAMILIAR, Term, TermSet, single
from phaselens.physics.terms.products import Grouping


@dataclass(frozen=True)
class Vector(SiteType):
    """A vector of ``size`` components, in units of ``unit``: its length, if that is ``fixed``."""

    size: int
    unit: float
    fixed: bool
    name = "vector"
    symmetry = "turning every spin alike"
    colours = "twilight"
    bracket = "·"
    rotates = True

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        if values.shape[-1] not in (2, 3):
            cls.refuse("two or three components at each site, on the last axis", values)
        if not has_equal_lengths(values):
            return cls(values.shape[-1], unit_of(values), False)
        length = np.linalg.norm(values[0].astype(float), axis=-1).mean()
        return cls(values.shape[-1], float(f"{length:.5g}"), True)

    @property
    def components(self) -> int:
        return self.size

    @property
    def legend(self) -> str:
        return "s is the spin" + f", in units of {self.unit:g}" * (self.unit != 1)

    @property
    def affine(self) -> tuple[float, float] | None:
        return 1 / self.unit, 0.0

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        lengths = np.sqrt(np.vecdot(noise, noise))[..., None] if self.fixed else 1
        return self.unit * noise / np.maximum(lengths, 1e-30)

    def transformed(
        self, values: np.ndarray, lattice: Lattice, rng: np.random.Generator
    ) -> np.ndarray:
        turns = special_ortho_group.rvs(self.size, len(values), rng).reshape(-1, *[self.size] * 2)
        return self.from_noise(self.encode(values) @ turns.astype(np.float32))

    def jiggled(
        self, values: np.ndarray, strength: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        field = self.encode(values)
        noise = rng.standard_normal(field.shape, np.float32) * field.std()
        return self.from_noise(np.sqrt(1 - strength**2) * field + strength * noise)

    def named_terms(self, lattice: Lattice) -> list[TermSet]:
        nematic = Term(
            "nematic_order",
            "the nematic order",
            "Tr Q²",
            r"\mathrm{Tr}\,Q^2",
            "Q is the quadrupolar tensor, the traceless part of Σ s_i ⊗ s_i / N",
            is_order=True,
        )
        return [
            *orders.uniform_order(lattice, self.size),
            *orders.sublattice_orders(lattice, self.size),
            *orders.neighbour_correlations(lattice),
            single(nematic, _nematic_order, FAMILIAR, 4),
            *(planar.vortices_and_currents(lattice) if self.size == 2 else []),
        ]

    def groupings(self, order: int) -> list[tuple[Grouping, ...]]:
        by_size: list[tuple[Grouping, ...]] = [
            (((0, 1), (0, 1)),),
            (((0, 1), (0, 2)), ((0, 1), (1, 2)), ((0, 2), (1, 2))),
            (((0, 1), (2, 3)), ((0, 2), (1, 3)), ((0, 3), (1, 2))),
        ]
        return by_size[: order - 1]

    def shade(self, values: np.ndarray) -> np.ndarray:
        field = self.encode(values)
        return np.arctan2(field[..., 1], field[..., 0]) / (2 * np.pi) % 1


def _nematic_order(field: np.ndarray) -> np.ndarray:
    tensor = (field.swapaxes(1, 2) @ field).astype(float) / field.shape[1]
    return (tensor**2).sum(axis=(1, 2)) - np.trace(tensor, axis1=1, axis2=2) ** 2 / field.shape[-1]
