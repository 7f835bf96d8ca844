"""The RBF kernel's P(thermal), the variance of the entanglement entropy, and the search over γ."""

import xarray as xr
from matplotlib.figure import Figure

from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim, accuracy_claim, listed
from phaselens.reports.figures.mbl import models, transition
from phaselens.reports.figures.mbl.plans import SCALES
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS

REVISION = 2


def compute(data: Simulations) -> xr.Dataset:
    smallest = models.diagram_sizes(data)[0]
    sizes = [size for size in SCALES[data.scale] if size >= smallest]
    return (
        transition.curves_by_size(data, "rbf", sizes)
        .assign(models.gamma_search(data))
        .assign_attrs(size=models.main_size(data))
    )


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(2, 2, width=2, height=4.6)
    transition.draw_curves(result, axes[0, 0])
    for marker, size in zip(MARKERS, result["size"].to_numpy(), strict=False):
        own = result.sel(size=size).dropna("disorder", subset=["entropy_variance"])
        (line, *_) = axes[1, 0].errorbar(
            own["disorder"], own["entropy_variance"], own["entropy_variance_error"], marker=marker
        )
        axes[1, 0].axvline(own["peak"], color=line.get_color(), linestyle=":")
    axes[1, 0].set(xlabel="disorder δJ", ylabel="var $S_E$, and its peak")
    transition.draw_search(result, axes[:, 1], result.attrs["size"], "γ / paper's γ")
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    found = []
    if 10 in result["size"]:
        own = result.sel(size=10)
        found.append(
            accuracy_claim("RBF kernel, L = 10", 0.9981, own["accuracy"], own["samples"].item())
        )
    ours, peak = (
        f"{listed(result[name], result[f'{name}_error'])}, and"
        f" {listed(result[limit], result[f'{limit}_error'])} as 1/L → 0"
        for name, limit in (("crossing", "limit"), ("peak", "peak_limit"))
    )
    close = transition.coincide(result, "crossing", "peak")
    apart = [f"L = {size}" for size in result["size"][~close].to_numpy()]
    apart += [] if transition.coincide(result, "limit", "peak_limit") else ["1/L → 0"]
    counts = ", ".join(f"{count:.0f}" for count in result["count"].max("disorder").to_numpy())
    return [
        *found,
        Claim(
            f"δJ* at ε = 59/60, L = {', '.join(map(str, result['size'].to_numpy()))}",
            "at the peak of the variance of S_E",
            f"δJ* {ours}; the peak {peak}",
            f"{counts} realizations per point",
            not apart,
            f"They differ, or are too uncertain to compare, at {', '.join(apart)}.",
        ),
        transition.search_claim(
            f"δJ* at L = {result.attrs['size']}, for equally accurate multiples of the paper's γ",
            result,
        ),
    ]
