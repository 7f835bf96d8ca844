"""The table of examples. Energies and temperatures are in units of the coupling, |J| = 1."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

Parameters = Mapping[str, float]
ISING_TRANSITION = 2 / math.log(1 + math.sqrt(2))


@dataclass(frozen=True)
class System:
    """A classical model, H = -sum_shells J sum_bonds f(s_i, s_j) - field sum_i s_i.

    f is s_i s_j for Ising spins, δ(s_i, s_j) for Potts colours and cos(s_i - s_j) for angles.

    Attributes
    ----------
    parameters
        The ones that can be chosen, with their defaults.
    couplings
        J for nearest neighbours, then for second neighbours.
    ground
        One ground state, from each site's cell (x, y) and sublattice.
    transition
        The critical temperature, or NaN where it has to be found, or None where there is none.
    scale
        The temperature that divides cold from hot where there is no transition.
    period
        The size must be a multiple of this.
    sweeps
        Of single spins in each step. Frustration makes clusters useless, and needs more.
    """

    description: str
    lattice: str
    parameters: Parameters
    couplings: Callable[[Parameters], tuple[float, ...]] = lambda _: (1,)
    ground: Callable[[np.ndarray, Parameters], np.ndarray] = lambda points, _: 0 * points[:, 0]
    transition: Callable[[Parameters], float | None] = lambda _: None
    scale: float = 1.0
    site_type: str = "ising"
    period: int = 1
    size: int = 12
    sweeps: int = 1


def _three_sublattices(points: np.ndarray, parameters: Parameters) -> np.ndarray:
    return ((points[:, 0] - points[:, 1]) % 3 == 0) ^ (parameters["field"] < 0)


def _j1j2_transition(parameters: Parameters) -> float | None:
    return {0: ISING_TRANSITION, 0.5: None}.get(parameters["j2"], math.nan)


EXAMPLES = {
    "ising": System(
        "the Ising ferromagnet on the square lattice",
        "square",
        {"field": 0},
        transition=lambda p: None if p["field"] else ISING_TRANSITION,
        scale=3.0,
    ),
    "honeycomb": System(
        "the Ising antiferromagnet on the honeycomb lattice",
        "honeycomb",
        {},
        couplings=lambda _: (-1,),
        ground=lambda points, _: points[:, -1],
        transition=lambda _: 2 / math.log(2 + math.sqrt(3)),
    ),
    "triangular": System(
        "the Ising antiferromagnet on the triangular lattice, in a field",
        "triangular",
        {"field": 3},
        couplings=lambda _: (-1,),
        ground=_three_sublattices,
        transition=lambda p: math.nan if 0 < abs(p["field"]) < 6 else None,
        period=3,
        sweeps=16,
    ),
    "j1j2": System(
        "the square Ising ferromagnet with an antiferromagnetic j2 between second neighbours",
        "square",
        {"j2": 1},
        couplings=lambda p: (1, -p["j2"]),
        ground=lambda points, p: points[:, 0] % 2 * (p["j2"] > 0.5),
        transition=_j1j2_transition,
        period=2,
        sweeps=12,
    ),
    "potts": System(
        "the q-state Potts ferromagnet on the square lattice",
        "square",
        {"q": 3},
        transition=lambda p: 1 / math.log(1 + math.sqrt(p["q"])),
        site_type="potts",
    ),
    "xy": System(
        "the XY ferromagnet on the square lattice",
        "square",
        {},
        transition=lambda _: 0.893,
        site_type="angle",
    ),
    "gauge": System(
        "the Ising gauge theory on the square lattice", "square", {}, scale=2.0, site_type="link"
    ),
    "chain": System("the Ising chain", "chain", {"field": 0}, size=64),
    "paramagnet": System(
        "independent Ising spins in a field", "square", {"field": 1}, couplings=lambda _: (0,)
    ),
}
