"""The extended Bose-Hubbard model, and the checks that it can be sampled."""

import math
from dataclasses import dataclass, replace

import numpy as np

from phaselens.physics.bosons.lattice import LATTICES, HoppingLattice
from phaselens.physics.checks import finite_number, whole_number

MAX_OCCUPATION = 15  # four bits for each leg of a vertex
MAX_SIZE = 256


@dataclass(frozen=True)
class BosonModel:
    """H = -t sum_<ij> (b+_i b_j + h.c.) + U/2 sum n(n - 1) + V sum_<ij> n_i n_j - mu sum n."""

    size: int
    t: float
    mu: float
    U: float
    V: float
    beta: float
    max_occupation: int
    lattice: str

    @property
    def geometry(self) -> HoppingLattice:
        return LATTICES[self.lattice]

    @property
    def sites(self) -> int:
        return self.size**2

    def bond_energies(self) -> np.ndarray:
        """The diagonal energy of a bond by its two occupations, with its share of each site's."""
        n = np.arange(self.max_occupation + 1)
        share = (self.U / 2 * n * (n - 1) - self.mu * n) / self.geometry.coordination
        return share[:, None] + share + self.V * np.outer(n, n)

    def diagonal_weights(self) -> np.ndarray:
        """The weights of diagonal operators: a constant less the bond's energy."""
        energies = self.bond_energies()
        # Loops get trapped where some weight is far below the others, and large lattices freeze.
        # In the supersolid, offsets from 0.5 V to 1.6 V do equally well, and 0.15 V is 15x worse.
        offset = 0.9 * abs(self.V) + 0.5 * self.t + 0.05 / self.beta
        return energies.max() - energies + offset

    def operator_estimate(self) -> float:
        """A rough upper bound on the number of operators in the string."""
        bonds = self.sites * len(self.geometry.directions)
        return self.beta * bonds * (self.diagonal_weights().max() + self.t * self.max_occupation)


def boson_model(
    *,
    size: int,
    t: float,
    mu: float,
    beta: float,
    U: float = 1.0,
    V: float = 0.0,
    max_occupation: int | None = None,
    lattice: str = "triangular",
) -> BosonModel:
    """Check the parameters, and choose the occupation cut-off if none is given."""
    if lattice not in LATTICES:
        raise ValueError(f"lattice must be one of {', '.join(LATTICES)}, not {lattice!r}.")
    size = whole_number("size", size, 1, MAX_SIZE)
    if size < 3:
        raise ValueError(
            f"size={size} is too small for the lattice's bonds: a site would meet the same "
            "neighbour on both sides. Use a size of at least 3."
        )
    if finite_number("t", t) < 0:
        remedy = (
            "On the square lattice the sign is a gauge choice, so use"
            if lattice == "square"
            else "Use"
        )
        raise ValueError(f"t={t} gives negative weights, a sign problem. {remedy} t >= 0.")
    model = BosonModel(
        size,
        float(t),
        finite_number("mu", mu),
        finite_number("U", U),
        finite_number("V", V),
        finite_number("beta", beta, positive=True),
        MAX_OCCUPATION,
        lattice,
    )
    period = model.geometry.sublattices
    if V > 0 and size % period:
        raise ValueError(
            f"size={size} frustrates the {period}-sublattice solid that V > 0 favours: it needs "
            f"a multiple of {period}. Try size={size + -size % period}."
        )
    if max_occupation is None:
        max_occupation = _sufficient_cut_off(model)
    cut_off = whole_number("max_occupation", max_occupation, 1, MAX_OCCUPATION)
    return replace(model, max_occupation=cut_off)


def _sufficient_cut_off(model: BosonModel) -> int:
    """The cut-off that leaves out a weight below 1e-6, for one site in a generous mean field.

    The neighbours are taken as fully condensed, and as not repelling, which overstates how much
    the occupation fluctuates.
    """
    n = np.arange(3 * MAX_OCCUPATION)
    neighbours = model.geometry.coordination
    density = 1.0
    for _ in range(50):
        on_site = (
            model.U / 2 * n * (n - 1) - (model.mu - neighbours * min(model.V, 0) * density) * n
        )
        source = -neighbours * model.t * math.sqrt(density) * np.sqrt(n[1:])
        energies, states = np.linalg.eigh(np.diag(on_site) + np.diag(source, -1))
        weights = np.exp(-model.beta * (energies - energies[0]))
        occupation = states**2 @ weights / weights.sum()
        density = max(float(n @ occupation), 1e-3)
    cut_off = max(int(np.argmax(1 - np.cumsum(occupation) < 1e-6)), 2)
    if cut_off > MAX_OCCUPATION:
        raise ValueError(
            f"With U={model.U}, V={model.V}, t={model.t} and mu={model.mu} a site holds more than "
            f"{MAX_OCCUPATION} bosons. Set max_occupation (1 for hard-core bosons), or raise U."
        )
    return cut_off
