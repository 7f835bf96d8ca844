"""Find the grid that a set of positions lies on."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from phaselens.physics.lattice.named import NAMED

MAX_IRREGULAR = 5000
_JITTER = 0.15  # of the spacing
_EMPTIEST = 12  # grid points for each site
Embedding = tuple[np.ndarray, np.ndarray, tuple[int, ...], tuple[int, ...]]


def embed(positions: ArrayLike) -> Embedding:
    """Primitive vectors, a cell, an extent and each site's place in the grid.

    The honeycomb and kagome lattices come out as a triangular grid with gaps. Positions that fit
    no grid become one large cell. Nothing depends on the order of the sites but the places.
    """
    given = np.asarray(positions, dtype=float)
    given = given[:, None] if given.ndim == 1 else given
    if given.ndim != 2 or given.shape[1] > 3 or len(given) < 2 or not np.isfinite(given).all():
        raise ValueError(
            "Positions must be finite, with a row for each of at least two sites and one to three"
            f" columns, not the shape {given.shape}."
        )
    order = np.lexsort(given.T)
    points = given[order] - given[order].mean(axis=0)
    lengths, neighbours = KDTree(points).query(points, range(2, min(len(points), 31) + 1))
    if not lengths[:, 0].all():
        raise ValueError(f"Site {order[lengths[:, 0].argmin()]} shares its position with another.")
    spacing = np.median(lengths[:, 0])
    points /= spacing
    basis = _shortest_basis((points[neighbours] - points[:, None]).reshape(-1, points.shape[1]))
    steps = np.round((points - points[0]) @ np.linalg.pinv(basis)).astype(int)
    steps -= steps.min(axis=0)
    design = np.column_stack([steps, np.ones(len(steps))])
    fitted = np.linalg.lstsq(design, points)[0]
    extent = tuple((steps.max(axis=0) + 1).tolist())
    places = np.empty(len(points), int)
    if (
        np.abs(design @ fitted - points).max() < _JITTER
        and math.prod(extent) <= _EMPTIEST * len(points)
        and len(np.unique(steps, axis=0)) == len(points)
    ):
        places[order] = np.ravel_multi_index(steps.T[::-1], extent[::-1])
        return _ideal(fitted[:-1]), np.zeros((1, len(extent))), extent, tuple(places)
    if len(points) > MAX_IRREGULAR:
        raise ValueError(f"These positions fit no grid; the limit is then {MAX_IRREGULAR:,} sites.")
    places[order] = np.arange(len(points))
    return np.eye(points.shape[1]), points, (1,) * points.shape[1], tuple(places)


def _shortest_basis(steps: np.ndarray) -> np.ndarray:
    """The shortest independent steps, ordered and signed to run along x, y and z if they can."""
    basis = np.zeros((0, steps.shape[1]))
    lengths = np.linalg.norm(steps, axis=1)
    for axis in range(steps.shape[1]):
        across = np.linalg.norm(steps - steps @ np.linalg.pinv(basis) @ basis, axis=1)
        free = across > 0.45 * lengths
        if not free.any():
            break
        short = free & (lengths < (1 + _JITTER) * lengths[free].min())
        first = steps[short][(steps[short, axis] + 0.01 * steps[short, 0]).argmax()]
        alike = np.linalg.norm(steps - first, axis=1) < 3 * _JITTER
        basis = np.vstack([basis, steps[alike].mean(axis=0)])
    leading = np.abs(basis).argmax(axis=1)
    basis = (basis * np.sign(basis[np.arange(len(basis)), leading])[:, None])[leading.argsort()]
    if len(basis) == 2 and basis[0] @ basis[1] < -0.3 * basis[0] @ basis[0]:
        basis[1] += basis[0]
    return basis


def _ideal(basis: np.ndarray) -> np.ndarray:
    """The basis with a1 along x and the shortest vector of length 1, without small errors."""
    vectors = np.linalg.cholesky(basis @ basis.T) / np.linalg.norm(basis, axis=1).min()
    for crystal in NAMED.values():
        ideal = np.array(crystal.vectors)
        if ideal.shape == vectors.shape and np.abs(ideal - vectors).max() < 0.04:
            return ideal
    return vectors.round(3)
