"""The simulations behind a paper's figures, each run once and shared."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from phaselens.physics import simulate
from phaselens.physics.checks import format_bytes
from phaselens.physics.runs.plan import Plan
from phaselens.physics.runs.simulate import duration


class Simulations:
    """``simulations[name]`` makes, resumes or opens the store of that plan."""

    def __init__(self, plans: Mapping[str, Plan], scale: str, folder: Path, **running: Any) -> None:
        self.plans, self.scale, self.folder, self.running = plans, scale, folder, running

    def __getitem__(self, name: str) -> xr.Dataset:
        return simulate(self.plans[name], self.folder / name, **self.running)

    def cost(self) -> str:
        """What all the simulations take from scratch, in words."""
        seconds = size = 0.0
        for plan in self.plans.values():
            plan.prepare()
            each, rows = plan.cost(), sum(plan.lengths)
            seconds, size = seconds + rows * each.seconds, size + rows * each.stored_bytes
        return (
            f"From scratch, the simulations for all the figures take about {duration(seconds)} of "
            f"CPU time and {format_bytes(size)} of disk. Training comes on top."
        )
