"""Compressed world lines: the first slice, and the differences between slices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from phaselens.physics.dataset import model_input
from phaselens.physics.inputs.base import InputKind, Move, Perturbation, some_samples, swap_some
from phaselens.physics.inputs.drawings import on_lattice
from phaselens.physics.lattice import Lattice
from phaselens.physics.terms import world_lines
from phaselens.physics.terms.dictionary import TermSet

Generator = np.random.Generator


@dataclass
class Frames(InputKind):
    """Frames of so many ``channels``. Unless they are ``closed``, they are just pictures.

    Closed frames are world lines: the differences add up to zero over space and over time.
    """

    lattice: Lattice
    channels: int
    closed: bool
    count_winding: bool
    name = "frames"
    max_training_samples = 10**9
    not_observables = frozenset({"operators", "thinning", "thermalised"})
    legend = "s is the occupation of a site in the first slice, and Δ its change between two slices"

    @classmethod
    def of(cls, dataset: xr.Dataset) -> Self:
        some = some_samples(model_input(dataset), 2**20).astype(float)
        _, channels, height, width = some.shape
        periodic = dataset.attrs.get("boundary") != "open"
        name = "triangular" if dataset.attrs.get("lattice") == "triangular" else "square"
        lattice = (
            Lattice.named(name, (width, height), periodic)
            if height > 1
            else Lattice.named("chain", width, periodic)
        )
        changes = some[:, 1:]
        closed = channels > 2 and not (changes.sum(axis=(2, 3)).any() or changes.sum(axis=1).any())
        # Pairing up hundreds of bosons in every difference would take longer than the training.
        few_hops = closed and np.abs(changes).sum(axis=(2, 3)).mean() < 100
        return cls(
            lattice, channels, closed, few_hops and periodic and "winding_squared" not in dataset
        )

    def describe(self) -> str:
        return f"frames of {self.channels - 1} differences on {self.lattice.describe()}"

    def prepare(self, samples: np.ndarray) -> world_lines.WorldLines:
        shape = (len(samples), self.channels, self.lattice.sites)
        return world_lines.WorldLines(samples.reshape(shape).astype(np.float32))

    def named_terms(self) -> list[TermSet]:
        return world_lines.named_terms(self.lattice, self.channels, self.count_winding)

    def further_terms(self, order: int, reach: int | None) -> list[TermSet]:
        return world_lines.further_terms(self.lattice, self.channels, order, reach)

    def _valid(self, move: Any) -> Any:
        """A move on slices of shape (sample, time, site), as one on frames."""

        def slices(frames: np.ndarray) -> np.ndarray:
            flat = frames.reshape(len(frames), self.channels, -1)
            return flat[:, :-1].cumsum(axis=1, dtype=flat.dtype) if self.closed else flat.copy()

        def apply(frames: np.ndarray, *rest: Any) -> np.ndarray:
            new = move(slices(frames), *map(slices, rest[:-2]), *rest[-2:])
            if self.closed:
                new = np.diff(new, axis=1, prepend=np.zeros_like(new[:, :1]), append=new[:, :1])
            return new.reshape(frames.shape)

        return apply

    @property
    def perturbations(self) -> dict[str, Perturbation]:
        def swap_sites(
            slices: np.ndarray, _: Any, strength: np.ndarray, rng: Generator
        ) -> np.ndarray:
            return swap_some(slices.swapaxes(1, 2), strength, rng).swapaxes(1, 2)

        def frozen(slices: np.ndarray, _: Any, strength: np.ndarray, rng: Generator) -> np.ndarray:
            """Each slice that is dropped repeats the one before it."""
            kept = rng.random(slices.shape[:2]) >= strength[:, None]
            source = np.maximum.accumulate(kept * np.arange(slices.shape[1]), axis=1)
            return slices[np.arange(len(slices))[:, None], source]

        def pasted(
            slices: np.ndarray, others: np.ndarray, strength: np.ndarray, rng: Generator
        ) -> np.ndarray:
            taken = rng.random(slices.shape[:2]) < strength[:, None]
            if self.closed:
                taken &= (slices[:, 0].sum(axis=1) == others[:, 0].sum(axis=1))[:, None]
            return np.where(taken[..., None], others, slices)

        moves: dict[str, Any] = {
            "swap sites": swap_sites,
            "paste in slices of another sample": pasted,
            "add hops": self._hopped,
        }
        if self.closed:
            moves["freeze some slices"] = frozen
            moves["swap slices"] = lambda s, _, strength, rng: swap_some(s, strength**2 / 2, rng)
        return {name: self._valid(move) for name, move in moves.items()}

    @cached_property
    def _bonds(self) -> np.ndarray:
        return self.lattice.bonds()

    def _hopped(
        self, slices: np.ndarray, _: Any, strength: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """Exchange the contents of neighbouring sites in single slices."""
        count, steps, sites = slices.shape
        sample, step = np.arange(count)[:, None], np.arange(steps)
        rounds = max(sites // 6, 1)
        for turn in range(rounds):
            first, second = np.moveaxis(
                self._bonds[rng.integers(len(self._bonds), size=(count, steps))], -1, 0
            )
            second = np.where(
                (turn + rng.random((count, steps))) / rounds < strength[:, None] ** 2, second, first
            )
            slices[sample, step, first], slices[sample, step, second] = (
                slices[sample, step, second],
                slices[sample, step, first],
            )
        return slices

    @property
    def unrelated(self) -> dict[str, Move]:
        def scrambled(slices: np.ndarray, rng: Generator) -> np.ndarray:
            mixed = slices[..., rng.permutation(slices.shape[-1])]
            return self._hopped(mixed, None, rng.random(len(slices)), rng)

        return {"scrambled world lines": self._valid(scrambled)}

    @property
    def symmetries(self) -> dict[str, Move]:
        lattice, moves = self.lattice, {}
        if self.closed:
            moves["a shift in imaginary time"] = lambda s, rng: np.roll(
                s, rng.integers(1, s.shape[1]), 1
            )
        if any(lattice.periodic):
            moves["a translation"] = lambda s, rng: s[
                ..., lattice.translation(1 + rng.integers(2, size=lattice.dimensions))
            ]
        moves["a rotation or reflection"] = lambda s, rng: s[
            ..., lattice.symmetries[rng.integers(1, len(lattice.symmetries))]
        ]
        return {name: self._valid(move) for name, move in moves.items()}

    def picture(self, sample: np.ndarray) -> xr.DataArray:
        first = sample[0].ravel().astype(float)
        return on_lattice(self.lattice, first / max(first.max(), 2), colours="Blues")
