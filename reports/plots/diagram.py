"""A phase diagram, and the order parameters that mark its regions."""

from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from scipy.spatial import KDTree

from phaselens.interpret.transitions.diagram import PhaseDiagram
from phaselens.reports.plots.style import MARKERS, axes_or_new, label_of, literal

_PIXELS = 300


def plot_diagram(diagram: PhaseDiagram, ax: Axes | None = None) -> Axes:
    """The map of the phases. Crosses are the uncertain points."""
    ax, points = axes_or_new(ax), diagram.points
    names, x = list(diagram.phases), points[diagram.along].to_numpy()
    y = points[diagram.by].to_numpy() if diagram.by else np.zeros(len(x))
    colours = ListedColormap([to_rgba(f"C{index}", 0.25) for index in range(len(names))])
    likeliest = np.array([names.index(name) for name in points["likeliest"].to_numpy()])
    _fill(ax, x, y, likeliest, cmap=colours, vmin=-0.5, vmax=len(names) - 0.5)
    size = np.clip(1500 / len(x), 0.5, 12)
    marks = [(name, f"C{k}", mark) for k, (name, mark) in enumerate(zip(names, cycle(MARKERS)))]
    for name, colour, marker in (*marks, ("", "k", "x")):
        if (own := points["phase"].to_numpy() == name).any():
            label = literal(name or "uncertain")
            ax.scatter(
                x[own],
                y[own],
                size,
                colour,
                marker=marker,
                linewidths=0.7 * (not name),
                label=label,
            )
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=4 if sum(map(len, names)) < 36 else 2,
        columnspacing=0.6,
        handletextpad=0,
        markerscale=(12 / size) ** 0.5,
    )
    ax.set(xlabel=label_of(diagram.along), ylabel=label_of(diagram.by or ""))
    if diagram.by is None:
        ax.set_yticks([])
    return ax


def plot_term(diagram: PhaseDiagram, term: str, ax: Axes | None = None) -> Axes:
    """The mean of one of the terms in the regions' formulas."""
    ax, mean = axes_or_new(ax), diagram.points["mean"].sel(term=term)
    label = literal(mean["symbol"].item())
    if diagram.by is None:
        ax.plot(mean[diagram.along], mean, marker="o", linestyle="")
    else:
        mesh = _fill(ax, mean[diagram.along], mean[diagram.by], mean.to_numpy())
        ax.figure.colorbar(mesh, ax=ax, label=label)
    ax.set(xlabel=label_of(diagram.along), ylabel=label_of(diagram.by) if diagram.by else label)
    return ax


def _fill(
    ax: Axes,
    x: np.ndarray | xr.DataArray,
    y: np.ndarray | xr.DataArray,
    values: np.ndarray,
    **style: Any,
) -> Any:
    """Paint each place with the value of its nearest point, which need not lie on a grid."""
    places, edges = np.column_stack([x, y]), []
    for column in places.T:
        margin = np.ptp(column) / (2 * min(len(set(column)), 40) - 2) if np.ptp(column) else 1
        edges.append(np.linspace(column.min() - margin, column.max() + margin, _PIXELS))
    scale = np.ptp(edges, axis=1)
    nearest = KDTree(places / scale).query(np.stack(np.meshgrid(*edges), axis=-1) / scale)[1]
    extent = (*edges[0][[0, -1]], *edges[1][[0, -1]])
    return ax.imshow(
        values[nearest],
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="nearest",
        **style,
    )
