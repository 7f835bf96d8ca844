"""Sites, bonds and symmetries."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from phaselens.physics.checks import whole_number
from phaselens.physics.lattice.embedding import embed
from phaselens.physics.lattice.named import NAMED

Point = tuple[int, ...]  # a site of the infinite crystal: steps along a1, a2, ..., then sublattice
Cluster = tuple[Point, ...]
MAX_SHELL = 6


class Operation(NamedTuple):
    """A rotation or a reflection: cell n, sublattice a goes to ``n @ matrix + images[a]``."""

    matrix: np.ndarray
    images: np.ndarray

    def __call__(self, points: ArrayLike) -> np.ndarray:
        given = np.asarray(points)
        moved = self.images[given[..., -1]].copy()
        moved[..., :-1] += given[..., :-1] @ self.matrix
        return moved


@dataclass(frozen=True, repr=False)
class Lattice:
    """Where the sites are. Most come from :meth:`named` or :meth:`from_positions`.

    A sample has the axes (z, y, x, sublattice), without those that the lattice lacks.

    Parameters
    ----------
    vectors
        The primitive vectors a1, a2, ...
    cell
        The position of each site in one unit cell.
    extent, periodic
        The number of cells along a1, a2, ..., and whether each direction closes on itself.
    places
        For sites in an order of their own: each one's flat index in the grid of cells.

    Examples
    --------
    >>> honeycomb = Lattice.named("honeycomb", 4)
    >>> honeycomb.shape, len(honeycomb.bonds()), len(honeycomb.symmetries)
    ((4, 4, 2), 48, 12)
    """

    vectors: Any
    cell: Any
    extent: Any
    periodic: Any = True
    name: str = "custom"
    places: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        vectors, cell = (np.atleast_2d(np.asarray(a, float)) for a in (self.vectors, self.cell))
        count = len(vectors)
        if count > 3 or vectors.shape[1] != count or not abs(np.linalg.det(vectors)) > 0:
            raise ValueError("A lattice needs 1 to 3 independent vectors of as many components.")
        if cell.shape[1] != count or not np.isfinite(cell).all():
            raise ValueError(f"Each position in the cell needs {count} finite components.")
        for name in ("extent", "periodic"):
            if np.shape(getattr(self, name)) not in ((), (count,)):
                raise ValueError(
                    f"{name} needs one value, or {count} for the {self.name} lattice, not"
                    f" {getattr(self, name)!r}."
                )
        tidy = {
            "vectors": tuple(map(tuple, vectors.tolist())),
            "cell": tuple(map(tuple, cell.tolist())),
            "extent": tuple(
                whole_number("extent", n, 1) for n in np.broadcast_to(self.extent, count).tolist()
            ),
            "periodic": tuple(map(bool, np.broadcast_to(self.periodic, count))),
            "places": None if self.places is None else tuple(map(int, self.places)),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)

    @classmethod
    def named(
        cls, name: str, extent: int | Sequence[int], periodic: bool | Sequence[bool] = True
    ) -> "Lattice":
        """A chain, or the square, cubic, triangular, honeycomb or kagome lattice."""
        if name not in NAMED:
            raise ValueError(f"The lattice must be one of {', '.join(NAMED)}, not {name!r}.")
        return cls(*NAMED[name], extent, periodic, name)

    @classmethod
    def from_positions(cls, positions: ArrayLike) -> "Lattice":
        """Sites at these positions, in any order and any unit, with an open boundary.

        Positions that lie on a grid, with or without gaps, are moved onto it, turned so that it
        runs along x, and measured in units of its spacing.
        """
        vectors, cell, extent, places = embed(positions)
        return cls(vectors, cell, extent, False, "positions", places)

    @classmethod
    def from_json(cls, text: str) -> "Lattice":
        """The lattice that :meth:`to_json` wrote."""
        return cls(**json.loads(text))

    def to_json(self) -> str:
        """The lattice as text, to store with a dataset or a model."""
        return json.dumps(asdict(self))

    @property
    def dimensions(self) -> int:
        return len(self.vectors)

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape (..., y, x, sublattice) of all the cells, gaps included."""
        return (*self.extent[::-1], len(self.cell))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one sample."""
        if self.places is not None:
            return (len(self.places),)
        return self.grid if len(self.cell) > 1 else self.grid[:-1]

    @property
    def sites(self) -> int:
        return math.prod(self.shape)

    @property
    def length(self) -> int:
        """The linear size L, for finite-size scaling: the longest side, in cells."""
        if self.places is None:
            return max(self.extent)
        return round(self.sites ** (1 / self.dimensions))

    @property
    def is_crystal(self) -> bool:
        """False for positions that fit no grid, which have bonds but no translations."""
        return self.places is None or len(self.cell) == 1

    @property
    def boundary(self) -> str:
        """ "periodic", "open", or one of them for each of a1, a2, ..."""
        words = ["periodic" if closed else "open" for closed in self.periodic]
        return ", ".join(words) if len(set(words)) > 1 else words[0]

    @cached_property
    def place(self) -> np.ndarray:
        """Each site's flat index in the grid."""
        return np.arange(self.sites) if self.places is None else np.array(self.places)

    @cached_property
    def points(self) -> np.ndarray:
        """Each site's cell along a1, a2, ..., and its sublattice."""
        *cells, sublattice = np.unravel_index(self.place, self.grid)
        return np.column_stack([*cells[::-1], sublattice])

    @cached_property
    def positions(self) -> np.ndarray:
        """Each site's position."""
        return self.position_of(self.points)

    def position_of(self, points: ArrayLike) -> np.ndarray:
        """The positions of points of the infinite crystal."""
        given = np.asarray(points)
        return given[..., :-1] @ np.array(self.vectors) + np.array(self.cell)[given[..., -1]]

    @cached_property
    def _site_of_place(self) -> np.ndarray:
        sites = np.full(math.prod(self.grid), -1)
        sites[self.place] = np.arange(self.sites)
        return sites

    def site_at(self, points: np.ndarray) -> np.ndarray:
        """The site at each point, or -1 in a gap or past an open edge."""
        cells = points[..., :-1]
        inside = np.all((cells >= 0) & (cells < self.extent) | self.periodic, axis=-1)
        axes = (*np.moveaxis(cells, -1, 0)[::-1], points[..., -1])
        return np.where(
            inside, self._site_of_place[np.ravel_multi_index(axes, self.grid, "wrap")], -1
        )

    def copies(self, cluster: Cluster) -> np.ndarray:
        """The sites of a cluster moved to every cell, of shape (cell, point); -1 where absent."""
        cells = np.indices(self.grid[:-1]).reshape(self.dimensions, -1)[::-1].T
        points = np.array(cluster)
        points[:, :-1] -= np.where(self.periodic, 0, points[:, :-1].min(axis=0))
        return self.site_at(np.pad(cells, ((0, 0), (0, 1)))[:, None] + points)

    def placements(self, clusters: Sequence[Cluster]) -> np.ndarray:
        """The sites of every translated copy of these clusters that fits on the lattice."""
        sites = np.vstack([self.copies(cluster) for cluster in clusters])
        ordered = np.sort(sites, axis=1)
        return sites[(ordered[:, 0] >= 0) & np.all(np.diff(ordered, axis=1) > 0, axis=1)]

    @cached_property
    def shells(self) -> list[list[Cluster]]:
        """The kinds of bond between nearest neighbours, second neighbours, and so on."""
        ranges = [range(-min(n - 1, 4), min(n - 1, 4) + 1) for n in self.extent]
        near = np.array(list(product(*ranges, range(len(self.cell)))))
        tree, origin = KDTree(self.position_of(near)), (0,) * self.dimensions
        lengths, found = tree.query(self.cell, range(2, min(len(near), 130) + 1) or [1])
        pairs = sorted(
            (length, ((*origin, first), end))
            for first in range(len(self.cell))
            for length, end in zip(
                lengths[first], map(tuple, near[found[first]].tolist()), strict=True
            )
            if end > (*origin, first)
        )
        shells: list[list[Cluster]] = []
        radius, slack = 0.0, 1 + (1e-6 if self.is_crystal else 0.2)
        for length, pair in pairs:
            if length > radius * slack and len(shells) == MAX_SHELL:
                break
            if self.is_crystal and not len(self.placements([pair])):
                continue
            if length > radius * slack:
                shells, radius = [*shells, []], length
            shells[-1].append(pair)
        return [sorted(shell, key=lambda pair: pair[1][::-1]) for shell in shells]

    def bonds(self, shell: int = 1) -> np.ndarray:
        """The two sites of each bond between nearest neighbours, or those of a further shell."""
        if whole_number("shell", shell, 1) > len(self.shells):
            raise ValueError(f"This lattice has bonds up to shell {len(self.shells)}, not {shell}.")
        return self.placements(self.shells[shell - 1])

    @cached_property
    def point_group(self) -> list[Operation]:
        """The rotations and reflections of the infinite crystal, the identity first."""
        vectors, count = np.array(self.vectors), self.dimensions
        metric, cell = vectors @ vectors.T, np.array(self.cell) @ np.linalg.inv(vectors)
        matrices = np.array(list(product((-1, 0, 1), repeat=count**2))).reshape(-1, count, count)
        errors = np.abs(matrices @ metric @ matrices.swapaxes(1, 2) - metric).max(axis=(1, 2))
        kept = sorted(
            matrices[errors < 1e-6 * metric.max()], key=lambda m: np.abs(m - np.eye(count)).sum()
        )
        if not self.is_crystal:
            return [Operation(kept[0], np.pad(np.arange(len(cell))[:, None], ((0, 0), (count, 0))))]
        group = []
        for matrix in kept:
            # About the origin if possible: on links, another centre turns plaquettes into stars.
            for shift in (0, *(cell - cell[0] @ matrix)):
                offsets = (cell @ matrix + shift)[:, None] - cell
                fits = np.abs(offsets - offsets.round()).max(axis=-1) < 1e-4
                if fits.any(axis=1).all():
                    steps = offsets[np.arange(len(cell)), fits.argmax(axis=1)].round().astype(int)
                    group.append(Operation(matrix, np.column_stack([steps, fits.argmax(axis=1)])))
                    break
        return group

    @cached_property
    def symmetries(self) -> list[np.ndarray]:
        """The rotations and reflections that this finite lattice keeps, as orders of the sites."""
        orders, periods = [], np.diag(self.extent)[list(self.periodic)]
        for operation in self.point_group:
            turned = periods @ operation.matrix
            if np.any(np.where(self.periodic, turned % self.extent, turned)):
                continue
            points = operation(self.points)
            points[:, :-1] -= np.where(self.periodic, 0, points[:, :-1].min(axis=0))
            sites = self.site_at(points)
            if np.array_equal(np.sort(sites), np.arange(self.sites)):
                orders.append(sites)
        return orders

    def translation(self, steps: ArrayLike) -> np.ndarray:
        """The order of the sites after whole steps along a1, a2, ...; open directions stay."""
        return self.site_at(self.points + np.append(np.where(self.periodic, steps, 0), 0))

    def on_grid(self, field: np.ndarray) -> np.ndarray:
        """Values of shape (sample, site, component) as (sample, *grid, component); gaps are 0."""
        if self.places is not None:
            full = np.zeros((len(field), math.prod(self.grid), field.shape[-1]), field.dtype)
            full[:, self.place] = field
            field = full
        return field.reshape(len(field), *self.grid, field.shape[-1])

    def fourier(self, field: np.ndarray, extent: Sequence[int] | None = None) -> np.ndarray:
        """The real FFT over the cells, for each sublattice. A larger ``extent`` pads with zeros."""
        axes = range(1, self.dimensions + 1)
        return scipy.fft.rfftn(self.on_grid(field), tuple(extent or self.extent)[::-1], axes)

    def describe(self) -> str:
        """The lattice in words."""
        if self.places is not None:
            return f"{self.sites:,} sites at given positions, with an open boundary"
        size = " x ".join(map(str, self.extent[::-1]))
        body = f"a chain of {size} sites" if self.name == "chain" else f"{size} {self.name} lattice"
        return f"{body if self.name == 'chain' else 'the ' + body} ({self.boundary})"

    def __repr__(self) -> str:
        return f"<Lattice: {self.describe()}>"
