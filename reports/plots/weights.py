"""The weights of a quadratic model, and the support vectors behind them."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from phaselens.reports.plots.style import GUIDE, MARKERS, axes_or_new, label_of, literal


def plot_weight_matrix(weights: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The matrix from ``weight_statistics``, as a heat map."""
    ax = axes_or_new(ax)
    image = ax.imshow(weights["block"], cmap="RdBu_r", norm=CenteredNorm(), interpolation="none")
    ax.figure.colorbar(
        image, ax=ax, label=f"weight (above 0: {literal(weights.attrs['positive'])})"
    )
    ticks = np.linspace(0, weights.sizes["row"] - 1, 5).round().astype(int)
    for set_ticks in (ax.set_xticks, ax.set_yticks):
        set_ticks(ticks, weights["row"].to_numpy()[ticks])
    ax.set(xlabel="basis state $j$", ylabel="basis state $i$")
    return ax


def plot_weight_histogram(
    weights: xr.Dataset,
    parts: tuple[str, ...] = ("off_diagonal", "diagonal"),
    ax: Axes | None = None,
) -> Axes:
    """The distributions of w_ij and w_ii from ``weight_statistics``, with their means."""
    ax = axes_or_new(ax)
    looks = {"off_diagonal": ("C0", "$w_{ij}$, $i < j$"), "diagonal": ("C1", "$w_{ii}$")}
    for part in parts:
        colour, label = looks[part]
        ax.hist(weights[part], 40, density=True, color=colour, alpha=0.75, label=label)
        ax.axvline(float(weights[f"{part}_mean"]), **GUIDE).set(color="k", zorder=2)
    ax.set(xlabel=f"weight (above 0: {literal(weights.attrs['positive'])})", ylabel="density")
    ax.legend()
    return ax


def plot_profile(profile: xr.DataArray, ax: Axes | None = None) -> Axes:
    """A ``momentum_profile`` or ``distance_profile``. Of three dimensions, the central plane."""
    ax = axes_or_new(ax)
    profile = profile.sel(dict.fromkeys(profile.dims[:-2], 0))
    names = ["${}_{}$".format(*str(dim).split("_")) for dim in profile.dims]
    if profile.ndim == 1:
        ax.plot(profile[profile.dims[0]], profile, marker=".")
        ax.axhline(0, **GUIDE)
        ax.set(xlabel=names[0], ylabel="weight")
        return ax
    y, x = (profile[dim] for dim in profile.dims)
    mesh = ax.pcolormesh(x, y, profile, cmap="RdBu_r", norm=CenteredNorm(), rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="weight")
    ax.set(xlabel=names[1], ylabel=names[0], aspect="equal")
    return ax


def plot_alpha(support: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The dual variables in ``Contrast.support``, largest first."""
    ax = axes_or_new(ax)
    for phase, own, style in _by_phase(support.sortby("alpha", ascending=False)):
        ax.plot(
            1 + np.arange(own.sizes["sample"]), own["alpha"], label=phase, markersize=2, **style
        )
    ax.set(xlabel="support vector", ylabel="α", yscale="log")
    ax.legend()
    return ax


def plot_support_vectors(
    support: xr.Dataset, x: str, y: str = "alpha", ax: Axes | None = None
) -> Axes:
    """Where the support vectors lie in one or two parameters."""
    ax = axes_or_new(ax)
    for phase, own, style in _by_phase(support):
        ax.scatter(
            own[x], own[y], 8, alpha=0.4, linewidths=0, label=phase, rasterized=True, **style
        )
    ax.set(xlabel=label_of(x), ylabel="α" if y == "alpha" else label_of(y))
    ax.set_yscale("log" if y == "alpha" else "linear")
    ax.legend()
    return ax


def _by_phase(support: xr.Dataset) -> list[tuple[str, xr.Dataset, dict[str, Any]]]:
    return [
        (
            literal(name),
            support.isel(sample=support["phase"].to_numpy() == name),
            {"color": f"C{index}", "marker": MARKERS[index]},
        )
        for index, name in enumerate((support.attrs["negative"], support.attrs["positive"]))
    ]
