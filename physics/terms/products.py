"""Products of a few nearby sites, averaged over the lattice."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.sparse import eye_array, vstack

from phaselens.physics.compiled import compiled
from phaselens.physics.lattice import Lattice
from phaselens.physics.lattice.clusters import clusters, widths
from phaselens.physics.lattice.momenta import star_means
from phaselens.physics.terms.dictionary import ORIENTED, UNNAMED, Term, TermSet
from phaselens.physics.terms.two_point import latex_of, point_name

# How a cluster's sites are multiplied: ((0, 1), (2, 3)) is (s0·s1)(s2·s3), and ((0, 1, 2),) is
# s0 s1 s2, summed over the components. All the brackets of one grouping are equally long.
Grouping = tuple[tuple[int, ...], ...]
MAX_ORDER = 6
_CELLS = 256  # at a time, so that the planes stay in the cache
_FEW = 1500


@compiled(fastmath=True)
def _sums(field: np.ndarray, table: np.ndarray, pairs: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Each term is the product of three planes, and each plane that of two points in a window.

    ``table[point, cell]`` is a site, or -1 for none. Point 0 is a constant 1, as is plane 0.
    """
    components, cells = field.shape[2], table.shape[1]
    totals = np.zeros((len(field), len(terms)), np.float32)
    values = np.ones((len(table), components, _CELLS), np.float32)
    planes = np.ones((len(pairs), _CELLS), np.float32)
    for sample in range(len(field)):
        for start in range(0, cells, _CELLS):
            count = min(_CELLS, cells - start)
            for point in range(1, len(table)):
                sites = table[point, start : start + count]
                for component in range(components):
                    source, target = field[sample, :, component], values[point, component]
                    for k in range(count):
                        target[k] = source[np.uint32(sites[k])] if sites[k] >= 0 else 0.0
            for index in range(1, len(pairs)):
                plane = planes[index]
                plane[:] = 0
                for component in range(components):
                    a, b = values[pairs[index, 0], component], values[pairs[index, 1], component]
                    for k in range(count):
                        plane[k] += a[k] * b[k]
            for index in range(len(terms)):
                first, second, third = terms[index, 0], terms[index, 1], terms[index, 2]
                total = np.float32(0)
                if third:
                    for k in range(count):
                        total += planes[first, k] * planes[second, k] * planes[third, k]
                else:
                    for k in range(count):
                        total += planes[first, k] * planes[second, k]
                totals[sample, index] += total
    return totals


def _at_origin(points: np.ndarray) -> np.ndarray:
    moved = points.copy()
    moved[..., :-1] -= points[..., :-1].min(axis=(-3, -2), keepdims=True)
    return moved


def _keys(points: np.ndarray) -> np.ndarray:
    """A hash of (..., bracket, site, point) that ignores position and the order of both."""

    def scrambled(numbers: np.ndarray) -> np.ndarray:
        for _ in range(2):
            numbers = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            numbers ^= numbers >> np.uint64(31)
        return numbers

    codes = (_at_origin(points) @ 1024 ** np.arange(points.shape[-1])).astype(np.uint64)
    return scrambled(scrambled(codes).sum(axis=-1)).sum(axis=-1)


def default_reach(lattice: Lattice, components: int) -> int:
    """The widest window, in cells, whose products stay cheap: 3 x 3 on most planar lattices."""
    most = 18 if components == 1 else 12
    fitting = [n for n in (2, 3) if n**lattice.dimensions * len(lattice.cell) <= most]
    return 8 if lattice.dimensions == 1 else max(fitting, default=1)


@lru_cache(maxsize=16)
def products(
    lattice: Lattice, groupings: tuple[Grouping, ...], reach: int, bracket: str, letter: str = "s"
) -> list[TermSet]:
    """The products within ``reach`` cells: averaged over the point group, and then each alone.

    ``bracket`` is "" for plain numbers, "·" for vectors and "δ" for colours. The last two multiply
    each site of a bracket with the next, which for colours says whether all are equal.
    """
    size = 1 + max(max(group) for group in groupings[0])
    shapes = clusters(lattice, size, reach)
    if not len(shapes):
        return []
    points = np.concatenate([shapes[:, np.array(grouping)] for grouping in groupings])
    images = _at_origin(np.array([operation(points) for operation in lattice.point_group]))
    keys = _keys(images)
    # On a slanted lattice, a turned cluster may stick out of the window.
    widened = len(np.unique(keys)) <= _FEW
    kept = np.sort(np.unique(keys if widened else keys[0], return_index=True)[1])
    whole = np.all(widened | np.isin(keys, keys[0]), axis=0)[kept % len(points)]
    orbit, points = (
        keys.min(axis=0)[kept % len(points)],
        images.reshape(-1, *points.shape[1:])[kept],
    )

    slots, index = np.unique(points.reshape(-1, points.shape[-1]), axis=0, return_inverse=True)
    index = 1 + index.reshape(points.shape[:-1])
    if bracket:
        index = np.stack([index[..., list(pair)] for pair in pairwise(range(points.shape[2]))], 1)
    ends = np.pad(index.reshape(len(index), -1), ((0, 0), (0, MAX_ORDER - index[0].size)))
    sites = lattice.copies(tuple(map(tuple, slots)))
    table = np.ascontiguousarray(np.pad(sites, ((0, 0), (1, 0))).T, np.int32)

    def sums(field: np.ndarray, members: np.ndarray) -> np.ndarray:
        codes = np.append(0, ends[members].reshape(-1, 2) @ (len(table), 1))
        planes, terms = np.unique(codes, return_inverse=True)
        pairs = np.column_stack(np.divmod(planes, len(table)))
        return _sums(field, table, pairs, terms[1:].reshape(-1, 3))

    counts = sums(np.ones((1, lattice.sites, 1), np.float32), np.arange(len(ends)))[0]
    ends, points, whole, orbit, counts = (
        a[counts > 0] for a in (ends, points, whole, orbit, counts)
    )
    if not len(ends):
        return []
    _, leaders, star = np.unique(orbit, return_index=True, return_inverse=True)
    alone = np.flatnonzero((np.bincount(star)[star] > 1) | ~whole)
    members = eye_array(len(star), dtype=np.float32, format="csr")[alone]
    matrix = vstack([star_means(star, counts)[whole[leaders]], members], format="csr")
    shown = np.append(leaders[whole[leaders]], alone)
    symmetric = len(shown) - len(alone)

    def measure(field: np.ndarray, columns: np.ndarray) -> np.ndarray:
        rows = matrix[columns]
        used = np.unique(rows.indices)
        return (rows[:, used] @ (sums(field, used) / counts[used]).T).T

    def term(column: int) -> Term:
        return _describe(lattice, points[shown[column]], column >= symmetric, bracket, letter)

    degree = points.shape[1] * points.shape[2]
    costs = np.where(np.arange(len(shown)) < symmetric, UNNAMED, ORIENTED) + 0.1 * degree
    costs += 0.2 * widths(lattice, points[shown].reshape(len(shown), degree, -1))
    return [TermSet(costs, measure, term, max(degree, 3))]


def _describe(
    lattice: Lattice, points: np.ndarray, oriented: bool, bracket: str, letter: str
) -> Term:
    groups = sorted(sorted(map(tuple, group), key=lambda p: p[::-1]) for group in points.tolist())
    names = [[point_name(point, lattice) for point in group] for group in groups]
    prefix = letter.strip("s") if len(lattice.cell) > 1 else letter
    spins = [[prefix + name for name in group] for group in names]
    if bracket == "δ":
        body = " ".join(f"δ[{', '.join(group)}]" for group in spins)
    else:
        body = " ".join(f"[{'·'.join(group)}]" if bracket else " ".join(group) for group in spins)
    cluster = tuple(dict.fromkeys(point for group in groups for point in group))
    prime = "′" * oriented
    return Term(
        f"{'oriented_' * oriented}product {body}",
        f"the product ⟨{body}⟩{prime}",
        f"⟨{body}⟩{prime}",
        rf"\langle {latex_of(body)} \rangle{latex_of(prime)}".replace("δ", r"\delta ").replace(
            "·", r"\cdot "
        ),
        "⟨…⟩′ is the mean over the lattice, in that orientation alone"
        if oriented
        else "⟨…⟩ is the mean over the lattice and over its rotations and mirror images",
        cluster=cluster,
    )
