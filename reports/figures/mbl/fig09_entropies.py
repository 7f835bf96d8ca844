"""The entanglement entropy and the participation entropy against disorder."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.mbl.plans import SCALES
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS

_ENTROPIES = {
    "entanglement_entropy": "entanglement entropy $S_E$",
    "participation_entropy": "participation entropy $S_P$",
}


def compute(data: Simulations) -> xr.Dataset:
    sizes, tables = list(SCALES[data.scale]), []
    for size in sizes:
        points = (
            models.middle_states(data, size)[list(_ENTROPIES)]
            .to_dataframe()
            .groupby("disorder")[list(_ENTROPIES)]
        )
        tables.append(
            points.mean()
            .join(points.sem().add_suffix("_error"))
            .assign(count=points.size())
            .to_xarray()
        )
    return xr.concat(tables, xr.DataArray(sizes, dims="size"), join="outer")


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(1, 2, width=2)
    for ax, (name, label) in zip(axes, _ENTROPIES.items(), strict=True):
        for marker, size in zip(MARKERS, result["size"].to_numpy(), strict=False):
            own = result.sel(size=size).dropna("disorder")
            ax.errorbar(
                own["disorder"], own[name], own[f"{name}_error"], marker=marker, label=f"L = {size}"
            )
        ax.set(xlabel="disorder δJ", ylabel=label)
    axes[0].legend()
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    strong = result.sel(disorder=5).dropna("size").isel(size=[0, -1])
    span, found = " to ".join(map(str, strong["size"].to_numpy())), []
    for name, words in (("entanglement_entropy", "S_E"), ("participation_entropy", "S_P")):
        growth, error = (
            float(np.diff(strong[name])[0]),
            float(np.hypot(*strong[f"{name}_error"].to_numpy())),
        )
        found.append(
            Claim(
                f"{words} at δJ = 5, from L = {span}",
                "hardly grows",
                f"by {growth:.2f} ± {error:.2f}",
                f"{strong['count'].min():.0f} realizations or more",
                growth < 2 * error + 0.1 * float(strong[name][0]),
                guess="the field dresses each added spin, which multiplies the IPR by a factor"
                " below 1."
                if words == "S_P"
                else "",
            )
        )
    return found
