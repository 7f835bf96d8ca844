"""One real sample, compressed, and the default network that reads it."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import CNNClassifier
from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim
from phaselens.reports.figures.qmc import models
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.figures.sketch import draw_layers


def compute(data: Simulations) -> xr.Dataset:
    run = data["mott"]
    last = models.frames(data, "mott", 64).isel(sample=-1)
    attrs = {"t": float(last["t"]), "size": run.attrs["size"], "beta": run.attrs["beta"]}
    operators = run["operators"].to_numpy()
    return xr.Dataset(
        {
            "frames": last["frames"].reset_coords(drop=True),
            "operators": operators.mean(),
            "spread": operators.std(),
        },
        attrs=attrs,
    )


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(2, 6, width=2, height=2.1, height_ratios=(1.6, 1))
    frames, defaults = result["frames"].to_numpy(), CNNClassifier().get_params()
    y, x = np.indices(frames.shape[1:])
    for ax, channel in zip(axes[0], (0, 1, 2, 3, 63, 64), strict=True):
        look = (
            {"cmap": "RdBu_r", "vmin": -1.5, "vmax": 1.5}
            if channel
            else {"cmap": "Greys", "vmin": 0, "vmax": 2}
        )
        ax.scatter(
            x + y / 2,
            y * 0.75**0.5,
            1500 / x.size,
            frames[channel],
            edgecolors="0.6",
            linewidths=0.2,
            **look,
        )
        ax.set(aspect="equal", title=f"difference {channel}" if channel else "first slice")
        ax.margins(0.1)
        ax.set_axis_off()
    for ax in axes[1]:
        ax.remove()
    layers = [
        f"{len(frames)} input\nchannels",
        "filters, mean\nover time",
        *(f"convolution\n3 × 3 × {n}" for n in defaults["widths"]),
        "mean over\nsites",
    ]
    layers += [*(f"dense\n{n} units" for n in defaults["dense"]), "softmax\nP(phase)"]
    draw_layers(figure.add_subplot(axes[0, 0].get_gridspec()[1, :]), layers)
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    ratio, setting = (
        float(result["operators"]) / 65,
        f"L = {result.attrs['size']}, β = {result.attrs['beta']:g}",
    )
    why = (
        "The ratio is proportional to the string's length. At the paper's 5e4 operators it is"
        f" {5e4 / 65:.0f}."
    )
    return [
        Claim(
            "slices in the string over the 65 kept",
            "over 300",
            f"{ratio:.0f}, from {result['operators']:,.0f} operators",
            setting,
            ratio > 300,
            why,
        )
    ]
