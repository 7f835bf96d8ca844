"""The second paper's protocol, at three scales.

The paper gives the ranges of t, the path and the strings' lengths. The size, β, the soft-core μ
and the blocks of hard-core training points are our choice.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from phaselens.physics import BosonEnsemble

TIP_MU = 0.384


class Effort(NamedTuple):
    size: int
    beta: float
    hard_core_beta: float
    step: float  # in t/U, across the Mott transition
    samples: int  # at each of those points
    slices: tuple[int, ...]
    hard_core_slices: tuple[int, ...]
    thermalisation: int | None  # of hard-core chains
    map_samples: int = 250  # at each point of the hard-core phase diagram
    seeds: int = 3  # of each network
    epochs: int = 40  # at most
    winding_steps: int = 2000


_PUBLISHED_SLICES = (8, 16, 32, 64, 128), (32, 64, 128, 256)
# At L = 12, the published strings of 5e4 and 7e4 operators need β = 70 and about 110.
SCALES = {
    "quick": Effort(6, 25, 25, 0.001, 1000, (8, 64), (32, 64), None, 200, 2, 10, 500),
    "gallery": Effort(12, 70, 110, 0.001, 1600, *_PUBLISHED_SLICES, 1600, winding_steps=1000),
    "paper": Effort(12, 70, 110, 0.0002, 20_000, *_PUBLISHED_SLICES, None, 4000),
}
# The hard-core map, and the paper's path through it.
HOPPINGS = [t / 100 for t in range(4, 23, 2)]
POTENTIALS = [3.0, 3.1, 3.2, 3.3, 3.45, 3.7, 4.0, 4.5, 5.0]
PATH = [(0.08, mu) for mu in POTENTIALS[-2:0:-1]] + [(t, 3.0) for t in HOPPINGS[2:-1]]
# The points of the map at which one of the two chains is for training.
BLOCKS = {
    "solid": (HOPPINGS[:5], (4.0, 4.5)),
    "superfluid": ((0.22,), POTENTIALS),
    "supersolid": ((0.06, 0.08), (3.0, 3.1)),
}


def plans(scale: str) -> dict[str, BosonEnsemble]:
    """Every simulation that the figures may need, by name."""
    effort = SCALES[scale]
    hoppings = np.arange(0.030, 0.04501, effort.step).round(6).tolist()
    phases = ["mott" if t <= 0.033 else "superfluid" if t >= 0.042 else "" for t in hoppings]
    return {
        "mott": BosonEnsemble(
            [(phase, t, TIP_MU) for phase, t in zip(phases, hoppings, strict=True)],
            samples=effort.samples,
            slices=max(effort.slices),
            size=effort.size,
            beta=effort.beta,
        ),
        "winding": BosonEnsemble(
            [("", t, TIP_MU) for t in (0.038, 0.04, 0.042, 0.044)],
            samples=2 * effort.samples,
            slices=max(effort.slices),
            size=effort.size,
            beta=min(effort.beta, 50),
        ),
        "map": BosonEnsemble(
            [("", *at) for at in product(HOPPINGS, POTENTIALS)],
            V=1,
            max_occupation=1,
            samples=effort.map_samples,
            slices=max(effort.hard_core_slices),
            chains=2,
            thinning=5,
            thermalisation=effort.thermalisation,
            size=effort.size,
            beta=effort.hard_core_beta,
        ),
    }
