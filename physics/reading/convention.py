"""A dataset that is in our convention already. It stays lazy, and changes only as asked."""

from pathlib import Path

import numpy as np
import xarray as xr

from phaselens.physics.bosons.frames import coarsen
from phaselens.physics.dataset import INPUTS
from phaselens.physics.files import open_dataset, require_no_gaps
from phaselens.physics.reading import names, roles
from phaselens.physics.reading.formats.netcdf import has_named_dimensions
from phaselens.physics.reading.labels import group_column, tidy_labels
from phaselens.physics.reading.layout import Layout
from phaselens.physics.reading.make import boundary_of
from phaselens.physics.reading.windows import label_by_windows
from phaselens.physics.runs.store import is_store


def in_our_convention(path: Path, layout: Layout) -> xr.Dataset | None:
    """The dataset, or None if it has to be read as any other file."""
    options = layout.options
    remade = (
        options.keys() - {"slices", "periodic"}
        or layout.features
        or layout.weight
        or layout.measurement_basis
    )
    if is_store(path) and remade:
        raise ValueError(
            f"{path} is a simulation's store, which states its own layout. Give it no such option."
        )
    if remade or not path.exists() or not (is_store(path) or has_named_dimensions(path)):
        return None
    dataset = open_dataset(path, accept_gaps=True)
    dims = next((dataset[name].dims for name in INPUTS if name in dataset), ())
    columns = {str(n): v.to_numpy() for n, v in dataset.variables.items() if v.dims == ("sample",)}
    # Counts and bases under other names, or a second sample axis, make it another layout.
    foreign = {*names.WEIGHTS, *names.BASES} - {"weight", "measurement_basis"}
    if (
        "sample" not in dims
        or names.first_of(sorted(foreign), columns)
        or any(map(names.is_outer_axis, dims))
    ):
        return None
    if not layout.accept_gaps and not is_store(path):
        require_no_gaps(path)
    if "slices" in options and "frames" in dataset:
        dataset = coarsen(dataset, options["slices"])
    if "periodic" in options:
        dataset = dataset.assign_attrs(boundary=boundary_of(options["periodic"]))

    varied = [roles.required_column(name, columns, "parameter") for name in layout.parameters]
    if "format_version" not in dataset.attrs:  # else its parameters are coordinates already
        varied += [name for name in columns if name.casefold() in names.PARAMETERS]
    dataset = dataset.set_coords(varied + ["measurement_basis"] * ("measurement_basis" in columns))
    size, notes = dataset.sizes["sample"], list[str]()
    if layout.windows is not None:
        phases = label_by_windows(columns, layout.windows, size)
    elif layout.label_file:
        phases = tidy_labels(roles.label_columns(layout.label_file)["label"], notes)
        if len(phases) != size:
            raise ValueError(
                f"{layout.label_file} has {len(phases):,} labels for {size:,} samples."
            )
    elif layout.labelled or layout.label or names.first_of(names.LABELS, columns):
        name = roles.find_labels(columns, layout.label or names.find("phase", columns), path)
        dataset, phases = dataset.drop_vars(name), tidy_labels(columns[name], notes)
    else:
        phases = np.full(size, "", object)
    dataset = dataset.drop_vars("phase", errors="ignore").assign_coords(phase=("sample", phases))
    if (by := roles.find_column(layout.group, names.GROUPS, columns, "group")) and by != "group":
        dataset = dataset.drop_vars([by, "group"], errors="ignore").assign_attrs(grouped_by=by)
        dataset = dataset.assign_coords(group=("sample", group_column(columns[by])))
    return (
        dataset.assign_attrs(notes=[*dataset.attrs.get("notes", []), *notes]) if notes else dataset
    )
