"""What every site type provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NoReturn, Self

import numpy as np

from phaselens.physics.lattice import Lattice
from phaselens.physics.sites.recognition import in_words
from phaselens.physics.terms.dictionary import TermSet
from phaselens.physics.terms.products import Grouping


@dataclass(frozen=True)
class SiteType(ABC):
    """The meaning of the values at a site. Its fields are plain numbers, saved with a model.

    Raw values and fields both have the shape (sample, site, component). The *field* is what the
    observables are computed from, such as ±1 for any two values, or (cos, sin) for an angle.
    """

    name: ClassVar[str]
    symmetry: ClassVar[str] = ""  # what `transformed` does, in words
    colours: ClassVar[str] = "RdBu_r"  # the colour map for `shade`
    bracket: ClassVar[str] = ""  # how sites are multiplied; see `products`
    rotates: ClassVar[bool] = False  # whether the field is a vector in space
    on_links: ClassVar[bool] = False  # whether a cell holds a value for each direction

    @classmethod
    @abstractmethod
    def of(cls, values: np.ndarray) -> Self:
        """Learn the levels or the scale of some values, or say why they do not fit."""

    @classmethod
    def refuse(cls, expected: str, values: np.ndarray) -> NoReturn:
        """Say what was expected, and what was found."""
        raise ValueError(
            f"The site type {cls.name} needs {expected}, but the sites hold {in_words(values)}."
        )

    @property
    def components(self) -> int:
        """How many the field has."""
        return 1

    @property
    @abstractmethod
    def legend(self) -> str:
        """What s stands for in a formula."""

    @property
    def affine(self) -> tuple[float, float] | None:
        """The slope and the offset that give the field, if it is linear in the raw values."""
        return None

    @property
    def is_empty_or_full(self) -> bool:
        """Whether the raw values are 0 and 1, so that a model may well multiply those."""
        return self.affine == (2, -1)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """The field, in single precision."""
        slope, offset = self.affine or (1.0, 0.0)
        return (values * slope + offset).astype(np.float32)

    def factors(self, field: np.ndarray) -> np.ndarray:
        """What is multiplied in a product of several sites."""
        return field

    @abstractmethod
    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        """Valid raw values, from standard normal numbers in the shape of a field."""

    def transformed(
        self, values: np.ndarray, lattice: Lattice, rng: np.random.Generator
    ) -> np.ndarray:
        """Each sample after a random operation of the sites' own symmetry."""
        return values

    def jiggled(
        self, values: np.ndarray, strength: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A local move at every site. ``strength``, from 0 to 1, has the shape (sample, 1, 1)."""
        noise = rng.standard_normal((*values.shape[:2], self.components), np.float32)
        chosen = rng.random((*values.shape[:2], 1), np.float32) < strength**2
        return np.where(chosen, self.from_noise(noise), values)

    def arranged(self, lattice: Lattice, values: np.ndarray) -> Lattice:
        """The lattice on which the values really lie."""
        return lattice

    @abstractmethod
    def named_terms(self, lattice: Lattice) -> list[TermSet]:
        """The observables that physicists expect, the most familiar first."""

    def groupings(self, order: int) -> list[tuple[Grouping, ...]]:
        """The products of up to ``order`` sites, other than plain pairs, in sets of one shape."""
        return [((tuple(range(size)),),) for size in range(3, order + 1)]

    def shade(self, values: np.ndarray) -> np.ndarray:
        """A number from 0 to 1 for each site, to draw it with ``colours``."""
        return (1 + np.tanh(1.1 * self.encode(values)[..., -1])) / 2
