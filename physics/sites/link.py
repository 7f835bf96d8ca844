"""Two-valued links of a gauge theory."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from phaselens.physics.lattice import Cluster, Lattice, Point
from phaselens.physics.sites.ising import Ising
from phaselens.physics.terms import orders
from phaselens.physics.terms.dictionary import FAMILIAR, Term, TermSet

_LOOPS = ((2, 1), (2, 2), (3, 3), (4, 4))


@dataclass(frozen=True)
class Link(Ising):
    """A spin on each link. The lattice's sites are the links' midpoints, one for each direction."""

    name = "link"
    symmetry = "a gauge transformation"
    on_links = True

    def arranged(self, lattice: Lattice, values: np.ndarray) -> Lattice:
        """Codes differ on which direction comes first, and only the right order has plaquettes."""
        field = self.encode(values[:: 1 + values.size // 2**21])
        turned = replace(lattice, cell=lattice.cell[::-1], name=lattice.name)
        given, other = (
            np.mean(orders.mean_product(field, each.placements(_loops(each, 1, 1))) ** 2)
            for each in (lattice, turned)
        )
        return turned if other > 2 * given else lattice

    def transformed(
        self, values: np.ndarray, lattice: Lattice, rng: np.random.Generator
    ) -> np.ndarray:
        signs = 2 * rng.integers(2, size=(len(values), *lattice.grid[:-1]), dtype=np.int8) - 1
        gauge = [signs * np.roll(signs, -1, -1 - axis) for axis in _directions(lattice)]
        return self.from_noise(self.encode(values) * np.stack(gauge, -1).reshape(values.shape))

    def named_terms(self, lattice: Lattice) -> list[TermSet]:
        meaning = "P is the mean product of the four links round a square"
        plaquette = Term("plaquette", "the plaquette", "P", "P", meaning)
        sets = orders.cluster_mean(plaquette, lattice, _loops(lattice, 1, 1), FAMILIAR)
        for a, b in _LOOPS:
            term = Term(
                f"wilson_loop({a}, {b})",
                f"the {a} x {b} Wilson loop",
                f"W({a}, {b})",
                f"W({a}, {b})",
                "W(a, b) is the mean product of the links round a rectangle of a x b squares",
            )
            sets += orders.cluster_mean(term, lattice, _loops(lattice, a, b))
        meaning = "A is the mean product of the links that meet at a vertex"
        star = tuple(
            _link(lattice, {axis: step}, axis) for axis in _directions(lattice) for step in (0, -1)
        )
        sets += orders.cluster_mean(Term("star", "the star", "A", "A", meaning), lattice, [star])
        return [*sets, *orders.uniform_order(lattice, 1)]


def _directions(lattice: Lattice) -> list[int]:
    """The primitive vector that each of a cell's links runs along."""
    return np.abs(lattice.cell @ np.linalg.inv(lattice.vectors)).argmax(axis=1).tolist()


def _link(lattice: Lattice, steps: dict[int, int], along: int) -> Point:
    cell = (steps.get(axis, 0) for axis in range(lattice.dimensions))
    return (*cell, _directions(lattice).index(along))


def _loops(lattice: Lattice, length: int, width: int) -> list[Cluster]:
    """The links round each orientation of a rectangle."""
    return [
        (
            *(_link(lattice, {u: i, v: j}, u) for i in range(a) for j in (0, b)),
            *(_link(lattice, {u: i, v: j}, v) for i in (0, a) for j in range(b)),
        )
        for u, v in combinations(range(lattice.dimensions), 2)
        for a, b in sorted({(length, width), (width, length)}, reverse=True)
    ]
