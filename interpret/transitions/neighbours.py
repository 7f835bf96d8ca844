"""Points in a plane of parameters: which are neighbours, and where observables jump."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.stats import rankdata

_CANDIDATES = 12
_STEEPER = 4  # a jump, against the steps further along the same line
_CLEAR = 6  # standard errors; there are many edges and many observables


def ranked(points: np.ndarray) -> np.ndarray:
    """Each parameter's rank from 0 to 1, in which an uneven grid is even."""
    ranks = rankdata(points, "dense", axis=0) - 1
    return ranks / ranks.max(axis=0).clip(min=1)


def cells_of(points: np.ndarray, count: np.ndarray, least: int) -> np.ndarray:
    """Number the points so that neighbours share a cell of ``least`` samples or a few more."""
    places, cell = ranked(points), np.zeros(len(points), int)
    waiting, made = [np.arange(len(points))], 0
    while waiting:
        members = waiting.pop()
        along = places[members, np.ptp(places[members], axis=0).argmax()]
        levels, index = np.unique(along, return_inverse=True)
        below = np.bincount(index, count[members]).cumsum()
        cut = np.abs(below - below[-1] / 2).argmin()
        if min(below[cut], below[-1] - below[cut]) >= least:
            waiting += [members[along > levels[cut]], members[along <= levels[cut]]]
        else:
            cell[members], made = made, made + 1
    return cell


class Neighbours:
    """Two points are neighbours if the circle between them holds no other (Gabriel's graph).

    On a grid those are the four nearest, and along one parameter the two.
    """

    def __init__(self, points: np.ndarray) -> None:
        self.points = points / np.where(np.ptp(points, axis=0), np.ptp(points, axis=0), 1)
        # In steps of the grid, so that a long and narrow one keeps its rungs.
        self.places = rankdata(points, "dense", axis=0).astype(float)
        tree = KDTree(self.places)
        near = tree.query(self.places, range(1, min(_CANDIDATES, len(points)) + 1))[1]
        pairs = np.column_stack([np.repeat(near[:, 0], near.shape[1]), near.ravel()])
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        ends = self.places[pairs]
        radius = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) / 2
        inside = tree.query_ball_point(ends.mean(axis=1), radius * (1 + 1e-9), return_length=True)
        self.edges = pairs[(inside <= 2) & (radius > 0)]

    @cached_property
    def around(self) -> list[np.ndarray]:
        """Each point's neighbours."""
        both = np.vstack([self.edges, self.edges[:, ::-1]])
        return [both[both[:, 0] == point, 1] for point in range(len(self.points))]

    def border(self, inside: np.ndarray) -> np.ndarray:
        """The points, on either side, that have a neighbour on the other."""
        cut = self.edges[inside[self.edges[:, 0]] != inside[self.edges[:, 1]]]
        return np.isin(np.arange(len(inside)), cut)

    def pieces(self, kept: np.ndarray) -> np.ndarray:
        """A number for each set of points that the ``kept`` edges join."""
        links = coo_array((np.ones(kept.sum()), self.edges[kept].T), (len(self.points),) * 2)
        return connected_components(links, directed=False)[1]

    def slopes(self, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """How fast values of shape (point, column) change along some edges."""
        lengths = np.linalg.norm(np.diff(self.points[edges], axis=1), axis=2)
        return np.abs(np.diff(values[edges], axis=1))[:, 0] / lengths

    def _onwards(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Up to three edges that carry this one on in a straight line."""
        heading = self.places[end] - self.places[start]
        for _ in range(3):
            steps = self.places[self.around[end]] - self.places[end]
            cosines = steps @ heading / np.linalg.norm(steps, axis=1) / np.linalg.norm(heading)
            if cosines.max() < 0.7:
                return
            start, end = end, self.around[end][cosines.argmax()]
            yield start, end

    def jumps(self, means: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """For each edge and column, whether the mean steps far more than further along the line.

        One next edge is left out of that, since a point on the boundary halves the step.
        """
        steps = np.abs(np.diff(means[self.edges], axis=1))[:, 0]
        # A point with one sample has no error of its own, but the usual step is one.
        noise = np.hypot(np.linalg.norm(errors[self.edges], axis=1), np.median(steps, axis=0))
        found = (steps > _CLEAR * noise) & (steps > 0.15 * np.ptp(means, axis=0))
        found &= steps > 1e-6 * np.abs(means).max(axis=0)
        for index in np.flatnonzero(found.any(axis=1)):
            edge = self.edges[index]
            sides = [list(self._onwards(*ends)) for ends in (edge, edge[::-1])]
            if min(map(len, sides)) == 0:
                found[index] = False
                continue
            choices = [
                np.array([edge, *own[len(own) > 1 :], *other])
                for own, other in (sides, sides[::-1])
            ]
            found[index] &= np.any([self._leads(means, line) for line in choices], axis=0)
        return found

    def _leads(self, means: np.ndarray, line: np.ndarray) -> np.ndarray:
        """Whether the first of these edges has by far the largest step and the largest slope."""
        both = np.array([np.abs(np.diff(means[line], axis=1))[:, 0], self.slopes(means, line)])
        return (both[:, 0] > _STEEPER * both[:, 1:].max(axis=1)).all(axis=0)
