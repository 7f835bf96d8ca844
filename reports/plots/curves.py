"""Accuracy and phase probability along parameters."""

from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from phaselens.interpret.transitions.boundaries import Crossing, phase_boundary
from phaselens.interpret.transitions.scan import Scan
from phaselens.reports.plots.style import GUIDE, MARKERS, axes_or_new, bars, label_of, literal

_MAX_LINES = 4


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


def plot_scan(scan: Scan, ax: Axes | None = None) -> Axes:
    """A scan as a few curves or, if there are many, as a map with its crossings."""
    ax = axes_or_new(ax)
    if scan.by is None:
        return plot_phase_probability(scan.curves, scan.crossings[None], ax)
    if len(scan.crossings) > _MAX_LINES:
        plot_phase_map(scan.curves, ax)
        errors = (scan.by, [each.error for each in scan.crossings.values()])
        boundary = phase_boundary(scan.curves, scan.along).assign(error=errors)
        return plot_boundary(boundary, ax, color="C1")
    for marker, (value, crossing) in zip(MARKERS, scan.crossings.items(), strict=False):
        label = f"{label_of(scan.by)} = {value:.3g}"
        curve = scan.curves.sel({scan.by: value})
        plot_phase_probability(curve, crossing, ax, label=label, marker=marker)
    ax.legend()
    return ax


def plot_confusion(curve: xr.Dataset, along: str, ax: Axes | None = None) -> Axes:
    """The accuracies of ``learning_by_confusion``, beside those of guessing."""
    ax, lines = axes_or_new(ax), {"the model": curve}
    for by in set(curve["baseline"].dims) - {along}:
        lines = {f"{label_of(by)} = {v:.3g}": curve.sel({by: v}) for v in curve[by].to_numpy()}
    for index, (label, line) in enumerate(lines.items()):
        known = line.dropna(along, subset=["baseline"])
        plot_accuracy(known["accuracy"], ax, label=label)
        guessing = None if index else "guessing the larger side"
        ax.plot(known[along], known["baseline"], label=guessing, **GUIDE)
    ax.legend()
    return ax


def _probability_label(curves: xr.Dataset) -> str:
    return f"P({literal(curves.attrs.get('phase', 'phase'))})"
