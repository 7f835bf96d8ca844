"""Read a user's file, or a folder of them, into a dataset."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from phaselens.physics.dataset import phase_names
from phaselens.physics.lattice import NAMED, Lattice
from phaselens.physics.reading import names, roles
from phaselens.physics.reading.convention import in_our_convention
from phaselens.physics.reading.folders import data_files, read_parts
from phaselens.physics.reading.labels import can_be_split
from phaselens.physics.reading.layout import Layout, Part
from phaselens.physics.reading.make import axes_of, make_dataset
from phaselens.physics.reading.orientation import Axes, grid_and_shape, parse_axes, samples_first
from phaselens.physics.reading.windows import Windows
from phaselens.physics.sites import SITE_TYPES


def read_data(
    path: str | Path,
    *,
    label: str | int | Path | None = None,
    windows: Windows | None = None,
    group: str | int | None = None,
    parameters: Sequence[str | int] = (),
    features: str | None = None,
    weight: str | int | None = None,
    measurement_basis: str | int | None = None,
    accept_gaps: bool = False,
    labelled: bool | None = True,
    **options: Any,
) -> xr.Dataset:
    """Read a file, a folder or a glob, in any format that docs/datasets.md lists.

    Only the features reach a model. Other columns become parameters or candidate observables.
    The attribute ``notes`` says what was taken by default, and what was left out.

    Parameters
    ----------
    label
        A column (by name, or by position from 0), an array, a key in the files' names, or a second
        file. "name" takes the words in each file's name, and "folder" each subfolder's name.
    group
        The column or array of realizations or chains. In a folder, by default, the file.
    parameters
        Columns to scan along, beyond those with a usual name such as T.
    features
        The array of samples, or the columns as "FIRST:LAST" or as a pattern such as "s*".
    weight, measurement_basis
        The columns that say how often an outcome was measured, and in which basis.
    accept_gaps
        Read chunks that were never written as the array's fill value.
    labelled
        False reads no labels, and None reads them only if there are some.
    windows, options
        As in :func:`make_dataset`. In a folder, ``samples="files"`` makes each file one sample.
    """
    options |= {"label": label, "windows": windows, "group": group, "parameters": parameters}
    options |= {"features": features, "weight": weight, "measurement_basis": measurement_basis}
    layout = Layout.of(labelled, accept_gaps=accept_gaps, **options)
    return _read(Path(path), layout, by_size=False)[0]


def read_sizes(path: str | Path, **options: Any) -> list[xr.Dataset]:
    """As :func:`read_data`, but with one dataset for each size of sample, the smallest first."""
    return _read(Path(path), Layout.of(**options), by_size=True)


def _read(path: Path, layout: Layout, by_size: bool) -> list[xr.Dataset]:
    if (own := in_our_convention(path, layout)) is not None:
        return [own]
    notes: list[str] = []
    parts = read_parts(*data_files(path, layout, notes), layout, notes)
    sizes = _by_size(parts, layout) if by_size and len(parts) > 1 else [parts]
    return [_joined(path, alike, layout, list(notes)) for alike in sizes]


def _by_size(parts: list[Part], layout: Layout) -> list[list[Part]]:
    """Parts of one size have one L or N in their names, or else one shape but for its length."""
    alike: dict[Any, list[Part]] = defaultdict(list)
    sizes: dict[Any, list[Part]] = defaultdict(list)
    for part in parts:
        fields = names.place_fields(part.place)
        named = tuple(fields[key] for key in ("L", "N", "Lx", "Ly") if key in fields)
        alike[named or (part.inputs.shape[1:], part.letters)].append(part)
    for some in alike.values():
        axes = _axes(some, layout, _options(some, layout), [])
        sizes[(*grid_and_shape(some[0].inputs.shape, axes)[1], some[0].letters or 1)] += some
    return [sizes[shape] for shape in sorted(sizes, key=math.prod)]


def _joined(path: Path, parts: list[Part], layout: Layout, notes: list[str]) -> xr.Dataset:
    first, options = parts[0], _options(parts, layout)
    from_file = roles.label_columns(layout.label_file) if layout.label_file else {}
    if len(parts) == 1:
        first.stored, from_file = first.stored | from_file, {}
    axes = _axes(parts, layout, options, notes)
    grids, shape = [], grid_and_shape(first.inputs.shape, axes)[1]
    for part in parts:
        grid, own = grid_and_shape(part.inputs.shape, axes)
        if own != shape or (part.columns and first.columns and part.columns != first.columns):
            raise _unlike(first, part)
        grids.append(grid)
    counts = np.array([math.prod(grid) for grid in grids])
    columns = roles.gathered(parts, grids, layout, notes)
    for name, values in from_file.items():
        if len(values) not in (counts.sum(), len(parts)):
            raise ValueError(
                f"{layout.label_file} has {len(values):,} labels for {counts.sum():,} samples."
            )
        columns[name] = values if len(values) == counts.sum() else np.repeat(values, counts)

    pieces = [samples_first(part.inputs, axes) for part in parts]
    inputs = pieces[0] if len(parts) == 1 else np.concatenate(pieces)
    part_of = np.repeat(np.arange(len(parts)), counts)
    found, group = roles.assign_roles(columns, inputs, part_of, layout, path, notes)
    # A chain is a part, or a step along the first of its sample axes.
    chains = [grid[0] if len(grid) > 1 else 1 for grid in grids]
    found.setdefault(
        "groups", np.repeat(np.arange(sum(chains)), np.repeat(counts // chains, chains))
    )
    options |= {"samples": "rows", "columns": first.columns, "windows": layout.windows}
    dataset = make_dataset(inputs, **found, **options)
    dataset.attrs |= {"source": path.name, "notes": notes + dataset.attrs["notes"]}
    if group:
        return dataset.assign_attrs(grouped_by=roles.in_words(group).removeprefix("the "))
    chain = dataset["group"].to_numpy()
    by_part = np.repeat(np.arange(len(parts)), chains)[chain]
    unit = "file" if any(part.file != first.file for part in parts) else "part of the file"
    for name, groups in ((unit, by_part), ("step along the first axis", chain)):
        if 0 < groups.max() < len(inputs) - 1 and can_be_split(groups, dataset["phase"]):
            return dataset.assign_coords(group=("sample", groups)).assign_attrs(grouped_by=name)
    return dataset.drop_vars("group")


def _unlike(first: Part, other: Part) -> ValueError:
    what = "other columns" if first.inputs.shape == other.inputs.shape else other.inputs.shape
    return ValueError(
        f"{first.origin} has the shape {first.inputs.shape}, but {other.origin} has {what}. Choose"
        " the files of one size with a glob, such as 'DATA/L=8_*'."
    )


def _options(parts: list[Part], layout: Layout) -> dict[str, Any]:
    """The user's options for ``make_dataset``, over those that the files state."""
    stored, found = parts[0].stored, dict[str, Any]()
    texts = {
        n: phase_names(v)[0] for n, v in stored.items() if v.size == 1 and v.dtype.kind in "OUS"
    }
    for name, known in (("lattice", NAMED), ("site_type", SITE_TYPES)):
        if texts.get(name, "").lower() in known:
            found[name] = texts[name].lower()
    if texts.get("geometry", "").startswith('{"vectors"'):
        found["lattice"] = Lattice.from_json(texts["geometry"])
    if set(sides := texts.get("boundary", "").lower().split(", ")) <= {"open", "periodic"}:
        closed = [side == "periodic" for side in sides]
        found["periodic"] = closed if len(closed) > 1 else closed[0]
    if parts[0].basis is not None:
        found["basis"] = parts[0].basis
    return found | layout.options


def _axes(parts: list[Part], layout: Layout, options: dict[str, Any], notes: list[str]) -> Axes:
    first = parts[0]
    if "samples" in options:
        return parse_axes(options["samples"])
    if first.axes is not None:
        return first.axes
    if unlike := [part for part in parts if not part.has_shape_of(first)]:
        raise _unlike(first, unlike[0])
    usual = (*layout.taken, *names.LABELS, *names.GROUPS, *names.PARAMETERS, *names.WEIGHTS)
    stored = {name: values for name, values in first.stored.items() if values.size > 1}
    told = {name: stored[name] for each in usual if (name := names.find(each, stored))}
    sites: Any = names.place_fields(first.place).get("N")
    is_a_side = not told and first.inputs.ndim == 2 and first.inputs.shape.count(sites) == 1
    return axes_of(
        [part.inputs for part in parts], told, options, notes, int(sites) if is_a_side else None
    )
