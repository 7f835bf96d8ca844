"""Experiments on snapshots. Each takes and gives raw values of shape (sample, site, component)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft

from phaselens.physics.inputs.base import Move, Perturbation, column_of, swap_some
from phaselens.physics.lattice import Lattice
from phaselens.physics.sites import SiteType

Generator = np.random.Generator
_SHARED = 32  # samples share so many random orders of the sites


@dataclass(frozen=True)
class SnapshotMoves:
    """Changes that leave valid values and, if their sum is ``conserved``, that sum."""

    lattice: Lattice
    site_type: SiteType
    conserved: bool

    def perturbations(self) -> dict[str, Perturbation]:
        moves: dict[str, Callable[..., np.ndarray]] = {
            "swap sites": lambda values, _, strength, rng: swap_some(values, strength**2, rng),
            "add noise": lambda values, _, strength, rng: self.site_type.jiggled(
                values, column_of(strength, values), rng
            ),
            "paste in part of another sample": self._pasted,
            "transform a region": lambda values, _, strength, rng: self._pasted(
                values, self._transformed(values, rng), strength, rng
            ),
        }
        if self.lattice.is_crystal and self.lattice.dimensions > 1:
            moves["slide rows"] = self._slid
        return {name: self._valid(move) for name, move in moves.items()}

    def unrelated(self) -> dict[str, Move]:
        def independent(values: np.ndarray, rng: Generator) -> np.ndarray:
            return self.site_type.from_noise(self._noise(len(values), rng))

        return {
            "independent sites": self._valid(independent),
            "random waves": self._valid(self._waves),
        }

    def symmetries(self) -> dict[str, Move]:
        lattice, moves = self.lattice, {}
        if any(lattice.periodic):
            moves["a translation"] = lambda values, rng: _reordered(
                values, lambda: lattice.translation(rng.integers(lattice.extent))
            )
        if len(lattice.symmetries) > 1:
            moves["a rotation or reflection"] = lambda values, rng: _reordered(
                values, lambda: lattice.symmetries[rng.integers(1, len(lattice.symmetries))]
            )
        if self.site_type.symmetry:
            moves[self.site_type.symmetry] = lambda values, rng: self.site_type.transformed(
                values, lattice, rng
            )
        return {name: self._valid(move, repair=False) for name, move in moves.items()}

    def _valid(
        self, move: Callable[..., np.ndarray], repair: bool = True
    ) -> Callable[..., np.ndarray]:
        """The move on samples of any shape, which keep their shape, their type and their sector."""

        def apply(samples: np.ndarray, *rest: Any) -> np.ndarray:
            values = samples.reshape(len(samples), self.lattice.sites, -1)
            others = [each.reshape(values.shape) for each in rest[:-2]]
            new = move(values, *others, *rest[-2:])
            if self.conserved and repair:
                # The sample's own values, dealt out in the order that the move asked for.
                order = np.lexsort((rest[-1].random(new.shape), new), axis=1)
                new = np.empty_like(values)
                np.put_along_axis(new, order, np.sort(values, axis=1), 1)
            whole = samples.dtype.kind != "f" and new.dtype.kind == "f"
            return (np.rint(new) if whole else new).astype(samples.dtype).reshape(samples.shape)

        return apply

    def _transformed(self, values: np.ndarray, rng: Generator) -> np.ndarray:
        """The samples under the sites' own symmetry or, if there is none, moved by a site."""
        new = self.site_type.transformed(values, self.lattice, rng)
        return np.roll(values, 1, axis=1) if new is values else new

    def _pasted(
        self, values: np.ndarray, others: np.ndarray, strength: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """Take a box from the others. It grows with the strength, to the whole lattice."""
        lattice = self.lattice
        places = lattice.points[:, :-1] if lattice.is_crystal else lattice.positions
        inside = np.ones(values.shape[:2], bool)
        shares = rng.dirichlet(np.ones(lattice.dimensions), len(values)).T
        for along, share in zip(places.T, shares, strict=True):
            levels, index = np.unique(along, return_inverse=True)
            offset = (np.arange(len(levels)) / len(levels) - rng.random((len(values), 1))) % 1
            inside &= (offset < (strength**share)[:, None]).take(index, axis=1)
        return np.where(inside[..., None], others, values)

    def _slid(
        self, values: np.ndarray, _: np.ndarray, strength: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """Slide a share of the rows along themselves, each by its own distance."""
        points, result = self.lattice.points, values.copy()
        for start in range(min(len(values), _SHARED)):
            axis = start % self.lattice.dimensions
            across = np.delete(points, [axis, -1], axis=1) @ 2 ** (
                20 * np.arange(points.shape[1] - 2)
            )
            row = np.unique(across, return_inverse=True)[1]
            shift, turn = (
                rng.integers(self.lattice.extent[axis], size=row.max() + 1),
                rng.random(row.max() + 1),
            )
            here, there = (
                np.argsort((row * 2**20 + along % self.lattice.extent[axis]) * 64 + points[:, -1])
                for along in (points[:, axis], points[:, axis] + shift[row])
            )
            source = np.empty(len(row), int)
            source[here] = there
            own, moved = values[start::_SHARED], turn[row] < strength[start::_SHARED, None]
            result[start::_SHARED] = np.where(moved[..., None], own.take(source, axis=1), own)
        return result

    def _noise(self, count: int, rng: Generator) -> np.ndarray:
        shape = (count, self.lattice.sites, self.site_type.components)
        return rng.standard_normal(shape, np.float32)

    def _waves(self, values: np.ndarray, rng: Generator) -> np.ndarray:
        """Noise with a random spectrum and a random bias, so that every term varies on its own."""
        lattice, count = self.lattice, len(values)
        modes = lattice.fourier(self._noise(count, rng))
        grid = np.indices(modes.shape[1:-2]).reshape(lattice.dimensions, -1)
        steps = rng.integers(-2, 3, (12, lattice.dimensions))
        steps[: lattice.dimensions] = np.eye(lattice.dimensions)
        waves = np.cos(2 * np.pi * (steps / lattice.grid[:-1]) @ grid).astype(np.float32)
        sizes = rng.standard_normal((count, 12), np.float32) * (rng.random((count, 12)) < 0.3)
        modes *= np.exp(sizes @ waves).reshape(count, *modes.shape[1:-2], 1, 1)
        noise = scipy.fft.irfftn(modes, lattice.grid[:-1], range(1, lattice.dimensions + 1))
        noise += (
            rng.normal(size=(count, *[1] * (noise.ndim - 1)))
            * np.roll(noise, 1, -2)
            * (len(lattice.cell) > 1)
        )
        noise = noise.reshape(count, -1, noise.shape[-1]).take(lattice.place, axis=1)
        noise /= noise.std(axis=(1, 2), keepdims=True)
        return self.site_type.from_noise(
            noise + 0.4 * rng.standard_normal((count, 1, noise.shape[-1]), np.float32)
        )


def _reordered(values: np.ndarray, draw: Callable[[], np.ndarray]) -> np.ndarray:
    result = np.empty_like(values)
    for start in range(min(len(values), _SHARED)):
        result[start::_SHARED] = values[start::_SHARED].take(draw(), axis=1)
    return result
