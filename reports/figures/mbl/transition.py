"""The curves and the phase diagram, which the paper draws for both the SVM and the MLP."""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy.optimize import curve_fit

from phaselens.interpret import extrapolate
from phaselens.reports import plot_phase_probability
from phaselens.reports.figures.comparison import estimates
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import GUIDE, MARKERS


def _in_the_limit(table: xr.Dataset) -> xr.Dataset:
    """Extrapolate the crossings over ``size``; NaN where fewer than two sizes have one."""
    known = table[["crossing", "crossing_error"]].dropna("size")
    if known.sizes["size"] < 2:
        return xr.Dataset(dict.fromkeys(("limit", "limit_error", "slope"), np.nan))
    fit = extrapolate(known["size"], known["crossing"], known["crossing_error"])
    return fit.drop_vars("chi2").rename(error="limit_error")


def curves_by_size(data: Simulations, kind: str, sizes: list[int]) -> xr.Dataset:
    """P(thermal) at ε = 59/60 and the test accuracy, for each size."""
    trained = {size: models.trained(data, size, kind) for size in sizes}
    curves = [
        models.thermal_probability(model, models.middle_states(data, size))
        for size, model in trained.items()
    ]
    table = xr.concat(curves, xr.DataArray(sizes, dims="size"), join="outer").squeeze(
        "energy_density"
    )
    scores = {
        size: models.score(model, data[f"ising-{size}-test"]) for size, model in trained.items()
    }
    samples = ("size", [models.sample_counts(data, size)["samples"] for size in sizes])
    limit = _in_the_limit(table.sel(size=models.diagram_sizes(data)))
    return table.assign(limit).assign(accuracy=estimates(scores, "size"), samples=samples)


def draw_curves(result: xr.Dataset, ax: Axes) -> None:
    """The curves, with the crossings against 1/L as an inset."""
    inset = ax.inset_axes((0.67, 0.63, 0.3, 0.33))
    for marker, size in zip(MARKERS, result["size"].to_numpy(), strict=False):
        own = result.sel(size=size)
        plot_phase_probability(own, ax=ax, marker=marker, label=f"L = {size}")
        inset.errorbar(1 / size, own["crossing"], own["crossing_error"], marker=marker)
    ends = np.array([0, 1 / result["size"].min()])
    inset.plot(ends, float(result["limit"]) + float(result["slope"]) * ends, **GUIDE)
    inset.errorbar(0, result["limit"], result["limit_error"], marker="D", color="k")
    inset.set(xlabel="1/L", ylabel="δJ*")
    ax.set_xlabel("disorder δJ")
    ax.legend(loc="upper right", bbox_to_anchor=(1, 0.5))


def _saturating(energy: Any, plateau: float, depth: float, width: float) -> Any:
    return plateau - depth * np.exp(-energy / width)


@cache
def phase_diagram(data: Simulations, kind: str) -> xr.Dataset:
    """δJ* at each size and energy density, its limit in 1/L, and an exponential fit to that."""
    sizes = models.diagram_sizes(data)
    maps = [
        models.thermal_probability(models.trained(data, size, kind), data[f"ising-{size}-scan"])
        for size in sizes
    ]
    table = xr.concat(maps, xr.DataArray(sizes, dims="size"), join="outer")
    limits = [_in_the_limit(table.sel(energy_density=energy)) for energy in table["energy_density"]]
    table = table.assign(xr.concat(limits, table["energy_density"]))
    known = table[["limit", "limit_error"]].dropna("energy_density")
    best, _ = curve_fit(
        _saturating,
        known["energy_density"].to_numpy(),
        known["limit"].to_numpy(),
        (3, 3, 0.3),
        known["limit_error"].to_numpy(),
        bounds=([-50, -50, 0.05], [50, 50, 5]),
    )
    parameters = xr.DataArray(best, {"parameter": ["plateau", "depth", "width"]})
    return table.assign(fit=_saturating(table["energy_density"], *best), fit_parameters=parameters)


def draw_diagram(result: xr.Dataset, ax: Axes) -> None:
    """The finite-size boundaries, their limit and its fit."""
    energy = result["energy_density"]
    for marker, size in zip(MARKERS, result["size"].to_numpy(), strict=False):
        own = result.sel(size=size)
        ax.errorbar(
            own["crossing"], energy, xerr=own["crossing_error"], fmt=marker, label=f"L = {size}"
        )
    ax.errorbar(
        result["limit"],
        energy,
        xerr=result["limit_error"],
        fmt="kD",
        elinewidth=0.5,
        label="1/L → 0",
    )
    ax.plot(result["fit"], energy, "k--")
    ax.set_title("thermal", loc="left")
    ax.set_title("localized", loc="right")
    ax.set(xlabel="disorder δJ", ylabel="energy density ε", xlim=(0, 5))
    ax.legend(loc="lower right")


def rise(result: xr.Dataset, name: str = "crossing") -> tuple[float, float]:
    """How far a boundary moves from the lowest energy density to the highest, and the error."""
    ends = result[[name, f"{name}_error"]].dropna("energy_density").isel(energy_density=[0, -1])
    return float(np.diff(ends[name])[0]), float(np.hypot(*ends[f"{name}_error"].to_numpy()))
