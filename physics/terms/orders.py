"""Observables with names, built from a lattice. They measure a field (sample, site, component)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from phaselens.physics.compiled import compiled
from phaselens.physics.lattice import Cluster, Lattice
from phaselens.physics.lattice.clusters import faces, three_colourings, two_colouring
from phaselens.physics.terms.dictionary import FAMILIAR, NAMED, Term, TermSet, single


class Wording(NamedTuple):
    """What the mean over the sites is called, as an identifier and as a symbol."""

    noun: str
    letter: str


MAGNETIZATION = Wording("magnetization", "m")


@compiled(fastmath=True)
def mean_product(field: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """The mean over the rows of ``sites`` of their product, summed over the components."""
    totals = np.zeros(len(field))
    for sample in range(len(field)):
        for component in range(field.shape[2]):
            values, total = field[sample, :, component], 0.0
            for row in range(len(sites)):
                each = values[sites[row, 0]]
                for k in range(1, sites.shape[1]):
                    each *= values[sites[row, k]]
                total += each
            totals[sample] += total
    return totals / len(sites)


@compiled()
def _largest_cluster(colours: np.ndarray, bonds: np.ndarray) -> np.ndarray:
    largest = np.ones(len(colours))
    for sample in range(len(colours)):
        parent = np.full(colours.shape[1], -1)  # a root holds minus its cluster's size
        for bond in range(len(bonds)):
            a, b = bonds[bond, 0], bonds[bond, 1]
            if colours[sample, a] != colours[sample, b]:
                continue
            while parent[a] >= 0:
                a = parent[a]
            while parent[b] >= 0:
                b = parent[b]
            if a != b:
                a, b = (a, b) if parent[a] <= parent[b] else (b, a)
                parent[a] += parent[b]
                parent[b] = a
        largest[sample] = -parent.min()
    return largest / colours.shape[1]


def bond_matrix(lattice: Lattice, pairs: Sequence[Cluster], field: np.ndarray) -> np.ndarray:
    """M s, where s·M·s is the mean of s_i·s_j over the placements of these pairs."""
    bonds = lattice.placements(pairs)
    half = coo_array((np.full(len(bonds), 0.5 / len(bonds)), bonds.T), (lattice.sites,) * 2)
    flat = np.moveaxis(field, 1, 0).reshape(lattice.sites, -1)
    return np.moveaxis(((half + half.T) @ flat).reshape(lattice.sites, len(field), -1), 0, 1)


def pattern_matrix(patterns: np.ndarray, field: np.ndarray) -> np.ndarray:
    """M s, where s·M·s is the sum over the patterns of |Σ pattern_i s_i / N|²."""
    return patterns.T @ (patterns @ field) / patterns.shape[1] ** 2


def cluster_mean(
    term: Term, lattice: Lattice, shapes: Sequence[Cluster], cost: float = NAMED
) -> list[TermSet]:
    """The mean product of the sites in these clusters, if they fit on the lattice."""
    if not shapes or not len(sites := lattice.placements(shapes)):
        return []
    times = partial(bond_matrix, lattice, shapes) if sites.shape[1] == 2 else None
    term = replace(term, cluster=shapes[0], times=times)
    return [
        single(term, partial(mean_product, sites=sites.astype(np.uint32)), cost, sites.shape[1])
    ]


def squared_order(term: Term, patterns: np.ndarray, cost: float = NAMED) -> list[TermSet]:
    """Σ |Σ pattern_i s_i / N|² over the patterns, and its square root as a second form."""
    weights = np.atleast_2d(patterns).astype(np.float32)

    def square(field: np.ndarray) -> np.ndarray:
        sums = np.tensordot(field, weights, (1, 1)).astype(float)
        return (sums**2).sum(axis=(1, 2)) / weights.shape[1] ** 2

    term = replace(term, pattern=weights[0])
    symbol = f"|{term.symbol.removesuffix('²')}|"
    root = replace(
        term,
        name=f"{term.name}:{symbol}",
        words=term.words.replace("the squared", "the size of the"),
        symbol=symbol,
        latex=f"|{term.latex.removesuffix('^2')}|",
    )
    squared = replace(term, is_order=True, times=partial(pattern_matrix, weights))
    return [
        single(squared, square, cost, 2),
        single(root, lambda s: np.sqrt(square(s)), NAMED + 0.1),
    ]


def signed_order(term: Term, pattern: np.ndarray, components: int, cost: float) -> list[TermSet]:
    """Σ pattern_i s_i / N, for each component."""

    def one(component: int) -> TermSet:
        own = replace(term, pattern=pattern)
        if components > 1:
            own = replace(
                own,
                name=f"{term.name}:component {component}",
                words=f"component {component} of {term.words}",
                symbol=f"{term.symbol}[{component}]",
                latex=f"{term.latex}^{{({component})}}",
            )
        return single(own, lambda s: s[..., component] @ pattern / len(pattern), cost, 1)

    return [one(component) for component in range(components)]


def uniform_order(lattice: Lattice, components: int) -> list[TermSet]:
    """The magnetization and its square."""
    ones, meaning = np.ones(lattice.sites), "m = Σ s_i / N"
    square = Term("magnetization_squared", "the squared magnetization", "m²", "m^2", meaning)
    signed = Term("magnetization", "the magnetization", "m", "m", meaning)
    return [
        *squared_order(square, ones, FAMILIAR),
        *signed_order(signed, ones, components, FAMILIAR + 0.01),
    ]


def sublattice_orders(
    lattice: Lattice, components: int, wording: Wording = MAGNETIZATION
) -> list[TermSet]:
    """Staggered, three-sublattice and stripe order, where the lattice has room for them."""
    sets, (noun, m) = [], wording
    if (signs := two_colouring(lattice)) is not None:
        meaning = f"{m}_s = Σ ± s_i / N, with opposite signs on neighbouring sites"
        name, words = f"staggered_{noun}", f"staggered {noun}"
        square = Term(f"{name}_squared", f"the squared {words}", f"{m}_s²", f"{m}_s^2", meaning)
        signed = Term(name, f"the {words}", f"{m}_s", f"{m}_s", meaning)
        sets += squared_order(square, signs, FAMILIAR)
        sets += signed_order(signed, signs, components, FAMILIAR + 0.01)
    for index, colours in enumerate(three_colourings(lattice) if signs is None else []):
        prime, cell = ("′", " with the larger cell") if index else ("", "")
        term = Term(
            f"three_sublattice_order{'_enlarged' * index}",
            f"the squared three-sublattice order{cell}",
            f"ψ{prime}²",
            r"\tilde\psi^2" if index else r"\psi^2",
            f"ψ{prime} = |Σ s_i exp(2πi a_i / 3)| / N, where site i is on sublattice a_i = 0, 1"
            f" or 2",
        )
        angles = 2 * np.pi * colours / 3
        sets += squared_order(term, np.array([np.cos(angles), np.sin(angles)]))
    if lattice.dimensions == 2 and len(lattice.cell) == 1 and min(lattice.extent) > 2:
        waves = [(1, 0), (0, 1), *([(1, 1)] if signs is None else [])]
        term = Term(
            "stripe_order",
            "the squared stripe order",
            f"{m}_stripe²",
            rf"{m}_\mathrm{{stripe}}^2",
            f"{m}_stripe² = Σ (Σ ± s_i / N)² over the directions, with opposite signs on"
            f" alternate rows",
        )
        sets += squared_order(term, (-1.0) ** (np.array(waves) @ lattice.points[:, :2].T))
    return sets


def neighbour_correlations(lattice: Lattice) -> list[TermSet]:
    """The mean of s_i·s_j over the first and the second shell, and its anisotropy."""
    sets = []
    for shell, (prefix, which, symbol) in zip(
        lattice.shells, (("", "nearest", "C₁"), ("second_", "second", "C₂")), strict=False
    ):
        term = Term(
            f"{prefix}neighbour_correlation",
            f"the {prefix.replace('_', '-')}neighbour correlation",
            symbol,
            f"C_{1 + bool(prefix)}",
            f"{symbol} is the mean of s_i·s_j over {which} neighbours",
        )
        sets += cluster_mean(term, lattice, shell, FAMILIAR)
    return sets + _bond_nematic(lattice)


def _bond_nematic(lattice: Lattice) -> list[TermSet]:
    shell = lattice.shells[0]
    steps = np.diff(lattice.position_of(shell), axis=1)[:, 0]
    parallel = np.abs(steps @ steps.T) > 0.999 * (steps**2).sum(axis=1)
    directions = np.unique(parallel, axis=0)
    if not lattice.is_crystal or len(directions) < 2:
        return []
    bonds = [lattice.placements([shell[k] for k in np.flatnonzero(row)]) for row in directions]
    term = Term(
        "bond_nematic_order",
        "the squared nematic order of the bonds",
        "N²",
        "N^2",
        "N² is the variance of the neighbour correlation between the bonds' directions",
        is_order=True,
    )
    measure = lambda field: np.var([mean_product(field, each) for each in bonds], axis=0)  # noqa: E731
    return [replace(single(term, measure, degree=4), is_order=False)]


def plaquettes(lattice: Lattice) -> list[TermSet]:
    """The mean product of the sites round the smallest faces."""
    meaning = "P is the mean product of the sites round a smallest face"
    return cluster_mean(
        Term("plaquette", "the plaquette", "P", "P", meaning), lattice, faces(lattice)
    )


def largest_cluster(lattice: Lattice) -> list[TermSet]:
    """The share of the sites in the largest connected set of equal values."""
    bonds = lattice.bonds().astype(np.uint32)
    term = Term(
        "largest_cluster",
        "the largest cluster",
        "P_max",
        r"P_\mathrm{max}",
        "P_max is the share of the sites in the largest connected set of equal values",
    )

    def measure(field: np.ndarray) -> np.ndarray:
        colours = (
            field[..., 0] if field.shape[-1] == 1 else field.argmax(axis=-1).astype(np.float32)
        )
        return _largest_cluster(np.ascontiguousarray(colours), bonds)

    return [single(term, measure, NAMED + 0.2)]


def single_sites(lattice: Lattice, components: int) -> TermSet:
    """The value at each site."""

    def term(index: int) -> Term:
        site, component = divmod(index, components)
        place = np.unravel_index(site, lattice.shape)
        where = ", ".join(map(str, [*place, *[component] * (components > 1)]))
        return Term(
            f"site[{where}]",
            f"the value at the single site [{where}]",
            f"s[{where}]",
            f"s_{{{where}}}",
            "s[...] is one entry of a sample, indexed as in its array",
            is_local=True,
            pattern=(np.arange(lattice.sites) == site).astype(float),
        )

    def measure(field: np.ndarray, columns: np.ndarray) -> np.ndarray:
        flat = field.reshape(len(field), -1)
        return flat.take(columns, axis=1)

    return TermSet(np.full(lattice.sites * components, 1.5), measure, term)
