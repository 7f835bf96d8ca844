"""Samples and terms on their lattice."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from scipy.spatial import KDTree

from phaselens.reports.plots.style import axes_or_new, literal

_EMPTY = "0.82"


def is_planar(picture: xr.DataArray) -> bool:
    """Whether it is drawn on a lattice of two dimensions or more."""
    return "y" in picture.coords and bool(np.ptp(picture["y"].to_numpy()))


def _shades(picture: xr.DataArray) -> np.ndarray:
    return matplotlib.colormaps[picture.attrs["colours"]](0.08 + 0.84 * picture.to_numpy())


def _draw_sites(picture: xr.DataArray, ax: Axes, is_term: bool) -> None:
    places, colours = np.column_stack([picture["x"], picture["y"]]), _shades(picture)
    spacing = np.median(KDTree(places).query(places, [2])[0]) if len(places) > 1 else 1.0
    if is_term:
        colours[np.isclose(picture, 0.5)] = matplotlib.colors.to_rgba(_EMPTY)
    if "dx" in picture.coords:
        half = 0.9 * np.column_stack([picture["dx"], picture["dy"]])
        width = min(30 / np.ptp(places[:, 0]), 3) * np.where(
            is_term & np.isclose(picture, 0.5), 0.4, 1
        )
        lines = list(np.stack([places - half, places + half], axis=1))
        ax.add_collection(LineCollection(lines, colors=colours, linewidths=width))
    else:
        size = spacing * (0.62 if is_term else 1.0)
        style: dict[str, Any] = {
            "facecolors": colours,
            "edgecolors": "none",
            "rasterized": not is_term,
        }
        ax.add_collection(
            EllipseCollection(
                size, size, 0, units="xy", offsets=places, offset_transform=ax.transData, **style
            )
        )
    low, high = places.min(axis=0) - 0.7 * spacing, places.max(axis=0) + 0.7 * spacing
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()


def _row_of_axes(ax: Any, count: int) -> np.ndarray:
    if ax is not None:
        return np.atleast_1d(ax)
    from matplotlib import pyplot

    return pyplot.subplots(1, count, squeeze=False)[1][0]


def plot_samples(pictures: Sequence[xr.DataArray], ax: Any = None) -> Any:
    """One phase of ``Explanation.examples``. On a plane each sample takes one of the axes."""
    if is_planar(pictures[0]):
        axes = _row_of_axes(ax, len(pictures))
        for picture, own in zip(pictures, axes, strict=True):
            _draw_sites(picture, own, False)
        return axes
    ax = axes_or_new(ax)
    if "x" in pictures[0].coords:
        rows = [_shades(picture.sortby("x")) for picture in pictures]
        ax.imshow(rows, aspect="auto", interpolation="none")
        ax.hlines(np.arange(1, len(rows)) - 0.5, *ax.get_xlim(), color="white", linewidth=4)
        ax.set(xlabel="site", yticks=[])
        ax.spines[:].set_visible(False)
    else:
        for picture in pictures:
            ax.plot(picture, linewidth=0.6, rasterized=True)
        ax.set(xlabel=str(pictures[0].dims[0]), ylabel=str(pictures[0].name))
    return ax


def plot_terms(drawings: Mapping[str, xr.DataArray], ax: Any = None) -> Any:
    """``Contrast.drawings``: each term on a patch of the lattice, in one of the axes."""
    axes = _row_of_axes(ax, len(drawings))
    for (symbol, drawing), own in zip(drawings.items(), axes, strict=True):
        _draw_sites(drawing, own, True)
        own.set_title(literal(symbol), fontsize=min(10, 380 / (len(symbol) * len(axes))))
    return axes
