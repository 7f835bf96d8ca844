"""An order parameter at several sizes, and its collapse."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from phaselens.interpret.transitions.collapse import Collapse
from phaselens.interpret.transitions.scaling import Scaling
from phaselens.reports.plots.style import GUIDE, MARKERS, axes_or_new, label_of

_LABELS = {
    "order": r"order parameter $\langle m \rangle$",
    "ratio": r"ratio $\langle m^2 \rangle / \langle m \rangle^2 - 1$",
    "susceptibility": "susceptibility $N$ var $m$",
}


def plot_scaling(scaling: Scaling, quantity: str = "ratio", ax: Axes | None = None) -> Axes:
    """The "order", "ratio" or "susceptibility" of each size. A band marks the critical point."""
    if scaling.curves is None or quantity not in _LABELS:
        raise ValueError(f"There is no curve of {quantity!r} to draw.")
    ax = axes_or_new(ax)
    for marker, size in zip(cycle(MARKERS), scaling.curves["size"].to_numpy()):
        own = scaling.curves.sel(size=size).dropna(scaling.along, subset=[quantity])
        error = own[f"{quantity}_error"]
        ax.errorbar(own[scaling.along], own[quantity], error, marker=marker, label=f"L = {size}")
    if point := scaling.critical_point:
        ax.axvspan(point.low, point.high, color="0.88", linewidth=0, zorder=0)
        ax.axvline(point.value, **GUIDE)
    if quantity == "ratio" and (scaling.curves[quantity] > 0).any():
        ax.set_yscale("log", nonpositive="clip")
    ax.set(xlabel=label_of(scaling.along), ylabel=_LABELS[quantity])
    ax.legend()
    return ax


def plot_collapse(found: Collapse, ax: Axes | None = None, along: str = "x") -> Axes:
    """A data collapse, a little beyond the points that were fitted. The others are pale."""
    ax, points = axes_or_new(ax), found.points
    reach = 1.3 * abs(points["scaled_parameter"][points["used"]]).max()
    shown = abs(points["scaled_parameter"]) <= reach
    for index, (marker, size) in enumerate(zip(cycle(MARKERS), np.unique(points["size"]))):
        for used in (True, False):
            own = points.isel(point=shown & (points["size"] == size) & (points["used"] == used))
            ax.errorbar(
                own["scaled_parameter"],
                own["scaled_value"],
                own["scaled_error"],
                marker=marker,
                linestyle="",
                color=f"C{index}",
                alpha=1 if used else 0.3,
                label=f"L = {size:g}" if used else None,
            )
    stretch = r"$L^{1/\nu}$" if found.nu else r"$\ln^2(L/L_0)$ / const"
    distance = f"({label_of(along)} − {found.critical_point.value:.4g})"
    ax.set(xlabel=f"{distance} {stretch}", ylabel="scaled value")
    ax.legend()
    return ax
