"""P(thermal) against disorder for the RBF kernel, with the finite-size inset."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim, accuracy_claim
from phaselens.reports.figures.mbl import models, transition
from phaselens.reports.figures.mbl.plans import SCALES
from phaselens.reports.figures.simulations import Simulations


def compute(data: Simulations) -> xr.Dataset:
    smallest = models.diagram_sizes(data)[0]
    return transition.curves_by_size(
        data, "rbf", [size for size in SCALES[data.scale] if size >= smallest]
    )


def draw(result: xr.Dataset) -> Figure:
    figure, ax = paper_figure(height=2.8)
    transition.draw_curves(result, ax)
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    found = []
    if 10 in result["size"]:
        own = result.sel(size=10)
        found.append(
            accuracy_claim("RBF kernel, L = 10", 0.9981, own["accuracy"], own["samples"].item())
        )
    crossings = ", ".join(
        f"{own['crossing'].item():.2f} ± {own['crossing_error'].item():.2f} at L = {size}"
        for size, own in result.groupby("size")
    )
    ends = result.dropna("size", subset=["crossing"]).isel(size=[0, -1])
    moves = abs(np.diff(ends["crossing"])[0]) > 2 * np.hypot(*ends["crossing_error"].to_numpy())
    counts = ", ".join(f"{count:.0f}" for count in result["count"].max("disorder").to_numpy())
    ours = f"{crossings}; {result['limit']:.2f} ± {result['limit_error']:.2f} as 1/L → 0"
    return [
        *found,
        Claim(
            "δJ* at ε = 59/60",
            "depends on L",
            ours,
            f"{counts} realizations per point",
            bool(moves),
            "The drift is within our errors.",
        ),
    ]
