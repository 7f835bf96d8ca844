"""The second paper's protocol, at three scales.

The paper gives the ranges of t, the path and the strings' lengths. The size, β, the soft-core μ
and the blocks of hard-core training points are our choice.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from phaselens.physics import BosonEnsemble

TIP_MU = 0.384


class Effort(NamedTuple):
    size: int
    beta: float
    hard_core_beta: float
    step: float  # in t/U, across the Mott transition
    samples: int  # at each of those points; the hard-core sets have fractions of it
    slices: tuple[int, ...]
    hard_core_slices: tuple[int, ...]
    thermalisation: int | None  # of hard-core chains


_PUBLISHED_SLICES = (8, 16, 32, 64, 128), (32, 64, 128, 256)
SCALES = {
    "quick": Effort(6, 25, 25, 0.001, 1000, (8, 32, 64), (32, 64), None),
    "gallery": Effort(12, 150, 50, 0.0005, 5000, *_PUBLISHED_SLICES, 4200),
    # At L = 12, β = 150 gives strings of 1e5 operators; the published ones have 5e4 and 7e4.
    "paper": Effort(12, 150, 150, 0.0002, 20_000, *_PUBLISHED_SLICES, None),
}
BLOCKS = {
    "solid": ((0.04, 0.08, 0.12), (4.25, 4.75)),
    "superfluid": ((0.22, 0.24), (3.0, 3.75, 4.5)),
    "supersolid": ((0.06, 0.08, 0.09), (3.0, 3.05)),
}
PATH = [(0.08, mu / 10) for mu in range(45, 30, -1)] + [(t / 100, 3.0) for t in range(8, 21)]


def plans(scale: str) -> dict[str, BosonEnsemble]:
    """Every simulation that the figures may need, by name."""
    effort = SCALES[scale]

    def hard_core(points: Any, share: int, chains: int = 4) -> BosonEnsemble:
        return BosonEnsemble(
            points,
            V=1,
            max_occupation=1,
            samples=effort.samples // share,
            slices=max(effort.hard_core_slices),
            chains=chains,
            thinning=5,
            thermalisation=effort.thermalisation,
            size=effort.size,
            beta=effort.hard_core_beta,
        )

    hoppings = np.arange(0.030, 0.04501, effort.step).round(6).tolist()
    phases = ["mott" if t <= 0.033 else "superfluid" if t >= 0.042 else "" for t in hoppings]
    grid = product(range(4, 23, 2), (3.0, 3.1, 3.2, 3.3, 3.45, 3.7, 4.0, 4.5, 5.0))
    return {
        "mott": BosonEnsemble(
            [(phase, t, TIP_MU) for phase, t in zip(phases, hoppings, strict=True)],
            samples=effort.samples,
            slices=max(effort.slices),
            size=effort.size,
            beta=effort.beta,
        ),
        "blocks": hard_core(
            [(name, *at) for name, axes in BLOCKS.items() for at in product(*axes)], 2
        ),
        "path": hard_core([("", *at) for at in PATH], 5),
        "jump": hard_core([("", t / 100, 4.5) for t in range(15, 24)], 5),
        "map": hard_core([("", t / 100, mu) for t, mu in grid], 20, chains=2),
    }
