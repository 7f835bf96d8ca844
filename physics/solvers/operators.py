"""The three kinds of matrix that the solvers multiply by."""

from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
import scipy.sparse
from numba.extending import overload
from scipy.sparse.linalg import LinearOperator

from phaselens.physics import simd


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


def multiply_subtract(operator: Operator, vector: np.ndarray, out: np.ndarray, beta: float) -> None:
    """``out = operator @ vector - beta * out``; compiled code gets the versions below."""
    out *= -beta
    out += operator @ vector


@overload(multiply_subtract, jit_options={"fastmath": True})
def _choose_product(operator: Any, vector: Any, out: Any, beta: Any) -> Any:
    return _flip_spins if operator.instance_class is SpinFlips else _multiply_rows


def _flip_spins(operator: Any, vector: Any, out: Any, beta: Any) -> Any:
    diagonal, n = operator.diagonal, len(vector)
    field, parity = simd.broadcast(operator.field), simd.broadcast(operator.parity)
    minus_beta = simd.broadcast(-beta)
    for start in range(0, n, simd.WIDTH):
        own = simd.load(vector, start)
        mirror = simd.multiply(parity, simd.flip(simd.load(vector, n - simd.WIDTH - start), 7))
        flipped = simd.add(
            simd.add(simd.flip(own, 1), simd.flip(own, 2)), simd.add(simd.flip(own, 4), mirror)
        )
        bit = simd.WIDTH
        while bit < n:
            flipped = simd.add(flipped, simd.load(vector, start ^ bit))
            bit <<= 1
        rest = simd.add(
            simd.multiply(simd.load(diagonal, start), own),
            simd.multiply(minus_beta, simd.load(out, start)),
        )
        simd.store(out, start, simd.add(simd.multiply(field, flipped), rest))


def _multiply_rows(operator: Any, vector: Any, out: Any, beta: Any) -> Any:
    data, indices, indptr = operator
    for row in range(len(vector)):
        total = -beta * out[row]
        # Unsigned indices spare numba its check for negative ones.
        for entry in range(numba.uintp(indptr[row]), numba.uintp(indptr[row + 1])):
            total += data[entry] * vector[numba.uintp(indices[entry])]
        out[row] = total
