"""The curves and the phase diagram, which the paper draws for both the SVM and the MLP."""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy.optimize import curve_fit

from phaselens.interpret import Estimate, extrapolate
from phaselens.interpret.estimates import with_error
from phaselens.reports import plot_accuracy, plot_phase_probability
from phaselens.reports.figures.comparison import Claim, estimates, over_seeds, stacked, vanishes
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.mbl.plans import MIDDLE
from phaselens.reports.figures.mbl.variance import variance_peak
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import GUIDE, MARKERS

PEAK: dict[str, Any] = {"fmt": "x-", "color": "0.45", "label": "peak of var $S_E$"}
_RESOLUTION = 1.0  # in δJ: boundaries whose errors could hide this much are not said to agree


def _in_the_limit(table: xr.Dataset, name: str = "crossing") -> xr.Dataset:
    """Extrapolate a boundary over ``size``; NaN where fewer than two sizes have one."""
    known = table[[name, f"{name}_error"]].dropna("size")
    if known.sizes["size"] < 2:
        return xr.Dataset(dict.fromkeys(("limit", "limit_error", "slope"), np.nan))
    fit = extrapolate(known["size"], known[name], known[f"{name}_error"])
    return fit.drop_vars("chi2").rename(error="limit_error")


def _limits(table: xr.Dataset) -> xr.Dataset:
    """Both the model's boundary and the variance's peak, as 1/L → 0."""
    peak = _in_the_limit(table, "peak")
    return _in_the_limit(table).assign(
        peak_limit=peak["limit"], peak_limit_error=peak["limit_error"]
    )


@cache
def _scanned(data: Simulations, size: int, kind: str) -> xr.Dataset:
    """P(thermal) and its crossings over the whole scan, beside the peak of the variance."""
    scan = data[f"ising-{size}-scan"]
    seeds = {
        seed: models.thermal_probability(model, scan)
        for seed, model in models.chosen(data, size, kind).items()
    }
    return over_seeds(stacked(seeds, "seed"), "probability", "crossing").assign(variance_peak(scan))


def _accuracy(data: Simulations, size: int, kind: str) -> Estimate:
    """The mean over the seeds, with an interval that covers each seed's own."""
    test = data[f"ising-{size}-test"]
    value, low, high = np.transpose(
        [models.score(model, test) for model in models.chosen(data, size, kind).values()]
    )
    return Estimate(value.mean(), low.min(), high.max())


def curves_by_size(data: Simulations, kind: str, sizes: list[int]) -> xr.Dataset:
    """P(thermal) at ε = 59/60 and the test accuracy, for each size."""
    table = stacked(
        {
            size: _scanned(data, size, kind).sel(energy_density=MIDDLE, method="nearest")
            for size in sizes
        },
        "size",
    )
    scores = {size: _accuracy(data, size, kind) for size in sizes}
    samples = ("size", [models.sample_counts(data, size)["samples"] for size in sizes])
    limits = _limits(table.sel(size=models.diagram_sizes(data)))
    return table.assign(limits).assign(accuracy=estimates(scores, "size"), samples=samples)


def draw_curves(result: xr.Dataset, ax: Axes) -> None:
    """The curves, with the crossings against 1/L as an inset."""
    inset = ax.inset_axes((0.69, 0.63, 0.28, 0.33))
    for marker, size in zip(MARKERS, result["size"].to_numpy(), strict=False):
        own = result.sel(size=size)
        plot_phase_probability(own, ax=ax, marker=marker, label=f"L = {size}")
        inset.errorbar(1 / size, own["crossing"], own["crossing_error"], marker=marker)
    ends = np.array([0, 1 / result["size"].min()])
    inset.plot(ends, float(result["limit"]) + float(result["slope"]) * ends, **GUIDE)
    inset.errorbar(0, result["limit"], result["limit_error"], marker="D", color="k")
    inset.errorbar(1 / result["size"], result["peak"], result["peak_error"], **PEAK)
    inset.set(xlabel="1/L", ylabel="δJ*")
    ax.set_xlabel("disorder δJ")
    ax.legend(loc="lower left")


def draw_search(result: xr.Dataset, axes: Any, size: int, label: str) -> None:
    """The accuracy on validation states and the crossing, against one setting of the model."""
    top, bottom = axes
    (dim,) = result["crosses"].dims
    plot_accuracy(result["validation"], top).set(
        xscale="log", xlabel="", ylabel="validation accuracy", title=f"L = {size}"
    )
    bottom.errorbar(result[dim], result["crosses"], result["crosses_error"], fmt="oC0")
    peak, error = (float(result[name].sel(size=size)) for name in ("peak", "peak_error"))
    bottom.axhspan(peak - error, peak + error, color="0.8", label=PEAK["label"])
    bottom.set(xscale="log", xlim=top.get_xlim(), xlabel=label, ylabel="δJ*")
    bottom.legend()


def _saturating(energy: Any, plateau: float, depth: float, width: float) -> Any:
    return plateau - depth * np.exp(-energy / width)


@cache
def phase_diagram(data: Simulations, kind: str) -> xr.Dataset:
    """δJ* at each size and energy density, its limit in 1/L, and an exponential fit to that."""
    table = stacked({L: _scanned(data, L, kind) for L in models.diagram_sizes(data)}, "size")
    limits = [_limits(table.sel(energy_density=energy)) for energy in table["energy_density"]]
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
    largest = result.isel(size=-1)
    look: dict[str, Any] = PEAK | {"label": f"{PEAK['label']}, L = {largest['size'].item()}"}
    ax.errorbar(largest["peak"], energy, xerr=largest["peak_error"], **look)
    ax.set_title("thermal", loc="left")
    ax.set_title("localized", loc="right")
    ax.set(xlabel="disorder δJ", ylabel="energy density ε", xlim=(0, 5))
    ax.legend(loc="lower right")


def coincide(table: xr.Dataset, first: str, second: str) -> xr.DataArray:
    """Where two boundaries are the same within errors."""
    error = np.hypot(table[f"{first}_error"], table[f"{second}_error"])
    return vanishes(table[first] - table[second], error, _RESOLUTION)


def boundary_claim(subject: str, result: xr.Dataset, other: str) -> Claim:
    """Whether the crossings follow the boundary ``other`` at every size, over the energies.

    A few of a dozen energies miss by chance, so four in five are asked for.
    """
    close = coincide(result, "crossing", other).sum("energy_density")
    gap, total = (result["crossing"] - result[other]).to_series(), result.sizes["energy_density"]
    sizes, counts = (
        ", ".join(f"{value:.0f}" for value in values.to_numpy())
        for values in (result["size"], close)
    )
    offsets = ", ".join(f"{value:+.2f}" for value in gap.groupby("size").mean())
    return Claim(
        f"{subject}, L = {sizes}",
        "the same, within errors",
        f"within two errors at {counts} of {total} energy densities",
        f"{result['count'].min():.0f} realizations per point",
        bool(np.all(close >= 0.8 * total)),
        f"On average over ε, the first lies at {offsets} from the second.",
    )


def search_claim(subject: str, result: xr.Dataset) -> Claim:
    """How far the boundary moves among the models that are as accurate as the best."""
    (dim,) = result["crosses"].dims
    low, high = (result["validation"].sel(estimate=end, drop=True) for end in ("low", "high"))
    equal = result[["crosses", "crosses_error", "validation"]].isel({dim: high >= low.max()})
    ordered = equal.sortby("crosses").isel({dim: [0, int(equal["crosses"].count()) - 1]})
    span = " to ".join(map(with_error, ordered["crosses"], ordered["crosses_error"]))
    settings = ", ".join(f"{value:.3g}" for value in equal[dim].to_numpy())
    return Claim(
        subject,
        "not given",
        f"{span}, at {settings}",
        f"all score {equal['validation'].sel(estimate='value').min():.2%} or more",
        None,
    )


def rise(result: xr.Dataset, name: str = "crossing") -> tuple[float, float]:
    """How far a boundary moves from the lowest energy density to the highest, and the error."""
    ends = result[[name, f"{name}_error"]].dropna("energy_density").isel(energy_density=[0, -1])
    return float(np.diff(ends[name])[0]), float(np.hypot(*ends[f"{name}_error"].to_numpy()))
