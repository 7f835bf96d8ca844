"""Where the model changes its vote."""

from functools import partial

from phaselens.interpret.explanation import Explanation
from phaselens.reports.page import Section, picture
from phaselens.reports.plots.curves import plot_scan


def crossing(result: Explanation) -> Section | None:
    """The scan over the unlabelled samples."""
    if (scan := result.scan) is None:
        return None
    caption = f"The share of votes for {scan.phase}. Bars and bands are one standard error."
    return Section(
        "The crossing",
        repr(scan).splitlines(),
        pictures=[picture(caption, partial(plot_scan, scan))],
    )
