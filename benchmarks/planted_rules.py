"""Models whose rule is known, written with plain NumPy, and inputs unrelated to their data.

A rule is `inside` the dictionary if it is a rising function of a short sum of its terms. The second
set was written after the thresholds in docs/formula.md were fixed, and was not used to choose them.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

from phaselens.physics import SpinEnsemble, example, make_dataset, simulate

Array = np.ndarray
SIZE, SPINS = 12, 8


class Rule(NamedTuple):
    system: str
    name: str
    inside: bool
    value: Callable[[Array], Array]


def at(s: Array, dx: int, dy: int) -> Array:
    return np.roll(s, (-dy, -dx), (1, 2))


def mean(s: Array) -> Array:
    return s.reshape(len(s), -1).mean(axis=1)


def pair(s: Array, dx: int, dy: int) -> Array:
    return mean(s * at(s, dx, dy))


def energy(s: Array) -> Array:
    return pair(s, 1, 0) + pair(s, 0, 1)


def equal(s: Array, dx: int, dy: int) -> Array:
    return s == at(s, dx, dy)


def cosine(s: Array, dx: int, dy: int) -> Array:
    return np.cos(s - at(s, dx, dy))


def moment(angles: Array, n: int = 1) -> Array:
    return np.abs(mean(np.exp(1j * n * angles))) ** 2


def power(s: Array) -> Array:
    return np.abs(np.fft.fft2(s, norm="forward")) ** 2


def domains(s: Array) -> Array:
    """Connected sets of equal values, with no regard for the periodic boundary."""
    return np.array([sum(ndimage.label(each == v)[1] for v in np.unique(each)) for each in s])


def largest_domain(s: Array) -> Array:
    index = np.arange(s[0].size).reshape(1, *s.shape[1:])
    ends = np.concatenate([at(index, 1, 0), at(index, 0, 1)]).ravel()
    starts, sizes = np.tile(index.ravel(), 2), []
    for flat in s.reshape(len(s), -1):
        same = flat[starts] == flat[ends]
        graph = coo_array((same[same], (starts[same], ends[same])), (flat.size,) * 2)
        sizes.append(np.bincount(connected_components(graph, directed=False)[1]).max())
    return np.array(sizes)


def euler(s: Array) -> Array:
    n = (s > 0) * 1.0
    return mean(n) - energy(n) + mean(n * at(n, 1, 0) * at(n, 0, 1) * at(n, 1, 1))


def blocks(s: Array, side: int) -> Array:
    return s.reshape(len(s), SIZE // side, side, SIZE // side, side).mean(axis=(2, 4))


def vortices(s: Array) -> Array:
    corners = [s, at(s, 1, 0), at(s, 1, 1), at(s, 0, 1), s]
    turns = (np.angle(np.exp(1j * (corners[k + 1] - corners[k]))) for k in range(4))
    return mean(np.abs(np.round(sum(turns) / (2 * np.pi))))


def shares(s: Array) -> Array:
    return np.column_stack([mean(s == colour) for colour in range(3)])


def honeycomb_bonds(s: Array) -> list[Array]:
    a, b = s[..., 0], s[..., 1]
    return [a * b, a * at(b, -1, 0), a * at(b, 0, -1)]


def neel(s: Array) -> Array:
    return mean(s[..., 0] - s[..., 1]) / 2


def plaquettes(s: Array) -> Array:
    return s[..., 0] * s[..., 1] * at(s[..., 1], 1, 0) * at(s[..., 0], 0, 1)


FADING = np.exp(-np.indices((SIZE, SIZE)).sum(axis=0) / 10)
COUPLINGS = np.random.default_rng(0).uniform(0.5, 1.5, (SIZE, SIZE))
SIGMA = 2.0 * (np.arange(2**SPINS)[:, None] >> np.arange(SPINS)[::-1] & 1) - 1


def correlators(p: Array) -> Array:
    return np.einsum("nb,bi,bj->nij", p, SIGMA, SIGMA, optimize=True)


def ipr(p: Array) -> Array:
    return (p**2).sum(axis=1)


FIRST = [
    Rule("ising", "m²", True, lambda s: mean(s) ** 2),
    Rule("ising", "plaquette", True, lambda s: mean(s * at(s, 1, 0) * at(s, 0, 1) * at(s, 1, 1))),
    Rule("ising", "distance 3", True, lambda s: pair(s, 3, 0) + pair(s, 0, 3)),
    Rule("ising", "x bonds", True, lambda s: pair(s, 1, 0)),
    Rule("ising", "energy + m²", True, lambda s: energy(s) + mean(s) ** 2),
    Rule("ising", "largest cluster", True, largest_domain),
    Rule("ising", "Euler characteristic", True, euler),
    Rule("ising", "one site", True, lambda s: s[:, 3, 5]),
    Rule("ising", "m² of one half", False, lambda s: mean(s[:, :6]) ** 2),
    Rule("ising", "number of domains", False, domains),
    Rule("ising", "size of the blocks' spin", False, lambda s: mean(np.abs(blocks(s, 3)))),
    Rule(
        "ising",
        "energy of the centre",
        False,
        lambda s: mean((s * at(s, 1, 0) + s * at(s, 0, 1))[:, 1:11, 1:11]),
    ),
    Rule("ising", "energy × m²", False, lambda s: energy(s) * mean(s) ** 2),
    Rule(
        "ising",
        "five-site cross",
        True,
        lambda s: mean(np.abs(s + at(s, 1, 0) + at(s, -1, 0) + at(s, 0, 1) + at(s, 0, -1)) == 5),
    ),
    Rule("honeycomb", "Néel order", True, lambda s: neel(s) ** 2),
    Rule("honeycomb", "energy", True, lambda s: mean(sum(honeycomb_bonds(s)))),
    Rule("honeycomb", "one kind of bond", True, lambda s: mean(honeycomb_bonds(s)[1])),
    Rule("honeycomb", "m² of sublattice A", False, lambda s: mean(s[..., 0]) ** 2),
    Rule(
        "honeycomb",
        "Néel order by rows",
        False,
        lambda s: mean((s[..., 0] - s[..., 1]).mean(axis=2) ** 2),
    ),
    Rule("potts", "order parameter", True, lambda s: (shares(s) ** 2).sum(axis=1)),
    Rule("potts", "equal neighbours", True, lambda s: mean(equal(s, 1, 0)) + mean(equal(s, 0, 1))),
    Rule(
        "potts",
        "uniform squares",
        True,
        lambda s: mean(equal(s, 1, 0) & equal(s, 0, 1) & equal(s, 1, 1)),
    ),
    Rule("potts", "number of domains", False, domains),
    Rule(
        "potts",
        "entropy of the colours by row",
        False,
        lambda s: sum(entr((s == c).mean(axis=2)).sum(axis=1) for c in range(3)),
    ),
    Rule("potts", "order of one half", False, lambda s: (shares(s[:, :6]) ** 2).sum(axis=1)),
    Rule("xy", "m²", True, moment),
    Rule("xy", "vortices", True, vortices),
    Rule(
        "xy",
        "energy and nematic order",
        True,
        lambda s: mean(cosine(s, 1, 0) + cosine(s, 0, 1)) + 2 * moment(s, 2),
    ),
    Rule(
        "xy",
        "mean twist",
        False,
        lambda s: mean(np.arccos(cosine(s, 1, 0)) + np.arccos(cosine(s, 0, 1))),
    ),
    Rule("xy", "third harmonic", False, lambda s: moment(s, 3)),
    Rule("xy", "largest twist", False, lambda s: cosine(s, 1, 0).min(axis=(1, 2))),
    Rule("gauge", "plaquette", True, lambda s: mean(plaquettes(s))),
    Rule("gauge", "plaquettes far apart", False, lambda s: pair(plaquettes(s), 4, 3)),
    Rule("gauge", "plaquettes of one half", False, lambda s: mean(plaquettes(s)[:, :6])),
    Rule("states", "IPR", True, ipr),
    Rule("states", "spin-glass order", True, lambda p: (correlators(p) ** 2).sum(axis=(1, 2))),
    Rule("states", "Shannon entropy", True, lambda p: entr(p).sum(axis=1)),
    Rule("states", "weight of the ten largest", False, lambda p: np.sort(p)[:, -10:].sum(axis=1)),
    Rule(
        "states",
        "IPR of the left half",
        False,
        lambda p: ipr(p.reshape(len(p), 16, 16).sum(axis=2)),
    ),
    Rule(
        "states", "sum of |correlations|", False, lambda p: np.abs(correlators(p)).sum(axis=(1, 2))
    ),
    Rule("ising", "energy of alternate rows", False, lambda s: pair(s[:, ::2], 1, 0)),
    Rule("ising", "highest peak of the spectrum", False, lambda s: power(s).max(axis=(1, 2))),
    Rule(
        "honeycomb", "fully satisfied sites", False, lambda s: mean(sum(honeycomb_bonds(s)) == -3)
    ),
    Rule("xy", "m² of one half", False, lambda s: moment(s[:, :, :6])),
]
SECOND = [
    Rule(
        "ising",
        "energy near one corner",
        False,
        lambda s: mean(s * (at(s, 1, 0) + at(s, 0, 1)) * FADING),
    ),
    Rule("field", "steepness", False, lambda s: mean(np.hypot(s - at(s, 1, 0), s - at(s, 0, 1)))),
    Rule(
        "ising",
        "L-shaped product of four",
        True,
        lambda s: mean(s * at(s, 1, 0) * at(s, 2, 0) * at(s, 2, 1)),
    ),
    Rule("ising", "distance (5, 2)", True, lambda s: pair(s, 5, 2)),
    Rule(
        "ising",
        "|m| less second neighbours",
        True,
        lambda s: np.abs(mean(s)) - 0.2 * (pair(s, 1, 1) + pair(s, 1, -1)),
    ),
    Rule("ising", "longest waves", True, lambda s: power(s)[:, 0, 1] + power(s)[:, 1, 0]),
    Rule(
        "ising",
        "m² of a disc",
        False,
        lambda s: s[:, np.hypot(*(np.indices((SIZE, SIZE)) - 5.5)) < 5].mean(axis=1) ** 2,
    ),
    Rule("ising", "entropy of the spectrum", False, lambda s: mean(entr(power(s)))),
    Rule("ising", "uniform rows", False, lambda s: mean(s.mean(axis=2) ** 4)),
    Rule(
        "ising",
        "energy after a majority filter",
        False,
        lambda s: energy(np.sign(s + at(s, 1, 0) + at(s, 0, 1))),
    ),
    Rule("triangular", "S(K)", True, lambda s: power(s)[:, 4, 8]),
    Rule(
        "triangular",
        "triangles",
        True,
        lambda s: mean(s * at(s, 1, 0) * (at(s, 0, 1) + at(s, 1, -1))),
    ),
    Rule(
        "triangular",
        "second neighbours and m",
        True,
        lambda s: pair(s, 1, 1) + pair(s, 2, -1) + pair(s, -1, 2) + mean(s),
    ),
    Rule(
        "triangular",
        "isolated down spins",
        False,
        lambda s: mean(
            (s < 0) & (sum(at(s, *d) + at(s, -d[0], -d[1]) for d in ((1, 0), (0, 1), (-1, 1))) == 6)
        ),
    ),
    Rule("triangular", "S(K) of one half", False, lambda s: power(s[:, :6])[:, 2, 8]),
    Rule(
        "honeycomb",
        "second neighbours",
        True,
        lambda s: pair(s, 1, 0) + pair(s, 0, 1) + pair(s, -1, 1),
    ),
    Rule(
        "honeycomb",
        "|Néel order| less energy",
        True,
        lambda s: np.abs(neel(s)) - mean(sum(honeycomb_bonds(s))),
    ),
    Rule(
        "honeycomb",
        "Néel order of the weakest row",
        False,
        lambda s: np.abs((s[..., 0] - s[..., 1]).mean(axis=2)).min(axis=1),
    ),
    Rule(
        "honeycomb",
        "energy with random couplings",
        False,
        lambda s: mean(sum(honeycomb_bonds(s)) * COUPLINGS),
    ),
    Rule(
        "field",
        "gradient energy",
        True,
        lambda s: mean((s - at(s, 1, 0)) ** 2 + (s - at(s, 0, 1)) ** 2),
    ),
    Rule("field", "m² and the fourth power", True, lambda s: mean(s) ** 2 - 0.05 * mean(s**4)),
    Rule("field", "energy of the signs", False, lambda s: energy(np.sign(s))),
    Rule("field", "size of the median", False, lambda s: np.abs(np.median(s, axis=(1, 2)))),
    Rule(
        "potts", "equal at distance 4", True, lambda s: mean(equal(s, 4, 0)) + mean(equal(s, 0, 4))
    ),
    Rule("potts", "commonest colour", True, lambda s: shares(s).max(axis=1)),
    Rule("potts", "three in a row", True, lambda s: mean(equal(s, 1, 0) & equal(s, 2, 0))),
    Rule("potts", "rarest colour", False, lambda s: shares(s).min(axis=1)),
    Rule(
        "potts",
        "uniform 3 x 3 blocks",
        False,
        lambda s: mean(np.all([equal(s, *d) for d in np.ndindex(3, 3)], axis=0)),
    ),
    Rule("potts", "entropy of the colours", False, lambda s: entr(shares(s)).sum(axis=1)),
    Rule("xy", "distance 3 along y", True, lambda s: mean(cosine(s, 0, 3))),
    Rule(
        "xy", "biquadratic bonds", True, lambda s: mean(cosine(s, 1, 0) ** 2 + cosine(s, 0, 1) ** 2)
    ),
    Rule("xy", "|m| less vortices", True, lambda s: np.sqrt(moment(s)) - 3 * vortices(s)),
    Rule(
        "xy",
        "share of aligned bonds",
        False,
        lambda s: mean(cosine(s, 1, 0) > 0.8) + mean(cosine(s, 0, 1) > 0.8),
    ),
    Rule(
        "xy", "size of the blocks' spin", False, lambda s: mean(np.abs(blocks(np.exp(1j * s), 4)))
    ),
    Rule(
        "gauge",
        "2 x 2 loop",
        True,
        lambda s: mean(np.prod([at(plaquettes(s), *d) for d in np.ndindex(2, 2)], axis=0)),
    ),
    Rule("gauge", "domains of flux", False, lambda s: domains(plaquettes(s))),
    Rule("states", "third moment", True, lambda p: (p**3).sum(axis=1)),
    Rule(
        "states",
        "squared neighbour correlations",
        True,
        lambda p: (np.diagonal(correlators(p), 1, 1, 2) ** 2).sum(axis=1),
    ),
    Rule("states", "IPR and m²", True, lambda p: ipr(p) + 0.3 * mean(correlators(p))),
    Rule("states", "basis states above the mean", False, lambda p: (p > 2.0**-SPINS).sum(axis=1)),
    Rule("states", "fourth powers of the correlations", False, lambda p: mean(correlators(p) ** 4)),
    Rule("states", "mean logarithm", False, lambda p: mean(np.log(p + 1e-12))),
]


@cache
def data(system: str, seed: int) -> xr.Dataset:
    """Labelled samples from both phases."""
    if system == "states":
        windows = {"thermal": (0.1, 0.2), "localized": (8, 10)}
        plan = SpinEnsemble("ising", size=SPINS, disorder=windows, realizations=400, seed=seed)
        return simulate(plan, workers=1)
    if system == "field":
        spins = data("ising", seed)
        noise = np.random.default_rng(seed).normal(0, 0.5, spins.configuration.shape)
        return make_dataset(spins.configuration.values + noise, spins.phase, groups=spins.group)
    if system == "gauge":
        made = example(system, size=SIZE, seed=seed, temperatures=[0.6, 0.8, 2, 3])
        return made.assign_coords(phase=made["T"] < 1)
    made = example(system, size=SIZE, seed=seed)
    return made.isel(sample=made.phase != "")


def unrelated(system: str, rng: np.random.Generator, count: int = 500) -> list[Array]:
    """Two kinds of input that neither the data nor the perturbations resemble.

    For snapshots: independent sites, and rectangles painted over noise. For states: Dirichlet
    vectors, and Boltzmann weights of random couplings.
    """
    if system == "states":
        flat = rng.gamma(rng.uniform(0.02, 1, (count, 1)), size=(count, 2**SPINS)) + 1e-300
        couplings = rng.normal(size=(count, SPINS, SPINS)) * rng.uniform(0.05, 0.5, (count, 1, 1))
        thermal = np.exp(np.einsum("nij,bi,bj->nb", couplings, SIGMA, SIGMA, optimize=True))
        return [(p + p[:, ::-1]) / (2 * p.sum(axis=1, keepdims=True)) for p in (flat, thermal)]
    draw = {
        "potts": lambda shape: rng.integers(3, size=shape),
        "xy": lambda shape: rng.uniform(0, 2 * np.pi, shape),
        "field": lambda shape: rng.uniform(-1.5, 1.5, shape),
    }.get(system, lambda shape: rng.choice([-1, 1], shape))
    shape = data(system, 0).configuration.shape[1:]
    independent, painted = draw((2, count, *shape)).astype(float)
    for sample in painted:
        for _ in range(rng.integers(1, 12)):
            (y, x), (height, width) = rng.integers(SIZE, size=2), rng.integers(2, 9, 2)
            sample[y : y + height, x : x + width] = draw(shape[2:])
    return [independent, painted]
