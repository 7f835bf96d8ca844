"""Write scans as a page, a figure, its data and its numbers."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phaselens.interpret.plain import plain
from phaselens.interpret.transitions.boundaries import confused_region
from phaselens.interpret.transitions.confusion import confusion_findings
from phaselens.interpret.transitions.scaling import Scaling
from phaselens.interpret.transitions.sizes import SizeScan
from phaselens.physics.files import replacing, save_dataset
from phaselens.reports.page import picture, render, write_json
from phaselens.reports.plots.curves import plot_confusion, plot_phase_probability, plot_scan
from phaselens.reports.plots.scaling import plot_collapse, plot_scaling
from phaselens.reports.plots.style import MARKERS, paper_figure, paper_style, save_figure

Panel = tuple[str, Callable[..., object]]  # a caption, and what draws on ``ax=``
_VERDICT = ("transition", "kind", "critical_point", "nu", "beta_over_nu", "order_parameter")


def write_scan(
    result: SizeScan, directory: str | Path, *, overwrite: bool = False, command: str | None = None
) -> Path:
    """Write ``scan.html``, ``scan.json``, the figure and its data. Returns the page's path.

    ``command`` is shown as the way to reproduce the report.
    """
    scans, folder = result.scans, Path(directory)
    single = len(result.scalings) == 1
    # With several lines there is no one verdict: each has its own.
    verdict = result.scaling if single else Scaling(None, scans[0].along)
    numbers = plain(
        {name: getattr(verdict, name) for name in _VERDICT}
        | {"scalings": result.scalings, "scans": scans, "notes": result.notes}
        | ({"extrapolated": result.extrapolated} if result.extrapolated else {})
        | {"command": command}
    )
    tables = [
        scan.curves.drop_dims("replica").assign(confused=confused_region(scan.curves))
        for scan in scans
    ]
    sizes = xr.DataArray([scan.size for scan in scans], dims="size")
    data = tables[0] if len(scans) == 1 else xr.concat(tables, sizes, join="outer")
    if verdict.curves is not None:
        data = xr.merge([data, verdict.curves], join="outer", combine_attrs="override")

    votes = _vote_panels(result)
    evidence = {key: _scaling_panels(each) for key, each in result.scalings.items()}
    panels = [*(next(iter(evidence.values())) if single else [])][:4] or votes
    page = render(
        "scan.html.jinja",
        result=result,
        command=command,
        votes=[picture(*panel) for panel in votes],
        evidence={key: [picture(*panel) for panel in own] for key, own in evidence.items()},
    )
    with paper_style():
        columns = min(len(panels), 2)
        rows = -(-len(panels) // columns)
        figure, axes = paper_figure(rows, columns, width=columns, height=2.4 * rows, squeeze=False)
        for (_, draw), ax in zip(panels, axes.flat, strict=False):
            draw(ax=ax)
        for ax in axes.flat[len(panels) :]:
            ax.remove()
        _write(figure, data, numbers, folder, overwrite)
    with replacing(folder / "scan.html", overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return folder / "scan.html"


def _vote_panels(result: SizeScan) -> list[Panel]:
    first = result.scans[0]
    caption = f"The fraction of votes for {first.phase}. Bars and bands are one standard error."

    def all_sizes(ax: Axes) -> None:
        for marker, scan in zip(cycle(MARKERS), result.scans):
            label = f"L = {scan.size}"
            plot_phase_probability(
                scan.curves, scan.crossings[None], ax, marker=marker, label=label
            )
        ax.legend()

    def one_size(index: int, ax: Axes) -> None:
        plot_scan(result.scans[index], ax)
        ax.set_title(f"L = {result.scans[index].size}" * (len(result.scans) > 1))

    if first.by is None and len(result.scans) > 1:
        return [(caption, all_sizes)]
    return [(caption, partial(one_size, index)) for index in range(len(result.scans))]


def _scaling_panels(scaling: Scaling) -> list[Panel]:
    if scaling.curves is None:
        return []
    captions = {
        "order": f"The order parameter m, the square root of {scaling.order_parameter}.",
        "ratio": "The ratio falls with the size where there is order. At a critical point it is "
        "the same for all sizes.",
        "susceptibility": "At a transition the susceptibility's peak grows as a power of the size.",
    }
    panels: list[Panel] = [
        (caption, partial(plot_scaling, scaling, name)) for name, caption in captions.items()
    ]

    def collapse(form: str, ax: Axes) -> None:
        plot_collapse(scaling.collapses[form], ax, scaling.along).set_ylabel("ln ratio")

    for form in sorted(scaling.collapses, key=lambda form: form != scaling.kind):
        quality = scaling.collapses[form].quality
        caption = (
            f"The ratio collapsed with the {form} form: χ² per degree of freedom {quality:.2g}."
        )
        panels.append((caption, partial(collapse, form)))
    return panels


def write_confusion(curve: xr.Dataset, along: str, folder: Path, overwrite: bool) -> None:
    """Write the result of ``learning_by_confusion``."""
    verdict = {"transition": "undecided", "critical_point": None, "nu": None}
    numbers = verdict | plain(curve) | {"findings": confusion_findings(curve, along)}
    with paper_style():
        figure, ax = paper_figure()
        plot_confusion(curve, along, ax)
        _write(figure, curve, numbers, folder, overwrite)


def _write(
    figure: Figure, data: xr.Dataset, numbers: dict[str, Any], folder: Path, overwrite: bool
) -> None:
    save_dataset(data, folder / "scan.nc", overwrite=overwrite)
    save_figure(figure, folder / "scan", overwrite)
    with replacing(folder / "scan.json", overwrite) as temporary:
        write_json(numbers, temporary)
