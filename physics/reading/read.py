"""Read a user's file, or a folder of them, into a dataset."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.bosons.frames import coarsen
from phaselens.physics.dataset import INPUTS, Columns, phase_names
from phaselens.physics.files import open_dataset
from phaselens.physics.reading import names
from phaselens.physics.reading.folders import data_files, grouped_by_file, stored_columns
from phaselens.physics.reading.make import group_column, make_dataset, per_sample, tidy_labels
from phaselens.physics.reading.names import first_of, listed
from phaselens.physics.reading.orientation import orientation, samples_first
from phaselens.physics.reading.roles import (
    column_in_words,
    find_groups,
    find_labels,
    label_columns,
    required_column,
    sort_columns,
)
from phaselens.physics.reading.snapshots import LatticeLike, lattice_sites
from phaselens.physics.reading.sources import Source, has_named_dimensions, read_source
from phaselens.physics.reading.windows import Windows, label_by_windows, window_parameters
from phaselens.physics.runs.store import is_store


def read_data(
    path: str | Path,
    *,
    label: str | int | Path | None = None,
    windows: Windows | None = None,
    group: str | int | None = None,
    parameters: Sequence[str | int] = (),
    features: str | None = None,
    samples: str | None = None,
    lattice: LatticeLike = None,
    labelled: bool = True,
    **options: Any,
) -> xr.Dataset:
    """Read netCDF, Zarr, .npy, .npz, HDF5 or a text table: one file, or a folder of them.

    Only the features reach a model. Other columns become parameters or candidate observables.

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
    labelled
        False reads data that have no labels.
    windows, samples, lattice, options
        As in :func:`make_dataset`. In a folder, ``samples="files"`` makes each file one sample.
    """
    path = Path(path)
    windows = windows if labelled else ()
    label_file = Path(str(label)) if label is not None and Path(str(label)).is_file() else None
    wanted = [*map(str, parameters), *window_parameters(windows)]
    taken = [
        str(name) for name in (None if label_file else label, group, *wanted) if name is not None
    ]
    reshaped = any(
        value is not None
        for value in (features, samples, lattice, options.get("kind"), options.get("site_type"))
    )
    if is_store(path) or has_named_dimensions(path):
        dataset = open_dataset(path)
        if not reshaped and any(
            "sample" in dataset[name].dims for name in INPUTS if name in dataset
        ):
            if options.get("slices") and "frames" in dataset:
                dataset = coarsen(dataset, options["slices"])
            return _relabelled(dataset, label, label_file, windows, group, wanted)

    files = data_files(path, label == "folder", label_file)
    sources = [read_source(file, features, taken) for file in files]
    extra = label_columns(label_file) if label_file else {}
    shape = (sites,) if (sites := lattice_sites(lattice)) else None
    samples = samples or sources[0].samples or _orientation(sources, files, extra, taken, shape)
    parts = [samples_first(source.inputs, samples) for source in sources]
    for file, part in zip(files, parts, strict=True):
        if part.shape[1:] != parts[0].shape[1:]:
            raise ValueError(
                f"Samples have the shape {parts[0].shape[1:]} in {files[0]}, but {part.shape[1:]}"
                f" in {file}."
            )
    counts = [len(part) for part in parts]
    columns = stored_columns(sources, files, counts, taken)
    for name, values in extra.items():
        if len(values) not in (sum(counts), len(files)):
            raise ValueError(
                f"{label_file} has {len(values):,} labels for {sum(counts):,} samples."
            )
        columns[name] = values if len(values) == sum(counts) else np.repeat(values, counts)

    notes = []
    labels = None
    if windows is None:
        label_name = find_labels(columns, "label" if label_file else label, path)
        labels = columns.pop(label_name)
        notes += (
            []
            if label is not None
            else [f"The labels were taken from {column_in_words(label_name)}."]
        )
    group_name = find_groups(columns, group)
    groups = columns.pop(group_name) if group_name else None
    if (
        len(pooled := set(columns.get("name", ()))) > 1
        and labels is not None
        and len(files) > len(pooled)
    ):
        mixed = pd.Series(columns["name"]).groupby(phase_names(labels)).nunique().max() > 1
        notes += [
            f"Files with different words in their names were pooled: {listed(sorted(pooled))}."
        ] * bool(mixed)
    varied, observables = sort_columns(
        columns, [required_column(name, columns, "parameter") for name in wanted], counts
    )
    if sources[0].basis is not None:
        options = {"basis": sources[0].basis} | options
    inputs = parts[0] if len(parts) == 1 else np.concatenate(parts)
    dataset = make_dataset(
        inputs,
        labels,
        groups=groups,
        parameters=varied,
        observables=observables,
        windows=windows,
        samples="rows",
        lattice=lattice,
        **options,
    )
    dataset.attrs |= {"source": path.name, "notes": notes + dataset.attrs["notes"]}
    if group_name:
        return dataset.assign_attrs(grouped_by=column_in_words(group_name).removeprefix("the "))
    return grouped_by_file(dataset, counts)


def _relabelled(
    dataset: xr.Dataset,
    label: object,
    label_file: Path | None,
    windows: Windows | None,
    group: object,
    wanted: list[str],
) -> xr.Dataset:
    """A dataset in our own convention stays lazy, and changes only as asked."""
    columns = {
        str(name): dataset[name].to_numpy()
        for name in dataset.variables
        if dataset[name].dims == ("sample",)
    }
    varied = [required_column(name, columns, "parameter") for name in wanted]
    dataset = dataset.set_coords(
        varied + [name for name in columns if name.casefold() in names.PARAMETERS]
    )
    if windows is not None:
        phases = label_by_windows(columns, windows, dataset.sizes["sample"])
    elif label_file:
        phases = tidy_labels(label_columns(label_file)["label"])
        if len(phases) != dataset.sizes["sample"]:
            raise ValueError(
                f"{label_file} has {len(phases):,} labels for {dataset.sizes['sample']:,} samples."
            )
    else:
        name = (
            "phase"
            if label is None and "phase" in columns
            else find_labels(columns, label, "The dataset")
        )
        dataset, phases = dataset.drop_vars(name), tidy_labels(columns[name])
    dataset = dataset.drop_vars("phase", errors="ignore").assign_coords(phase=("sample", phases))
    if (by := find_groups(columns, group)) and by != "group":
        dataset = dataset.drop_vars([by, "group"], errors="ignore").assign_attrs(grouped_by=by)
        dataset = dataset.assign_coords(group=("sample", group_column(columns[by])))
    return dataset


def _orientation(
    sources: list[Source],
    files: list[Path],
    extra: Columns,
    taken: list[str],
    shape: tuple[int, ...] | None,
) -> str:
    first = sources[0]
    telling = [first_of((*taken, *names.LABELS, *names.GROUPS, *names.PARAMETERS), first.stored)]
    lengths = [
        len(per_sample(name, first.stored[name]))
        for name in telling
        if name and first.stored[name].size > 1
    ]
    if len(files) == 1:
        lengths += [len(values) for values in extra.values()]
    size = math.prod(shape) if shape else None if first.basis is None else len(first.basis)
    sites = names.file_fields(files[0].stem).get("N")
    if (
        size is None
        and not lengths
        and first.inputs.ndim == 2
        and first.inputs.shape.count(sites) == 1
    ):
        size = int(sites or 0)
    return orientation([source.inputs for source in sources], next(iter(lengths), None), size)
