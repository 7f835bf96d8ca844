"""Accuracy and phase probability along parameters."""

from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from phaselens.interpret.transitions.boundaries import Crossing
from phaselens.reports.plots.style import GUIDE, axes_or_new, bars, label_of, literal


def plot_accuracy(accuracy: xr.DataArray, ax: Axes | None = None, **style: Any) -> Axes:
    """Accuracies with their intervals along one coordinate, such as a learning curve."""
    ax = axes_or_new(ax)
    (along,) = set(accuracy.dims) - {"estimate"}
    style.setdefault("marker", "o")
    ax.errorbar(accuracy[along], *bars(accuracy), **style)
    ax.set(xlabel=label_of(along), ylabel="held-out accuracy")
    ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    return ax


def plot_phase_probability(
    curve: xr.Dataset, crossing: Crossing | None = None, ax: Axes | None = None, **style: Any
) -> Axes:
    """A ``phase_probability`` along one parameter, with a band of one error round its crossing."""
    ax = axes_or_new(ax)
    (along,) = curve["probability"].dims
    curve = curve.dropna(along, subset=["probability"])
    style.setdefault("marker", "o")
    drawn = ax.errorbar(curve[along], curve["probability"], curve["error"], **style)
    if crossing is not None and crossing.status == "one":
        edges = crossing.value - crossing.error, crossing.value + crossing.error
        ax.axvspan(*edges, color=drawn[0].get_color(), alpha=0.2, linewidth=0)
    ax.axhline(0.5, **GUIDE)
    ax.set(xlabel=label_of(along), ylabel=_probability_label(curve), ylim=(-0.04, 1.04))
    return ax


def plot_phase_map(curves: xr.Dataset, ax: Axes | None = None, colorbar: bool = True) -> Axes:
    """A ``phase_probability`` over two parameters, the first along x."""
    ax = axes_or_new(ax)
    x, y = curves["probability"].dims
    mesh = ax.pcolormesh(
        curves[x], curves[y], curves["probability"].T, vmin=0, vmax=1, rasterized=True
    )
    if colorbar:
        ax.figure.colorbar(mesh, ax=ax, label=_probability_label(curves))
    ax.set(xlabel=label_of(x), ylabel=label_of(y))
    return ax


def plot_boundary(boundary: xr.Dataset, ax: Axes | None = None, **style: Any) -> Axes:
    """A ``phase_boundary``, with the crossings along x."""
    ax = axes_or_new(ax)
    (other,) = boundary["value"].dims
    style = {"marker": "o", "linestyle": ""} | style
    ax.errorbar(boundary["value"], boundary[other], xerr=boundary["error"], **style)
    ax.set(xlabel=label_of(boundary.attrs.get("along", "crossing")), ylabel=label_of(other))
    return ax


def _probability_label(curves: xr.Dataset) -> str:
    return f"P({literal(curves.attrs.get('phase', 'phase'))})"
