"""The pictures in a report, as data that a page can embed."""

from matplotlib.axes import Axes

from phaselens.interpret.transitions.boundaries import phase_boundary
from phaselens.interpret.transitions.scan import Scan
from phaselens.reports.page import picture  # noqa: F401
from phaselens.reports.plots import curves
from phaselens.reports.plots.style import MARKERS, label_of

_MAX_LINES = 4


def plot_scan(scan: Scan, ax: Axes) -> None:
    """A scan as a few curves or, if there are many, as a map with its boundary."""
    if scan.by is None:
        curves.plot_phase_probability(scan.curves, scan.crossings[None], ax)
    elif len(scan.crossings) <= _MAX_LINES:
        for marker, (value, crossing) in zip(MARKERS, scan.crossings.items(), strict=False):
            label = f"{label_of(scan.by)} = {value:.3g}"
            curves.plot_phase_probability(
                scan.curves.sel({scan.by: value}), crossing, ax, label=label, marker=marker
            )
        ax.legend()
    else:
        curves.plot_phase_map(scan.curves, ax)
        curves.plot_boundary(phase_boundary(scan.curves, scan.along), ax, color="C1")
