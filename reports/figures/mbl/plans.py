"""The first paper's protocol, at four scales."""

from typing import NamedTuple

import numpy as np

from phaselens.physics import SpinEnsemble

TRAINING = {"thermal": (0.1, 0.2), "localized": (8, 10)}
TESTING = {"thermal": (0.05, 0.45), "localized": (9, 12)}
ENERGIES = (11 + 4 * np.arange(1, 13)) / 60
MIDDLE = 59 / 60


class Effort(NamedTuple):
    """Realizations per window or point, for one chain length."""

    train: int
    test: int
    scan: int
    points: int = 26
    neighbours: int = 1  # states per target, in training and testing
    all_energies: bool = True


_PUBLISHED = Effort(4500, 563, 300)
SCALES = {
    "quick": {6: Effort(1500, 200, 100), 8: Effort(1500, 200, 100), 10: Effort(1500, 200, 100)},
    "gallery": dict.fromkeys((8, 10, 12), _PUBLISHED),
    "long": {
        8: _PUBLISHED,
        10: _PUBLISHED,
        12: _PUBLISHED,
        14: Effort(2250, 282, 400, points=11, neighbours=2),
        16: Effort(24, 4, 36, points=6, neighbours=40, all_energies=False),
    },
    "paper": dict.fromkeys((8, 10, 12, 14), _PUBLISHED),
}


def plans(scale: str) -> dict[str, SpinEnsemble]:
    """Every simulation that the figures may need, by name."""
    found = {}
    for size, effort in SCALES[scale].items():
        for name, windows, energies, realizations, seed in (
            ("train", TRAINING, [19, 59], effort.train, 0),
            ("test", TESTING, [19, 31, 43, 59], effort.test, 0),
            ("validation", TESTING, [19, 31, 43, 59], effort.test // 2, 1),
        ):
            found[f"ising-{size}-{name}"] = SpinEnsemble(
                "ising",
                size=size,
                disorder=windows,
                energy_densities=np.array(energies) / 60,
                realizations=realizations,
                count=effort.neighbours,
                seed=seed,
            )
        found[f"ising-{size}-scan"] = SpinEnsemble(
            "ising",
            size=size,
            scan=(
                np.linspace(0, 5, effort.points)
                if effort.all_energies
                else np.linspace(1, 3.5, effort.points)
            ),
            scan_realizations=effort.scan,
            energy_densities=ENERGIES if effort.all_energies else [MIDDLE],
        )
    return found
