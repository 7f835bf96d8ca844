"""Dot products in single precision, which skip the entries that are too small to matter.

A localized state has nearly all its weight on a few patterns, and most support vectors are such.
"""

from functools import cached_property

import numba
import numpy as np

from phaselens.interpret.models.svm.kernels import Points
from phaselens.physics.compiled import compiled
from phaselens.physics.simd import aligned_zeros, full, load, multiply_add, store

_NEGLIGIBLE = 1e-6  # of a row's length
_TILE = 64  # samples, whose features stay in the processor's cache together
_FULLEST = 0.25  # a fuller row is faster in BLAS
_FEWEST_FEATURES = 256


class RoughPoints:
    """The rows, divided by the length of the longest."""

    def __init__(self, points: Points) -> None:
        self.length = float(np.sqrt(points.squares.max())) or 1.0
        self.rows: np.ndarray = np.empty(points.rows.shape, np.float32)
        self.squares = (points.squares / self.length**2).astype(np.float32)
        self.floors = _NEGLIGIBLE * np.sqrt(self.squares)
        self.counts = _shrink(points.rows, 1 / self.length, self.floors, self.rows)

    @property
    def error(self) -> float:
        """A limit on a product's error, as a fraction of the two rows' lengths multiplied."""
        features = self.rows.shape[1]
        # Each term of a sum is rounded once, and the inputs and the kernel add a few roundings.
        return float(np.expm1((features + 16) * 2.0**-24) + _NEGLIGIBLE * features**0.5)

    @cached_property
    def _tiles(self) -> np.ndarray:
        count, features = -(-len(self.rows) // _TILE), self.rows.shape[1]
        memory = aligned_zeros(count * features, _TILE // 2).view(np.float32)
        tiles = memory.reshape(count, features, _TILE)
        for tile, start in zip(tiles, range(0, len(self.rows), _TILE), strict=True):
            part = self.rows[start : start + _TILE]
            tile[:, : len(part)] = part.T
        return tiles

    def products(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen rows times all rows."""
        features = self.rows.shape[1]
        sparse = self.counts[chosen] <= _FULLEST * features
        if features < _FEWEST_FEATURES or not sparse.any():
            return self.rows[chosen] @ self.rows.T
        out = np.empty((len(chosen), len(self.rows)), np.float32)
        out[~sparse] = self.rows[chosen[~sparse]] @ self.rows.T
        left = self.rows[chosen[sparse]]
        kept = np.abs(left) > self.floors[chosen[sparse], None]
        starts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
        columns = (np.flatnonzero(kept) % features).astype(np.uint32)
        _sparse_products(left[kept], columns, starts, self._tiles, np.flatnonzero(sparse), out)
        return out


@compiled()
def _shrink(rows: np.ndarray, factor: float, floors: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill ``out`` with the scaled rows. Returns how many entries of each are above its floor."""
    counts = np.zeros(len(rows), np.int64)
    for i in range(len(rows)):
        count, floor = 0, floors[i]
        for j in range(rows.shape[1]):
            value = rows[i, j] * factor
            # Products of smaller numbers would be denormal, and slow.
            out[i, j] = value if abs(value) >= 1e-15 else 0.0
            count += abs(value) > floor
        counts[i] = count
    return counts


@compiled()
def _sparse_products(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    tiles: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    """Multiply compressed rows by the tiles, into the rows ``places`` of ``out``."""
    result = np.empty(_TILE, np.float32)
    for t in range(len(tiles)):
        tile = tiles[t]
        for i in range(len(places)):
            sums = full(_TILE, np.float32(0))
            for k in range(starts[i], starts[i + 1]):
                entry = numba.uintp(k)
                sums = multiply_add(values[entry], load(tile, columns[entry] * _TILE, _TILE), sums)
            if (t + 1) * _TILE <= out.shape[1]:
                store(out, places[i] * out.shape[1] + t * _TILE, sums)
            else:
                store(result, 0, sums)
                for j in range(t * _TILE, out.shape[1]):
                    out[places[i], j] = result[j - t * _TILE]
