"""Kernel values by matrix products, in double precision for answers and single for screening."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_blas_funcs

from phaselens.physics.compiled import compiled

_BLOCK_ELEMENTS = 2**23


@dataclass(frozen=True)
class Kernel:
    """(gamma x.x' + coef0)**degree for "poly", or exp(-gamma |x - x'|**2) for "rbf"."""

    kind: str
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

    @property
    def is_linear(self) -> bool:
        return self.kind == "poly" and self.degree == 1

    def from_products(
        self, products: np.ndarray, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        """Turn dot products into kernel values, given the squared norms. Reuses the memory."""
        if self.kind == "rbf":
            products *= 2 * self.gamma
            products -= self.gamma * left
            products -= self.gamma * right
            # Single precision holds K - 1, whose digits survive a small gamma. The dual's
            # equality constraint cancels the constant.
            exponential = np.expm1 if products.dtype == np.float32 else np.exp
            return exponential(np.minimum(products, 0, out=products), out=products)
        products *= self.gamma
        if self.coef0:
            products += self.coef0
        if products.dtype == np.float32 and self.degree > 1:
            _flush(products.reshape(-1), 1e-30 ** (1 / self.degree))
        power = products if self.degree <= 2 else products.copy()
        for _ in range(self.degree - 1):
            power *= products
        return power if self.degree else np.ones_like(products)


@compiled()
def _flush(values: np.ndarray, smallest: float) -> None:
    """Zero the values whose power would be denormal, and a hundred times slower."""
    for i in range(len(values)):
        values[i] = values[i] if abs(values[i]) > smallest else 0


def is_mirrored(rows: np.ndarray) -> bool:
    """Whether every row reads the same backwards, as probabilities of a parity eigenstate do."""
    half, odd = divmod(rows.shape[1], 2)
    return not odd and all(
        np.array_equal(block[:, :half], block[:, : half - 1 : -1])
        for block in np.array_split(rows, -(-len(rows) // 64))
    )


class Points:
    """Rows of features, in the cheapest coordinates that give the same kernel."""

    def __init__(self, rows: np.ndarray, squares: np.ndarray | None = None) -> None:
        self.rows = rows
        self.squares = np.vecdot(rows, rows) if squares is None else squares

    def __getitem__(self, index: np.ndarray | slice) -> "Points":
        return Points(self.rows[index], self.squares[index])

    def __len__(self) -> int:
        return len(self.rows)


class Coordinates:
    """The change of coordinates that suits the rows on one side of the kernel.

    Mirrored rows fold to half the length. The other side need not be mirrored, since only its
    symmetric part enters a product. Distances are taken from the mean, to keep their digits.
    """

    def __init__(self, kernel: Kernel, rows: np.ndarray) -> None:
        self.fold = is_mirrored(rows)
        self.centre = rows.mean(axis=0) if kernel.kind == "rbf" else None

    def __call__(self, rows: np.ndarray) -> Points:
        if not self.fold and self.centre is None:
            return Points(rows)
        centre = np.zeros(rows.shape[1]) if self.centre is None else self.centre
        out = np.empty((len(rows), rows.shape[1] // (1 + self.fold)))
        return Points(out, _centre_and_fold(rows, centre, out))


@compiled(fastmath={"reassoc", "contract"})
def _centre_and_fold(rows: np.ndarray, centre: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill ``out``, folding if it is half as wide. Returns the squared norms before the fold."""
    squares, row = np.empty(len(rows)), np.empty(len(centre))
    for i in range(len(rows)):
        total = 0.0
        for j in range(len(row)):
            row[j] = rows[i, j] - centre[j]
            total += row[j] * row[j]
        squares[i], own, mirror = total, out[i], row[::-1]
        for j in range(len(own)):
            own[j] = (row[j] + mirror[j]) * 0.5**0.5 if len(own) < len(row) else row[j]
    return squares


def kernel_block(kernel: Kernel, left: Points, right: Points) -> np.ndarray:
    """The matrix K(left_i, right_j)."""
    return kernel.from_products(left.rows @ right.rows.T, left.squares[:, None], right.squares)


def expansion(
    kernel: Kernel, centres: Points, weights: np.ndarray, queries: int
) -> Callable[[Points], np.ndarray]:
    """The function x -> sum_k weights_k K(centres_k, x), by the cheapest route for so many x."""
    size, features = centres.rows.shape
    if kernel.is_linear:
        vector = kernel.gamma * (weights @ centres.rows)
        return lambda points: points.rows @ vector + kernel.coef0 * weights.sum()
    quadratic = kernel.kind == "poly" and kernel.degree == 2
    if quadratic and features * (size + queries) < 2 * size * queries:
        return _quadratic_expansion(kernel, centres, weights)

    def evaluate(points: Points) -> np.ndarray:
        parts = row_blocks(len(points), size)
        return np.concatenate([kernel_block(kernel, points[p], centres) @ weights for p in parts])

    return evaluate


def _quadratic_expansion(
    kernel: Kernel, centres: Points, weights: np.ndarray
) -> Callable[[Points], np.ndarray]:
    """x.M.x from one triangle of M, which costs less than a kernel row per support vector."""
    syrk, trmm = get_blas_funcs(("syrk", "trmm"), (centres.rows,))
    triangle = np.zeros((centres.rows.shape[1],) * 2, centres.rows.dtype, order="F")
    for sign in (1, -1):
        side = sign * weights > 0
        if side.any():
            scaled = centres.rows[side] * np.sqrt(sign * weights[side, None])
            triangle = syrk(2 * sign * kernel.gamma**2, scaled.T, 1.0, triangle, overwrite_c=True)
    np.fill_diagonal(triangle, triangle.diagonal() / 2)
    linear = 2 * kernel.gamma * kernel.coef0 * (weights @ centres.rows)
    constant = kernel.coef0**2 * weights.sum()

    def evaluate(points: Points) -> np.ndarray:
        blocks = (points.rows[part] for part in row_blocks(len(points), len(triangle)))
        values = [np.vecdot(trmm(1.0, triangle, x.T).T, x) + x @ linear for x in blocks]
        return np.concatenate(values) + constant

    return evaluate


def row_blocks(rows: int, columns: int) -> list[slice]:
    """Slices that cut a matrix into blocks of some millions of numbers."""
    step = max(1, _BLOCK_ELEMENTS // max(columns, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]
