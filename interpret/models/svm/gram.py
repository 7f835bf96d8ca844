"""The Gram matrix of the training set, handed out in pieces and never held whole."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from phaselens.interpret.models.svm.kernels import (
    Coordinates,
    Kernel,
    Points,
    expansion,
    kernel_block,
    row_blocks,
)
from phaselens.interpret.models.svm.rough import RoughPoints


class Gram:
    """A Gram matrix known through a function of two index arrays."""

    def __init__(self, block: Callable[[np.ndarray, np.ndarray], np.ndarray], size: int) -> None:
        self.block = block
        self.everyone = np.arange(size)

    @cached_property
    def diagonal(self) -> np.ndarray:
        parts = np.array_split(self.everyone, -(-len(self.everyone) // 128))
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    @cached_property
    def unit(self) -> float:
        """The largest kernel value."""
        return float(self.diagonal.max()) or 1.0

    def dot(self, weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """``K[rows] @ weights``, skipping the zero weights."""
        rows = self.everyone if rows is None else rows
        used = np.flatnonzero(weights)
        return self._dot(used, weights[used], rows) if len(used) else np.zeros(len(rows))

    def _dot(self, used: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        parts = row_blocks(len(rows), len(used))
        return np.concatenate([self.block(rows[part], used) @ weights for part in parts])

    def subset(self, members: np.ndarray) -> "Gram":
        """The Gram matrix of some of the samples."""
        return Gram(lambda rows, columns: self.block(members[rows], members[columns]), len(members))

    def rough_rows(self, rows: np.ndarray) -> np.ndarray:
        """``K[rows] / unit`` in single precision, up to a constant."""
        return (self.block(rows, self.everyone) / self.unit).astype(np.float32)

    @property
    def bounds_rough_error(self) -> bool:
        """Whether ``rough_error`` is finite."""
        return False

    def rough_error(self, sizes: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """A limit on the error of a sum of rough rows, whose weights have these sizes.

        ``sums`` is the same sum with the sizes as weights.
        """
        return np.full(len(sums), np.inf)

    @property
    def is_linear(self) -> bool:
        """Whether ``dot`` costs less than keeping rows."""
        return False


class FeatureGram(Gram):
    """The Gram matrix of a built-in kernel."""

    def __init__(self, kernel: Kernel, points: Points) -> None:
        super().__init__(self._block, len(points))
        self.kernel, self.points = kernel, points

    @classmethod
    def of(cls, kernel: Kernel, rows: np.ndarray) -> "FeatureGram":
        """The Gram matrix of these rows, in the cheapest coordinates."""
        coordinates = Coordinates(kernel, rows)
        if kernel.kind == "poly" and coordinates.fold:
            # Both halves add the same to a product, so one will do, and nothing is copied.
            half = rows[:, : rows.shape[1] // 2]
            return cls(replace(kernel, gamma=2 * kernel.gamma), Points(half))
        return cls(kernel, coordinates(rows))

    def _block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        left = self.points[rows]
        # numpy halves the work when both sides are the same array.
        return kernel_block(self.kernel, left, left if columns is rows else self.points[columns])

    @cached_property
    def diagonal(self) -> np.ndarray:
        squares = self.points.squares
        return self.kernel.from_products(squares.copy(), squares, squares)

    def _dot(self, used: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        function = expansion(self.kernel, self.points[used], weights, len(rows))
        if len(rows) > 0.75 * len(self.everyone):  # cheaper than copying them
            return function(self.points)[rows]
        parts = row_blocks(len(rows), 4 * self.points.rows.shape[1])
        return np.concatenate([function(self.points[rows[part]]) for part in parts])

    def subset(self, members: np.ndarray) -> Gram:
        return FeatureGram(self.kernel, self.points[members])

    @cached_property
    def _rough(self) -> tuple[Kernel, RoughPoints]:
        points, kernel = RoughPoints(self.points), self.kernel
        shrink = self.unit ** (1 / max(kernel.degree, 1)) if kernel.kind == "poly" else 1.0
        gamma = kernel.gamma * points.length**2 / shrink
        return replace(kernel, gamma=gamma, coef0=kernel.coef0 / shrink), points

    def rough_rows(self, rows: np.ndarray) -> np.ndarray:
        kernel, points = self._rough
        squares = points.squares
        padded = kernel.from_products(points.products(rows), squares[rows, None], squares)
        return padded[:, : len(self.everyone)]

    @property
    def bounds_rough_error(self) -> bool:
        return self.kernel.kind == "poly" and self.kernel.degree == 2

    def rough_error(self, sizes: np.ndarray, sums: np.ndarray) -> np.ndarray:
        # K = k², and k_ij is off by at most e sqrt(k_ii k_jj). So K_ij is off by at most
        # 2 |k_ij| e sqrt(k_ii k_jj) + e² k_ii k_jj, and Cauchy-Schwarz gives the sum over j.
        points, own = self._rough[1], np.sqrt(self.diagonal / self.unit)
        squared = points.error**2 * own * (sizes @ own)
        flushed = 1e-14 * points.features**0.5 * sizes.sum()
        return 2 * np.sqrt(squared * sums) + squared + flushed

    @property
    def is_linear(self) -> bool:
        return self.kernel.is_linear
