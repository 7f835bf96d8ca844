"""A second guess at α, for overlapping classes and a large C, where pairwise steps crawl.

Classes overlap because the kernel's rank is low: K = G Gᵀ with few columns in G. An
interior-point method then treats all samples at once, at the price of one small matrix a step.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack, solve_triangular

from phaselens.interpret.models.svm.gram import Gram

_MAX_ELEMENTS = 2**26  # of G
_PIVOTS = 128  # tried at a time
_NEGLIGIBLE = 1e-11  # of the largest kernel value
_MAX_STEPS = 80


def interior_alpha(gram: Gram, y: np.ndarray, upper: np.ndarray, rank: int) -> np.ndarray | None:
    """An α that is exactly on its active bounds, or None if the kernel's rank is above ``rank``."""
    factor = _factorise(gram, min(rank, _MAX_ELEMENTS // len(y)))
    if factor is None:
        return None
    factor -= factor.mean(axis=0)  # y·α = 0 makes the origin arbitrary
    factor *= y[:, None]
    bound = upper * gram.unit
    room, push = _follow_path(factor, y, bound)
    at_zero, at_upper = push * np.minimum(bound, 1) > room
    return np.select([at_zero, at_upper], [0, upper], (room[0] / gram.unit).clip(0, upper))


def _factorise(gram: Gram, limit: int) -> np.ndarray | None:
    """G with G Gᵀ = K / unit, by Cholesky's method with pivots."""
    factor = np.empty((len(gram.everyone), limit + _PIVOTS), order="F")
    rest, rank = gram.diagonal / gram.unit, 0
    while rest.max() > _NEGLIGIBLE:
        picks = np.argsort(-rest)[:_PIVOTS]
        columns = gram.block(gram.everyone, picks) / gram.unit
        columns -= factor[:, :rank] @ factor[picks, :rank].T
        # Pivots far below the largest would magnify the rounding errors of the other rows.
        triangle, order, found, _ = lapack.dpstrf(columns[picks], tol=1e-3 * rest.max())
        if rank + found > limit or not found:
            return None
        new = solve_triangular(triangle[:found, :found], columns.T[order[:found] - 1], trans="T")
        factor[:, rank : rank + found] = new.T
        rest, rank = rest - np.vecdot(new.T, new.T), rank + found
    return factor[:, :rank]


def _follow_path(factor: np.ndarray, y: np.ndarray, bound: np.ndarray) -> tuple[np.ndarray, ...]:
    """Mehrotra's predictor and corrector on ½ |Gᵀα|² - Σα.

    Returns the distances to the lower and the upper bounds, and the multipliers of those bounds.
    """
    side = np.array([[1.0], [-1.0]])
    totals = np.where(y > 0, bound[y > 0].sum(), bound[y < 0].sum())
    alpha = bound * totals.min() / totals / 2
    room, bias = np.array([alpha, bound - alpha]), 0.0
    slope = factor @ (alpha @ factor) - 1
    push = np.maximum(side * slope, 0) + np.abs(slope).mean() + 1
    for _ in range(_MAX_STEPS):
        gap = np.mean(room * push)
        if gap < 1e-9 * min(bound.max(), 1):
            break
        slope = factor @ (room[0] @ factor) - 1 + bias * y
        solve = _inverse(factor, (push / room).sum(axis=0))
        along_bias, goal = solve(y), np.zeros_like(room)
        for predicting in (True, False):
            move = solve((side * goal / room).sum(axis=0) - slope)
            bias_move = y @ (move + room[0]) / (y @ along_bias)
            room_move = side * (move - bias_move * along_bias)
            push_move = (goal - push * room_move) / room - push
            length = 1 / max(1, np.max(-room_move / room), np.max(-push_move / push))
            if predicting:
                reached = np.mean((room + length * room_move) * (push + length * push_move))
                goal = gap * (reached / gap) ** 3 - length * room_move * push_move
        room += 0.995 * length * room_move
        push += 0.995 * length * push_move
        bias += 0.995 * length * bias_move
    return room, push


def _inverse(factor: np.ndarray, diagonal: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The function that solves (diagonal + G Gᵀ) x = b, by Woodbury's identity."""
    # The identity loses the digits of a diagonal that is too far below the kernel.
    weights = 1 / (diagonal + 1e-15 * len(factor))
    scaled = factor * np.sqrt(weights)[:, None]
    small = scaled.T @ scaled
    np.fill_diagonal(small, small.diagonal() * (1 + 1e-14) + 1)
    cholesky = cho_factor(small.T, overwrite_a=True, check_finite=False)

    def solve(vector: np.ndarray) -> np.ndarray:
        inner = cho_solve(cholesky, (weights * vector) @ factor, check_finite=False)
        return weights * (vector - factor @ inner)

    return solve
