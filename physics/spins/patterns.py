"""What the label of a basis state means, and how it splits into the two halves of a chain."""

import json
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

from phaselens.physics.checks import require_memory

_BATCH = 2**22  # amplitudes


class Digits(NamedTuple):
    """A run of digits in a label: the occupations of one kind of particle, site 0 first."""

    length: int
    levels: int
    left: int  # how many of the sites lie left of the cut
    anticommutes: bool = False  # with the run before it, as the two spins of a fermion do

    @property
    def size(self) -> int:
        return self.levels**self.length


class _Block(NamedTuple):
    """Basis states that share no half with the others, and their places in a matrix."""

    states: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


class Patterns:
    """Basis states as integers, whose digits from the highest down are given by ``layout``."""

    def __init__(self, labels: np.ndarray, layout: Sequence[Digits]) -> None:
        self.labels, self.layout = labels, tuple(layout)

    @property
    def fit_integers(self) -> bool:
        """Whether a dataset can hold the labels. Longer ones are Python's own integers."""
        return self.labels.dtype != object

    @property
    def basis(self) -> np.ndarray:
        """The coordinate: the labels, or 0, 1, 2, ... if they are too long."""
        return self.labels if self.fit_integers else np.arange(len(self.labels))

    @property
    def sites(self) -> int | None:
        """The number of bits, if each bit of ``basis`` is a site of one chain."""
        first, *others = self.layout
        return first.length if first.levels == 2 and not others and self.fit_integers else None

    @property
    def attrs(self) -> dict[str, Any]:
        """What a dataset must remember to read its labels again."""
        if self.sites:
            return {"sites": self.sites}
        runs = [digits._asdict() for digits in self.layout] if self.fit_integers else []
        return {"basis_layout": json.dumps(runs)}

    def entropy(self, amplitude: np.ndarray) -> np.ndarray:
        """The von Neumann entropy of the left part, along the last axis."""
        states = amplitude.reshape(-1, len(self.labels))
        total = np.zeros(len(states))
        signs, blocks = self._cut
        for members, rows, columns in blocks:
            shape = rows.max() + 1, columns.max() + 1
            require_memory(48 * math.prod(shape), "The entanglement entropy", "Use fewer sites.")
            step = max(1, _BATCH // math.prod(shape))
            for start in range(0, len(states), step):
                part = states[start : start + step, members] * signs[members]
                matrix = np.zeros((len(part), *shape), part.dtype)
                matrix[:, rows, columns] = part
                total[start : start + step] += schmidt_entropy(matrix)
        return total.reshape(amplitude.shape[:-1])

    @cached_property
    def _cut(self) -> tuple[np.ndarray, list[_Block]]:
        """Each state's sign, and the blocks that conserved numbers make of the amplitudes."""
        left, right, signs = self._halves()
        rows, columns = (np.unique(half, return_inverse=True)[1] for half in (left, right))
        nodes = rows.max() + columns.max() + 2
        links = (np.ones(len(rows)), (rows, nodes - 1 - columns))
        _, parts = connected_components(scipy.sparse.coo_array(links, (nodes,) * 2), directed=False)
        order = np.argsort(parts[rows], kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(parts[rows][order])) + 1)
        return signs, [
            _Block(group, *(np.unique(x[group], return_inverse=True)[1] for x in (rows, columns)))
            for group in groups
        ]

    def _halves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each label's left and right part, and the sign of moving all left fermions first."""
        left, right, passed = np.zeros((3, len(self.labels)), self.labels.dtype)
        signs = np.ones(len(self.labels))
        for digits, run in zip(self.layout, split_runs(self.labels, self.layout), strict=True):
            span = digits.levels ** (digits.length - digits.left)
            own_left, own_right = run // span, run % span
            if digits.anticommutes:
                swaps = digit_sum(own_left, digits) * digit_sum(passed, digits)
                signs[swaps % 2 == 1] *= -1
            left = left * digits.levels**digits.left + own_left
            right, passed = right * span + own_right, own_right
        return left, right, signs


def schmidt_entropy(matrix: np.ndarray) -> np.ndarray:
    """-sum p ln p over the squared singular values p of each matrix in a stack."""
    wide = matrix if matrix.shape[-2] <= matrix.shape[-1] else matrix.swapaxes(-1, -2)
    weights = np.linalg.eigvalsh(wide @ wide.conj().swapaxes(-1, -2))
    return entr(weights.clip(min=0)).sum(axis=-1)


def split_runs(labels: np.ndarray, layout: Sequence[Digits]) -> list[np.ndarray]:
    """The number that each run of digits spells."""
    runs = []
    for digits in layout[:0:-1]:
        runs.append(labels % digits.size)
        labels = labels // digits.size
    return [labels, *runs[::-1]]


def digit_sum(run: np.ndarray, digits: Digits) -> np.ndarray:
    """The number of particles in each pattern."""
    powers = (digits.levels**place for place in range(digits.length))
    return np.asarray(sum(run // power % digits.levels for power in powers), np.int64)


def spin_patterns(labels: np.ndarray, sites: int) -> Patterns:
    """Labels whose bits are a chain of spins. An ensemble's realizations share one object."""
    return _spin_patterns(np.asarray(labels, np.int64).tobytes(), int(sites))


@lru_cache(maxsize=2)
def _spin_patterns(labels: bytes, sites: int) -> Patterns:
    return Patterns(np.frombuffer(labels, np.int64).copy(), [Digits(sites, 2, sites // 2)])


def stored_layout(text: str) -> list[Digits]:
    """Read the attribute ``basis_layout``."""
    return [Digits(**run) for run in json.loads(text)]
