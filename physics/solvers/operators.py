"""The three kinds of matrix that the solvers multiply by."""

from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
import scipy.sparse
from numba.extending import overload
from scipy.sparse.linalg import LinearOperator

from phaselens.physics import simd
from phaselens.physics.compiled import compiled

WIDTH = 32  # doubles at a time; vectors are padded with zeros to a multiple of it


class SpinFlips(NamedTuple):
    """``diagonal + field * sum_i sigma^x_i`` in a sector of the parity, with no stored matrix.

    Index s stands for (|s> + parity |~s>)/sqrt(2), where the highest spin of s is down.
    """

    diagonal: np.ndarray
    field: float
    parity: float


class SparseRows(NamedTuple):
    """The arrays of a CSR matrix, in a form that numba takes."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


Operator: TypeAlias = SpinFlips | SparseRows | LinearOperator


def dimension(operator: Operator) -> int:
    """Number of rows."""
    if isinstance(operator, SpinFlips):
        return len(operator.diagonal)
    return len(operator.indptr) - 1 if isinstance(operator, SparseRows) else operator.shape[0]


def element_type(operator: Operator) -> np.dtype:
    """float64 or complex128."""
    values = operator if isinstance(operator, LinearOperator) else operator[0]
    return np.result_type(values.dtype, np.float64)


def as_matrix(operator: Operator) -> Any:
    """The operator as a scipy object that supports ``@``."""
    if isinstance(operator, LinearOperator):
        return operator
    n = dimension(operator)
    if isinstance(operator, SparseRows):
        return scipy.sparse.csr_array(tuple(operator), shape=(n, n))
    spins = n.bit_length()
    # Flipping the highest spin leaves the sector's half; its mirror image flips all the others.
    masks = np.array([0, *(1 << bit for bit in range(spins - 1)), n - 1], dtype=np.int32)
    values = np.full((n, spins + 1), operator.field)
    values[:, 0] = operator.diagonal
    values[:, -1] *= operator.parity
    columns = np.arange(n, dtype=np.int32)[:, None] ^ masks
    starts = np.arange(n + 1) * (spins + 1)
    return scipy.sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(n, n))


@compiled()
def subtract(vector: np.ndarray, factor: float, image: np.ndarray) -> tuple[float, float]:
    """``image -= factor * vector``. Returns its products with ``vector`` and with itself."""
    overlap = square = simd.full(WIDTH, 0.0)
    for start in range(0, len(vector), WIDTH):
        own = simd.load(vector, start, WIDTH)
        result = simd.multiply_add(own, -factor, simd.load(image, start, WIDTH))
        simd.store(image, start, result)
        overlap = simd.multiply_add(own, result, overlap)
        square = simd.multiply_add(result, result, square)
    return simd.total(overlap), simd.total(square)


def recur(operator: Any, vector: Any, previous: Any, image: Any, factors: Any) -> Any:
    """``image = a * operator @ vector - b * previous - c * vector``, for the factors (a, b, c).

    Returns the real part of <vector|image>. The arrays are padded doubles, also for complex
    numbers. The last term is taken off exactly as :func:`subtract` would do it afterwards.
    Compiled code gets the versions below.
    """
    scale, back, shift = factors
    kind, n = element_type(operator), dimension(operator)
    image[:] = -back * previous
    image.view(kind)[:n] += scale * (operator @ vector.view(kind)[:n])
    return subtract(vector, shift, image)[0]


@overload(recur)
def _choose_product(operator: Any, vector: Any, previous: Any, image: Any, factors: Any) -> Any:
    return _flip_spins if operator.instance_class is SpinFlips else _multiply_rows


def _flip_spins(operator: Any, vector: Any, previous: Any, image: Any, factors: Any) -> Any:
    scale, back, shift = factors
    n, overlap = len(operator.diagonal), simd.full(WIDTH, 0.0)
    for start in range(0, n, WIDTH):
        own = simd.load(vector, start, WIDTH)
        mirror = simd.reverse(simd.load(vector, n - WIDTH - start, WIDTH))
        flipped = simd.multiply_add(mirror, operator.parity, simd.sum_of_flips(own))
        bit = WIDTH
        while bit < n:
            flipped = flipped + simd.load(vector, start ^ bit, WIDTH)
            bit <<= 1
        product = simd.multiply_add(
            flipped, operator.field, simd.load(operator.diagonal, start, WIDTH) * own
        )
        result = simd.multiply_add(product, scale, simd.load(previous, start, WIDTH) * -back)
        result = simd.multiply_add(own, -shift, result)
        simd.store(image, start, result)
        overlap = simd.multiply_add(own, result, overlap)
    return simd.total(overlap)


def _multiply_rows(operator: Any, vector: Any, previous: Any, image: Any, factors: Any) -> Any:
    scale, back, shift = factors
    data, indices, indptr = operator
    x, before, out = vector.view(data.dtype), previous.view(data.dtype), image.view(data.dtype)
    for row in range(len(indptr) - 1):
        total = 0.0
        # Unsigned indices spare numba its check for negative ones.
        for entry in range(numba.uintp(indptr[row]), numba.uintp(indptr[row + 1])):
            total += data[entry] * x[numba.uintp(indices[entry])]
        out[row] = scale * total - back * before[row]
    return subtract(vector, shift, image)[0]
