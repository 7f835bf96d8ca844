"""Dot products in single precision, which skip the entries that are too small to matter.

A localized state has nearly all its weight on a few patterns, and most support vectors are such.
"""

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
    """The rows, divided by the length of the longest.

    They are kept transposed, in ``tiles`` of equal width, so there may be a few zero rows more.
    """

    def __init__(self, points: Points) -> None:
        self.points = points
        size, self.features = points.rows.shape
        self.length = float(np.sqrt(points.squares.max())) or 1.0
        some = self._entries(np.arange(0, size, -(-size // 101)))[2]
        self.skips = self.features >= _FEWEST_FEATURES and some.mean() > 0.1
        if self.skips:
            memory = aligned_zeros(-(-size // _TILE) * self.features, _TILE // 2).view(np.float32)
            self.tiles = memory.reshape(-1, self.features, _TILE)
            for tile, start in zip(self.tiles, range(0, size, _TILE), strict=True):
                part = _scaled(points.rows[start : start + _TILE], 1 / self.length)
                tile[:, : len(part)] = part.T
        else:
            self.tiles = _scaled(points.rows, 1 / self.length).T[None]
        self.squares = np.zeros(self.tiles[:, 0].size, np.float32)
        self.squares[:size] = points.squares / self.length**2

    @property
    def error(self) -> float:
        """A limit on a product's error, as a fraction of the two rows' lengths multiplied."""
        # Each term of a sum is rounded once, and the inputs and the kernel add a few roundings.
        rounding = np.expm1((self.features + 16) * 2.0**-24)
        return float(rounding + _NEGLIGIBLE * self.features**0.5)

    def _entries(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some rows, which of their entries matter, and which rows have few of those."""
        points = self.points[chosen]
        rows = _scaled(points.rows, 1 / self.length)
        floors = (_NEGLIGIBLE * np.sqrt(points.squares) / self.length).astype(np.float32)
        kept = np.abs(rows) > floors[:, None]
        return rows, kept, np.count_nonzero(kept, axis=1) <= _FULLEST * self.features

    def products(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen rows times all rows."""
        if not self.skips:
            return self.tiles[0].T[chosen] @ self.tiles[0]
        rows, kept, sparse = self._entries(chosen)
        out = np.empty((len(chosen), len(self.tiles), _TILE), np.float32)
        out[~sparse] = (rows[~sparse] @ self.tiles).swapaxes(0, 1)
        kept[~sparse] = False
        entries = np.flatnonzero(kept)
        starts = np.searchsorted(entries, np.arange(len(rows) + 1) * self.features)
        columns = (entries % self.features).astype(np.uint32)
        _sparse_products(rows.ravel()[entries], columns, starts, sparse, self.tiles, out)
        return out.reshape(len(chosen), -1)


def _scaled(rows: np.ndarray, factor: float) -> np.ndarray:
    return _fill_scaled(rows, factor, np.empty(rows.shape, np.float32))


@compiled()
def _fill_scaled(rows: np.ndarray, factor: float, out: np.ndarray) -> np.ndarray:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            value = rows[i, j] * factor
            # Products of smaller numbers would be denormal, and slow.
            out[i, j] = value if abs(value) >= 1e-15 else 0.0
    return out


@compiled()
def _sparse_products(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    wanted: np.ndarray,
    tiles: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill the wanted rows of ``out`` with the compressed rows times the tiles."""
    for t in range(len(tiles)):
        tile = tiles[t]
        for i in range(len(wanted)):
            if not wanted[i]:
                continue
            sums = full(_TILE, np.float32(0))
            for k in range(starts[i], starts[i + 1]):
                entry = numba.uintp(k)
                sums = multiply_add(values[entry], load(tile, columns[entry] * _TILE, _TILE), sums)
            store(out, (i * len(tiles) + t) * _TILE, sums)
