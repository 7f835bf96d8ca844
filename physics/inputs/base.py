"""What every kind of input provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from phaselens.physics.inputs.drawings import term_on_lattice
from phaselens.physics.lattice import Lattice
from phaselens.physics.terms.dictionary import Dictionary, Term, TermSet

# (samples, as many other samples, a strength from 0 to 1 for each, a generator) -> new samples.
# With the same generator, a larger strength makes the same changes and more, so that one can search
# for the strength at which a model changes its vote.
Perturbation = Callable[[np.ndarray, np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
Move = Callable[[np.ndarray, np.random.Generator], np.ndarray]
WeightLayout = tuple[tuple[int, ...] | None, tuple[float, float]]


class InputKind(ABC):
    """States, snapshots, frames or features. Methods take samples in the dataset's own shape."""

    name: ClassVar[str]
    max_training_samples: ClassVar[int]
    not_observables: ClassVar[frozenset[str]] = frozenset()  # among the dataset's variables
    lattice: Lattice | None
    legend = ""  # what the symbols in its terms stand for

    @classmethod
    @abstractmethod
    def of(cls, dataset: xr.Dataset) -> Self:
        """Read the kind's settings from a dataset."""

    @abstractmethod
    def describe(self) -> str:
        """The input in words."""

    @property
    def length(self) -> int | None:
        """The linear size L, if there is one."""
        return self.lattice.length if self.lattice else None

    @abstractmethod
    def prepare(self, samples: np.ndarray) -> Any:
        """What the terms are measured on."""

    @abstractmethod
    def named_terms(self) -> list[TermSet]:
        """The observables that have names, each in a set of its own."""

    @abstractmethod
    def further_terms(self, order: int, reach: int | None) -> list[TermSet]:
        """The rest of the dictionary, with products of up to ``order`` sites in ``reach`` cells."""

    @property
    @abstractmethod
    def perturbations(self) -> dict[str, Perturbation]:
        """Changes that keep a sample valid, and pull apart observables that go together."""

    @property
    def unrelated(self) -> dict[str, Move]:
        """Ways to make valid samples that have little to do with the data."""
        return {}

    @property
    def symmetries(self) -> dict[str, Move]:
        """Random operations that a Hamiltonian of this kind often has as symmetries."""
        return {}

    @property
    def weight_layout(self) -> WeightLayout | None:
        """How to read a quadratic model's weights, if they can be read at all.

        That is the grid of the inputs, if any, and the slope and offset that give natural units.
        """
        return None, (1.0, 0.0)

    @abstractmethod
    def picture(self, sample: np.ndarray) -> xr.DataArray:
        """One sample as values to draw. On a lattice, they have the coordinates ``x`` and ``y``."""

    def drawing(self, term: Term) -> xr.DataArray | None:
        """A term on a patch of the lattice, in the form of a :meth:`picture`."""
        return term_on_lattice(self.lattice, term) if self.lattice else None

    def with_parameters(self, dataset: xr.Dataset) -> dict[str, np.ndarray]:
        """Observables that also need one of the dataset's parameters."""
        return {}

    @cached_property
    def named(self) -> Dictionary:
        """The named observables alone."""
        sets = self.named_terms()
        return Dictionary(sets, self.prepare, len(sets))

    def dictionary(self, order: int = 4, reach: int | None = None) -> Dictionary:
        """Every term that a formula may use, the named ones first."""
        return replace(self.named, sets=[*self.named.sets, *self.further_terms(order, reach)])

    def observables(
        self, samples: Any, wanted: Callable[[Term], bool] = lambda term: True
    ) -> dict[str, np.ndarray]:
        """The named observables of each sample."""
        columns = [k for k in range(len(self.named)) if wanted(self.named.term(k))]
        values = self.named.measure(samples, columns)
        return {self.named.term(k).name: each for k, each in zip(columns, values.T, strict=True)}

    def order_parameters(self, samples: Any) -> dict[str, np.ndarray]:
        """The named order parameters, normalised like |m|, under the names of their squares."""
        squares = self.observables(samples, lambda term: term.is_order)
        return {name: np.sqrt(values.clip(min=0)) for name, values in squares.items()}


def some_samples(variable: xr.DataArray, numbers: int = 2**22) -> np.ndarray:
    """Evenly spaced samples, with about so many numbers in all."""
    count = max(8, numbers // max(1, int(np.prod(variable.shape[1:]))))
    return np.asarray(variable.data[:: -(-len(variable) // count)])


def column_of(strength: np.ndarray, like: np.ndarray) -> np.ndarray:
    """One number for each sample, shaped to broadcast against the samples."""
    return strength.astype(np.float32).reshape(-1, *[1] * (like.ndim - 1))


def swap_some(values: np.ndarray, strength: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exchange a share of random pairs of entries along axis 1."""
    size, result = values.shape[1], values.copy()
    # Samples share a few pairings, since one for each would take longer than all the rest.
    for start in range(min(len(values), 32)):
        first, second = rng.permutation(size)[: size // 2 * 2].reshape(2, -1)
        partner, turn = np.arange(size), np.ones(size)
        partner[first], partner[second] = second, first
        turn[first] = turn[second] = (np.arange(len(first)) + 0.5) / len(first)
        own = values[start::32]
        swapped = (turn < strength[start::32, None]).reshape(len(own), size, *[1] * (own.ndim - 2))
        result[start::32] = np.where(swapped, own.take(partner, axis=1), own)
    return result
