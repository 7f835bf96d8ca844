"""The Gram matrix of the training set, handed out in pieces and never held whole."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from phaselens.interpret.models.svm.kernels import (
    Kernel,
    Points,
    expansion,
    kernel_block,
    row_blocks,
)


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
    def is_linear(self) -> bool:
        """Whether ``dot`` costs less than keeping rows."""
        return False


class FeatureGram(Gram):
    """The Gram matrix of a built-in kernel."""

    def __init__(self, kernel: Kernel, points: Points) -> None:
        super().__init__(self._block, len(points))
        self.kernel, self.points = kernel, points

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
        return function(self.points if rows is self.everyone else self.points[rows])

    def subset(self, members: np.ndarray) -> Gram:
        return FeatureGram(self.kernel, self.points[members])

    @cached_property
    def _rough(self) -> tuple[Kernel, Points]:
        length = float(np.sqrt(self.points.squares.max())) or 1.0
        rows = np.empty(self.points.rows.shape, np.float32)
        for part in row_blocks(len(rows), 64 * rows[0].size):
            scaled = self.points.rows[part] / length
            # Products of smaller numbers would be denormal, and slow.
            rows[part] = np.where(np.abs(scaled) < 1e-15, 0, scaled)
        kernel = self.kernel
        shrink = self.unit ** (1 / max(kernel.degree, 1)) if kernel.kind == "poly" else 1.0
        kernel = replace(
            kernel, gamma=kernel.gamma * length**2 / shrink, coef0=kernel.coef0 / shrink
        )
        return kernel, Points(rows)

    def rough_rows(self, rows: np.ndarray) -> np.ndarray:
        kernel, points = self._rough
        return kernel_block(kernel, points[rows], points)

    @property
    def is_linear(self) -> bool:
        return self.kernel.is_linear
