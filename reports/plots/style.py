"""The look that all plots share."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phaselens.physics.files import replacing

COLUMN = 3.375  # inches, in the Physical Review
MARKERS = "os^vDP*X<>"
GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.6, "linestyle": "--", "zorder": 0}
_SYMBOLS = {
    "energy_density": "energy density ε",
    "mu": "μ",
    "ipr:I_2": "IPR",
    "ipr": "IPR",
    "winding_squared": "W²",
}


def paper_style(*changes: Any) -> AbstractContextManager[None]:
    """A context with journal-sized, colour-blind-safe defaults, then any styles of your own."""
    return matplotlib.style.context([Path(__file__).with_name("paper.mplstyle"), *changes])


def paper_figure(
    rows: int = 1, columns: int = 1, *, width: float = 1, height: float = 2.5, **options: Any
) -> tuple[Figure, Any]:
    """A figure ``width`` journal columns wide and ``height`` inches high, and its axes."""
    figure = Figure((width * COLUMN, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or new ones that a notebook will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots()[1]


def literal(text: object) -> str:
    """Users' text, safe from being read as mathematics, or hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def label_of(name: object) -> str:
    """A variable's name as it reads on an axis."""
    return _SYMBOLS.get(str(name)) or literal(str(name).replace("_", " ").replace(":", ": "))


def bars(estimates: Any) -> tuple[Any, Any]:
    """The values of an array with an ``estimate`` dimension, and its error bars' two lengths."""
    value, low, high = estimates.transpose("estimate", ...).to_numpy()
    return value, [(value - low).clip(min=0), (high - value).clip(min=0)]


def save_figure(figure: Figure, stem: Path, overwrite: bool) -> None:
    """Write ``stem.pdf`` and ``stem.png``."""
    for suffix in (".pdf", ".png"):
        with replacing(stem.with_name(stem.name + suffix), overwrite) as temporary:
            figure.savefig(temporary)
