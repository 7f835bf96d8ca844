"""Terms, and a dictionary that measures thousands of them at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from phaselens.physics.lattice import Cluster

# What a term adds to a formula's complexity. Of terms that do equally well, the cheapest wins.
FAMILIAR, OWN, NAMED, UNNAMED, ORIENTED = 1.0, 1.1, 1.2, 1.6, 2.0
_BLOCK = 2**20  # values; a block's intermediate arrays then stay in the cache


@dataclass(frozen=True)
class Term:
    """One number for each sample.

    Attributes
    ----------
    name
        An identifier. Forms of one observable, such as m² and |m|, are named "family:member".
    words, symbol, latex, definition
        How it reads in a sentence and in a formula, and what the symbol means.
    is_order
        Whether it is the square of an order parameter, which vanishes unless a symmetry breaks.
    is_local
        Whether it reads one site or one column.
    cluster, pattern
        What to draw: the sites that it multiplies, or the weight that it gives to each site.
    times
        For a quadratic term s·M·s, the function that takes a field s to M s.
    """

    name: str
    words: str
    symbol: str
    latex: str
    definition: str = ""
    is_order: bool = False
    is_local: bool = False
    cluster: Cluster | None = field(default=None, repr=False, compare=False)
    pattern: np.ndarray | None = field(default=None, repr=False, compare=False)
    times: Callable[[np.ndarray], np.ndarray] | None = field(
        default=None, repr=False, compare=False
    )

    @property
    def family(self) -> str:
        return self.name.partition(":")[0]


@dataclass(frozen=True)
class TermSet:
    """Terms that are measured together. Each is described only when it is asked for.

    ``measure`` takes prepared samples and the wanted columns. ``degree`` is the highest power of
    the sites in a term that is a sum over the lattice, and None for any other term.
    """

    costs: np.ndarray
    measure: Callable[[Any, np.ndarray], np.ndarray]
    term: Callable[[int], Term]
    degree: int | None = None
    is_order: bool = False


def single(
    term: Term, measure: Callable[[Any], np.ndarray], cost: float = NAMED, degree: int | None = None
) -> TermSet:
    """A set of one term."""
    return TermSet(
        np.array([cost]),
        lambda prepared, _: measure(prepared)[:, None],
        lambda _: term,
        degree,
        term.is_order,
    )


def literal_term(name: str, words: str | None = None, **options: Any) -> Term:
    """A term that the user named. The name stays text in LaTeX."""
    special = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}
    escaped = "".join(special.get(c, f"\\{c}" if c in "#$%&_{}" else c) for c in name)
    return Term(name, words or f"the observable {name}", name, rf"\text{{{escaped}}}", **options)


@dataclass(frozen=True)
class Dictionary:
    """Sets of terms side by side. ``prepare`` turns raw samples into what they measure.

    The first ``named`` sets each hold one observable that has a name.
    """

    sets: Sequence[TermSet]
    prepare: Callable[[np.ndarray], Any]
    named: int = 0

    @cached_property
    def _owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sets)), [len(each.costs) for each in self.sets])

    @cached_property
    def _start(self) -> np.ndarray:
        return np.searchsorted(self._owner, np.arange(len(self.sets)))

    @cached_property
    def costs(self) -> np.ndarray:
        """Each term's complexity. Among equals, the earlier set is a little cheaper."""
        return np.concatenate([each.costs for each in self.sets]) + 1e-4 * self._owner

    def __len__(self) -> int:
        return len(self._owner)

    def term(self, column: int) -> Term:
        """What one column is."""
        owner = self._owner[column]
        return self.sets[owner].term(int(column - self._start[owner]))

    def column(self, name: str) -> int:
        """The column of the term with this name."""
        for column in range(len(self)):
            if self.term(column).name == name:
                return column
        raise ValueError(f"There is no term {name!r} for these samples.")

    def columns(self, wanted: Callable[[TermSet], bool]) -> np.ndarray:
        """The columns of the sets that are wanted."""
        return np.flatnonzero(np.array([wanted(each) for each in self.sets])[self._owner])

    def measure(
        self, samples: Any, columns: Sequence[int] | np.ndarray | None = None, dtype: type = float
    ) -> np.ndarray:
        """The terms' values, of shape (sample, column). ``samples`` may be a lazy array."""
        wanted = np.arange(len(self)) if columns is None else np.asarray(columns, int)
        values: np.ndarray = np.empty((len(samples), len(wanted)), dtype)
        owners = self._owner[wanted]
        parts = [(owner, np.flatnonzero(owners == owner)) for owner in np.unique(owners)]
        step = max(1, min(_BLOCK // int(np.prod(samples.shape[1:])), 2048))
        for start in range(0, len(samples), step):
            prepared = self.prepare(np.asarray(samples[start : start + step]))
            for owner, places in parts:
                together = np.ptp(places) < len(places)
                values[
                    start : start + step, slice(places[0], places[-1] + 1) if together else places
                ] = self.sets[owner].measure(prepared, wanted[places] - self._start[owner])
        return values
