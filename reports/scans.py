"""Write scans as a figure, its data and its numbers."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret.estimates import with_error
from phaselens.interpret.explanation import plain
from phaselens.interpret.transitions.boundaries import confused_region, extrapolate
from phaselens.interpret.transitions.scan import Scan
from phaselens.physics.files import replacing, save_dataset
from phaselens.reports.pictures import plot_scan
from phaselens.reports.plots.curves import plot_accuracy
from phaselens.reports.plots.style import GUIDE, paper_figure, paper_style, save_figure
from phaselens.reports.report import write_json


def write_scans(scans: list[Scan], folder: Path, overwrite: bool) -> str:
    """Write scans of one or more sizes, and return their findings."""
    if len({scan.size for scan in scans}) < len(scans):
        raise ValueError(
            f"Extrapolation needs different sizes, not {[scan.size for scan in scans]}."
        )
    lines, numbers = [], plain({"scans": scans})
    for scan in scans:
        prefix = f"L = {scan.size}: " * (len(scans) > 1)
        lines += [prefix + line for line in repr(scan).splitlines()]
    for value in scans[0].crossings if len(scans) > 1 else ():
        found = [scan.crossings.get(value) for scan in scans]
        if all(each is not None and each.status == "one" for each in found):
            values, errors = np.transpose([(each.value, each.error) for each in found if each])
            fit = extrapolate([scan.size or np.nan for scan in scans], values, errors)
            numbers.setdefault("extrapolated", {}).update(plain({value: fit}))
            lines.append(f"1/L → 0{scans[0].line(value)}: {with_error(fit['limit'], fit['error'])}")

    tables = [
        scan.curves.drop_dims("replica").assign(confused=confused_region(scan.curves))
        for scan in scans
    ]
    sizes = xr.DataArray([scan.size for scan in scans], dims="size")
    with paper_style():
        figure, axes = paper_figure(len(scans), height=2.3 * len(scans), squeeze=False)
        for scan, ax in zip(scans, axes.flat, strict=True):
            plot_scan(scan, ax)
            ax.set_title(f"L = {scan.size}" * (len(scans) > 1))
        data = tables[0] if len(scans) == 1 else xr.concat(tables, sizes, join="outer")
        return _write(figure, data, numbers, lines, folder, overwrite)


def write_confusion(curve: xr.Dataset, folder: Path, overwrite: bool) -> str:
    """Write the result of ``learning_by_confusion``, and return its finding."""
    (along,) = curve["baseline"].dims
    peak = curve.attrs["peak"]
    line = f"The accuracy has no clear peak inside the range of {along}."
    if peak is not None:
        line = f"The accuracy peaks at {along} = {peak:.4g} ± {curve.attrs['peak_error']:.2g}."
    elif curve.attrs.get("clearance", 0) > 1:
        line += (
            f" A maximum at {curve.attrs['maximum']:.4g} stands {curve.attrs['clearance']:.1f} "
            "errors clear, where 3 are needed. More samples would settle it."
        )
    with paper_style():
        figure, ax = paper_figure()
        plot_accuracy(curve["accuracy"], ax, label="the model")
        ax.plot(curve[along], curve["baseline"], label="guessing the larger side", **GUIDE)
        ax.legend()
        return _write(figure, curve, plain(curve), [line], folder, overwrite)


def _write(
    figure: Figure,
    data: xr.Dataset,
    numbers: dict[str, Any],
    lines: list[str],
    folder: Path,
    overwrite: bool,
) -> str:
    save_dataset(data, folder / "scan.nc", overwrite=overwrite)
    save_figure(figure, folder / "scan", overwrite)
    with replacing(folder / "scan.json", overwrite) as temporary:
        write_json(numbers, temporary)
    return "\n".join([*lines, f"\nThe figure and its data are in {folder}"])
