"""What a simulation must say about itself to be run, stored and resumed."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from phaselens.physics.dataset import Columns


class Cost(NamedTuple):
    """Estimates for one row of a plan, and the memory of one worker."""

    seconds: float
    stored_bytes: float
    memory: float


class Plan(ABC):
    """A simulation as independent streams of rows: a Markov chain, or a window's realizations.

    A row depends only on the seed, its stream's parameters and its position.

    Attributes
    ----------
    settings
        All that decides the rows' values, as JSON. A store resumes only with equal settings.
    fingerprint
        Numbers that change with any part of the model that ``settings`` cannot name.
    attrs
        The dataset's attributes.
    phases, lengths
        The label and the number of rows of each stream.
    variables
        The shape and type of one row of each variable.
    row_step
        Rows that are computed together, and so share a chunk.
    chunk_rows
        The default number of rows per chunk.
    """

    # Whether each chunk starts from the state that the last one left.
    sequential: ClassVar[bool] = False
    settings: dict[str, Any]
    attrs: dict[str, Any]
    phases: list[str]
    lengths: list[int]
    variables: dict[str, tuple[tuple[int, ...], str]]
    chunk_rows: int
    row_step: int = 1
    fingerprint: tuple[float, ...] = ()
    basis: np.ndarray | None = None
    mirrored: bool = False  # whether ``probability`` reads the same backwards

    @abstractmethod
    def compute(
        self, stream: int, start: int, stop: int, state: bytes, save: Callable[[bytes], object]
    ) -> tuple[Columns, bytes]:
        """Rows ``start:stop``, and the state after them. ``save`` keeps a state before row 0.

        A state is the bytes of an .npz file, whose checksums the store tests.
        """

    @abstractmethod
    def cost(self) -> Cost:
        """Time a short trial."""

    @abstractmethod
    def prepare(self) -> None:
        """Compile, so that workers do not race to fill the cache, and refuse what cannot fit."""

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.attrs.items())
        return f"<{type(self).__name__} of {sum(self.lengths):,} samples: {settings}>"

    @property
    def row_bytes(self) -> int:
        return sum(
            np.dtype(kind).itemsize * int(np.prod(shape)) for shape, kind in self.variables.values()
        )


def generator_for(seed: int, *key: object) -> np.random.Generator:
    """Random numbers that depend on the seed and the key alone."""
    digest = hashlib.sha256(json.dumps([seed, *key]).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
