"""The model as a table of vertices, with the directed-loop equations solved.

A vertex has four legs: 0 and 1 are the bond's two sites before the operator, and 2 and 3 the
same sites after it.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from phaselens.physics.bosons.model import BosonModel

Legs = tuple[int, ...]


class VertexTable(NamedTuple):
    """What the engine needs to know of a model.

    A loop's head adds a boson (``lowers`` = 0) or takes one away (1) on the legs it enters. Its
    move is looked up at ``8 * vertex + 4 * lowers + entrance``.
    """

    legs: np.ndarray  # (vertex, 4): occupations
    diagonal: np.ndarray  # by 16 n_i + n_j: the diagonal vertex
    acceptance: np.ndarray  # by 16 n_i + n_j: its weight over the largest one
    largest_weight: float
    thresholds: np.ndarray  # (move, 4): cumulative exit probabilities, times 2**53
    outcomes: np.ndarray  # (move, exit): 8 * new vertex + 4 * lowers + exit
    max_occupation: int
    first_hop: int  # vertices before this one are diagonal


def vertex_weights(model: BosonModel) -> dict[Legs, float]:
    """The weight of every allowed vertex, the diagonal ones first."""
    diagonal, top = model.diagonal_weights(), model.max_occupation
    weights: dict[Legs, float] = {(i, j, i, j): w for (i, j), w in np.ndenumerate(diagonal)}
    for i, j in product(range(top + 1), repeat=2):
        if i > 0 and j < top and model.t > 0:
            weights[i, j, i - 1, j + 1] = weights[j, i, j + 1, i - 1] = model.t * np.sqrt(
                i * (j + 1)
            )
    return weights


def fewest_bounces(weights: np.ndarray) -> np.ndarray:
    """A symmetric, non-negative matrix with these row sums and the smallest trace.

    Lay the weights round a circle and turn it by half: entry (i, j) is how much of arc i lands on
    arc j. Only an arc longer than half the circle meets itself, and no solution can avoid that.
    """
    ends = np.cumsum(weights)
    starts, half = ends - weights, ends[-1] / 2
    overlap = (
        np.minimum(ends[:, None] + half, ends) - np.maximum(starts[:, None] + half, starts)
    ).clip(0)
    return overlap + overlap.T


def _changed(legs: Legs, leg: int, change: int) -> Legs:
    return tuple(n + change * (index == leg) for index, n in enumerate(legs))


@lru_cache(maxsize=8)
def vertex_table(model: BosonModel) -> VertexTable:
    """Tabulate a model."""
    weights = vertex_weights(model)
    index = {legs: number for number, legs in enumerate(weights)}
    thresholds = np.zeros((8 * len(index), 4), np.int64)
    outcomes = np.zeros((8 * len(index), 4), np.uint32)
    for legs, entrance, lowers in product(weights, range(4), (0, 1)):
        change = 1 - 2 * lowers
        inside = _changed(legs, entrance, change)
        if not 0 <= inside[entrance] <= model.max_occupation:
            continue
        move = 8 * index[legs] + 4 * lowers + entrance
        exits = np.zeros(4)
        for leg in range(4):
            # Leaving on the entrance's side of the operator reverses the head.
            restoring = change if leg // 2 != entrance // 2 else -change
            after = _changed(inside, leg, restoring)
            if after in weights:
                # The head's own matrix element, of b or b+, belongs to the weight.
                exits[leg] = weights[after] * np.sqrt(max(inside[leg], after[leg]))
                outcomes[move, leg] = 8 * index[after] + 4 * (restoring < 0) + leg
        cumulative = np.cumsum(fewest_bounces(exits)[entrance] * (exits > 0))
        thresholds[move] = cumulative / cumulative[-1] * 2**53

    diagonal, acceptance = np.zeros(256, np.uint16), np.zeros(256)
    for i, j in product(range(model.max_occupation + 1), repeat=2):
        diagonal[16 * i + j], acceptance[16 * i + j] = index[i, j, i, j], weights[i, j, i, j]
    largest = float(acceptance.max())
    all_legs = np.array(list(weights), np.uint8)
    return VertexTable(
        all_legs,
        diagonal,
        acceptance / largest,
        largest,
        thresholds,
        outcomes,
        model.max_occupation,
        (model.max_occupation + 1) ** 2,
    )
