"""Boxes and arrows, for the schematics."""

from collections.abc import Sequence
from itertools import pairwise

from matplotlib.axes import Axes


def draw_layers(ax: Axes, layers: Sequence[str]) -> None:
    """A row of labelled boxes, each pointing to the next."""
    box = {"boxstyle": "round,pad=0.4", "facecolor": "#e3eff7", "edgecolor": "C0", "linewidth": 0.6}
    places = [(index + 0.5) / len(layers) for index in range(len(layers))]
    texts = [
        ax.text(x, 0.5, text, ha="center", va="center", bbox=box, size=7)
        for x, text in zip(places, layers, strict=True)
    ]
    for before, after in pairwise(texts):
        arrow = {"arrowstyle": "->", "linewidth": 0.7, "shrinkA": 3, "shrinkB": 3}
        ax.annotate("", (0, 0.5), (1, 0.5), xycoords=after, textcoords=before, arrowprops=arrow)
    ax.set_axis_off()
