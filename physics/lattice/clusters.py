"""Small groups of sites, and the patterns that colour a lattice."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations, product

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, shortest_path

from phaselens.physics.lattice.geometry import Cluster, Lattice, Point

MAX_CLUSTERS = 60_000


def at_origin(points: Iterable[Point]) -> Cluster:
    """The one translated copy whose lowest cell along each direction is 0, in the same order."""
    given = list(points)
    low = [*map(min, list(zip(*given, strict=True))[:-1]), 0]
    return tuple(tuple(a - b for a, b in zip(point, low, strict=True)) for point in given)


def window(lattice: Lattice, reach: int) -> list[Point]:
    """The sites of a block that is ``reach`` cells wide."""
    return list(product(*(range(min(reach, n)) for n in lattice.extent), range(len(lattice.cell))))


def clusters(lattice: Lattice, size: int, reach: int) -> np.ndarray:
    """Every set of ``size`` points in a window, once for each shape."""
    points = window(lattice, reach)
    if (count := math.comb(len(points), size)) > MAX_CLUSTERS:
        raise ValueError(
            f"Products of {size} sites within {reach} cells make {count:,} terms on this lattice,"
            f" past the limit of {MAX_CLUSTERS:,}. Lower the order or the reach."
        )
    chosen = np.array(list(combinations(range(len(points)), size)), int).reshape(-1, size)
    found = np.array(points)[chosen]
    return found[~found[..., :-1].min(axis=1).any(axis=1)]


def widths(lattice: Lattice, points: np.ndarray) -> np.ndarray:
    """The mean distance within each cluster, in units of the nearest neighbours' distance."""
    positions = lattice.position_of(points)
    nearest = np.linalg.norm(np.diff(lattice.position_of(lattice.shells[0][0]), axis=0))
    lengths = np.linalg.norm(positions[:, :, None] - positions[:, None], axis=-1)
    return lengths.sum(axis=(1, 2)) / max(points.shape[1] * (points.shape[1] - 1), 1) / nearest


def faces(lattice: Lattice) -> list[Cluster]:
    """The shortest closed loops of bonds, each with its sites in order round the loop."""
    if lattice.dimensions == 1 or not lattice.is_crystal:
        return []
    steps = [pair for bond in lattice.shells[0] for pair in (bond, bond[::-1])]

    def neighbours(point: Point) -> list[Point]:
        return [
            (*(p + b - a for p, a, b in zip(point[:-1], start, end, strict=False)), end[-1])
            for start, end in steps
            if start[-1] == point[-1]
        ]

    paths: list[Cluster] = [
        ((0,) * lattice.dimensions + (first,),) for first in range(len(lattice.cell))
    ]
    for _ in range(5):
        paths = [(*path, new) for path in paths for new in neighbours(path[-1]) if new not in path]
        loops = {
            frozenset(at_origin(path)): at_origin(path)
            for path in paths
            if len(path) > 2 and path[0] in neighbours(path[-1])
        }
        if found := [loop for loop in loops.values() if len(lattice.placements([loop]))]:
            return found
    return []


def two_colouring(lattice: Lattice) -> np.ndarray | None:
    """±1 for each site, opposite on neighbours; None if the lattice is frustrated.

    A periodic seam may break the pattern, as it does for an odd length.
    """
    opened = replace(lattice, periodic=False)
    # Unequal spacings leave the nearest neighbours in separate rows, which the next shell joins.
    for last in range(1, min(len(opened.shells), 3) + 1):
        first, second = np.vstack([opened.bonds(n + 1) for n in range(last)]).T
        graph = coo_array((np.ones(len(first)), (first, second)), (lattice.sites,) * 2).tocsr()
        parts = connected_components(graph, directed=False)[1]
        main = parts == np.bincount(parts).argmax()
        if main.mean() > 0.9:
            start = np.flatnonzero(main)[lattice.place[main].argmin()]
            depth = shortest_path(graph, directed=False, unweighted=True, indices=start)
            signs = np.where(main, 1 - 2 * (np.where(main, depth, 0) % 2), 0)
            return signs if np.all(signs[first] * signs[second] <= 0) else None
    return None


def three_colourings(lattice: Lattice) -> list[np.ndarray]:
    """The periodic ways to give neighbours different colours out of 0, 1 and 2."""
    if lattice.dimensions != 2 or not lattice.is_crystal or len(lattice.cell) > 4:
        return []
    first, second = replace(lattice, periodic=False).bonds().T
    found = []
    for wave in ((0, 0), (1, 2), (1, 1)):
        for offsets in product(range(3), repeat=len(lattice.cell) - 1):
            colours = (
                lattice.points[:, :2] @ wave + np.take((0, *offsets), lattice.points[:, 2])
            ) % 3
            if np.all(colours[first] != colours[second]):
                found.append(colours)
                break
    return found
