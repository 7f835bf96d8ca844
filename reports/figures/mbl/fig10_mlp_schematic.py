"""The layers of the trained MLP."""

import xarray as xr
from matplotlib.figure import Figure

from phaselens.reports import paper_figure
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.figures.sketch import draw_layers


def compute(data: Simulations) -> xr.Dataset:
    network = models.chosen(data, models.diagram_sizes(data)[1], "mlp")[0][-1]
    widths = [network.n_features_in_, *(weights.shape[1] for weights in network.coefs_)]
    return xr.Dataset({"width": ("layer", widths)})


def draw(result: xr.Dataset) -> Figure:
    figure, ax = paper_figure(height=0.9)
    inputs, hidden, outputs = result["width"].to_numpy()
    draw_layers(
        ax,
        [
            f"input\n{inputs:,} × |ψ|²",
            f"hidden layer\n{hidden} ReLUs",
            f"{outputs} sigmoid\nP(thermal)",
        ],
    )
    return figure
