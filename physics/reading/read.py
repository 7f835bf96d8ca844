"""Read a user's file, or a folder of them, into a dataset."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.bosons.frames import coarsen
from phaselens.physics.dataset import INPUTS, phase_names
from phaselens.physics.files import open_dataset
from phaselens.physics.reading import names
from phaselens.physics.reading.make import (
    group_column,
    lattice_extent,
    make_dataset,
    per_sample,
    tidy_labels,
)
from phaselens.physics.reading.names import find, first_of, listed, option
from phaselens.physics.reading.orientation import orientation, samples_first
from phaselens.physics.reading.sources import (
    Source,
    has_named_dimensions,
    is_zarr,
    named_arrays,
    read_source,
)
from phaselens.physics.reading.tables import read_table
from phaselens.physics.reading.windows import Windows, label_by_windows, window_parameters
from phaselens.physics.runs.store import is_store

MAX_FILES = 200_000
_SUFFIXES = {
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".npy",
    ".npz",
    ".h5",
    ".hdf5",
    ".hdf",
    ".mat",
    ".jld2",
    ".nc",
    ".zarr",
    ".pkl",
    ".pickle",
}
_NOT_DATA = re.compile(r"[._~]|readme|licen[cs]e|notes?\b", re.IGNORECASE)
_MAX_PHASES = 10

Columns = dict[str, np.ndarray]


def read_data(
    path: str | Path,
    *,
    label: str | int | Path | None = None,
    windows: Windows | None = None,
    group: str | int | None = None,
    parameters: Sequence[str | int] = (),
    features: str | None = None,
    samples: str | None = None,
    lattice: str | Sequence[int] | None = None,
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
    reshaped = any(value is not None for value in (features, samples, lattice, options.get("kind")))
    if is_store(path) or has_named_dimensions(path):
        dataset = open_dataset(path)
        if not reshaped and any(
            "sample" in dataset[name].dims for name in INPUTS if name in dataset
        ):
            if options.get("slices") and "frames" in dataset:
                dataset = coarsen(dataset, options["slices"])
            return _relabelled(dataset, label, label_file, windows, group, wanted)

    files = _data_files(path, label == "folder", label_file)
    sources = [read_source(file, features, taken) for file in files]
    extra = _label_columns(label_file) if label_file else {}
    shape = lattice_extent(lattice)
    samples = samples or sources[0].samples or _orientation(sources, files, extra, taken, shape)
    parts = [samples_first(source.inputs, samples) for source in sources]
    for file, part in zip(files, parts, strict=True):
        if part.shape[1:] != parts[0].shape[1:]:
            raise ValueError(
                f"Samples have the shape {parts[0].shape[1:]} in {files[0]}, but {part.shape[1:]}"
                f" in {file}."
            )
    counts = [len(part) for part in parts]
    columns = _stored_columns(sources, files, counts, taken)
    for name, values in extra.items():
        if len(values) not in (sum(counts), len(files)):
            raise ValueError(
                f"{label_file} has {len(values):,} labels for {sum(counts):,} samples."
            )
        columns[name] = values if len(values) == sum(counts) else np.repeat(values, counts)

    notes = []
    labels = None
    if windows is None:
        label_name = _label_name(columns, "label" if label_file else label, path)
        labels = columns.pop(label_name)
        notes += (
            [] if label is not None else [f"The labels were taken from {_in_words(label_name)}."]
        )
    group_name = _group_name(columns, group)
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
    varied, observables = _sort_columns(
        columns, [_required(name, columns, "parameter") for name in wanted], counts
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
        lattice=shape,
        **options,
    )
    dataset.attrs |= {"source": path.name, "notes": notes + dataset.attrs["notes"]}
    if group_name:
        return dataset.assign_attrs(grouped_by=_in_words(group_name).removeprefix("the "))
    return _grouped_by_file(dataset, counts)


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
    varied = [_required(name, columns, "parameter") for name in wanted]
    dataset = dataset.set_coords(
        varied + [name for name in columns if name.casefold() in names.PARAMETERS]
    )
    if windows is not None:
        phases = label_by_windows(columns, windows, dataset.sizes["sample"])
    elif label_file:
        phases = tidy_labels(_label_columns(label_file)["label"])
        if len(phases) != dataset.sizes["sample"]:
            raise ValueError(
                f"{label_file} has {len(phases):,} labels for {dataset.sizes['sample']:,} samples."
            )
    else:
        name = (
            "phase"
            if label is None and "phase" in columns
            else _label_name(columns, label, "The dataset")
        )
        dataset, phases = dataset.drop_vars(name), tidy_labels(columns[name])
    dataset = dataset.drop_vars("phase", errors="ignore").assign_coords(phase=("sample", phases))
    if (by := _group_name(columns, group)) and by != "group":
        dataset = dataset.drop_vars([by, "group"], errors="ignore").assign_attrs(grouped_by=by)
        dataset = dataset.assign_coords(group=("sample", group_column(columns[by])))
    return dataset


def _data_files(path: Path, by_folder: bool, label_file: Path | None) -> list[Path]:
    if not path.is_dir() or is_zarr(path):
        return [path]

    def contents(folder: Path) -> tuple[list[Path], list[Path]]:
        entries = [entry for entry in folder.iterdir() if not _NOT_DATA.match(entry.name)]
        folders = [entry for entry in entries if entry.is_dir() and not is_zarr(entry)]
        return [e for e in set(entries) - set(folders) if e.suffix.lower() in _SUFFIXES], sorted(
            folders
        )

    files, folders = contents(path)
    if by_folder:
        files = [file for folder in folders for file in contents(folder)[0]]
    elif folders and not files:
        raise ValueError(
            f"{path} holds the folders {listed(folder.name for folder in folders)}, which may be "
            "separate data sets. Pass one of them or, if each is a phase, --label folder."
        )
    files = [file for file in files if not (label_file and file.samefile(label_file))]
    if not 1 <= len(files) <= MAX_FILES:
        raise ValueError(
            f"{path} holds {len(files):,} data files"
            f" ({', '.join(sorted(_SUFFIXES - {'.pkl', '.pickle'}))}); it must hold 1 to"
            f" {MAX_FILES:,}."
        )
    # run2 before run10, as a list of labels would have them.
    return sorted(
        files,
        key=lambda file: [
            int(p) if p.isdecimal() else p for p in re.split(r"(?<![.\d])(\d+)(?!\d)", str(file))
        ],
    )


def _label_columns(file: Path) -> Columns:
    """A second file's labels, under "label", and any other columns that it has."""
    arrays = named_arrays(file)
    if arrays is None:
        table = read_table(file)
        one_hot = (
            table.shape[1] > 1
            and table.isin([0, 1]).all(axis=None)
            and (table.sum(axis=1) == 1).all()
        )
        arrays = (
            {"": table.to_numpy()}
            if len(table) == 1 or one_hot
            else {str(n): c for n, c in table.items()}
        )
    columns = {
        name: per_sample(str(file), array) for name, array in arrays.items() if np.ndim(array)
    }
    name = next(iter(columns)) if len(columns) == 1 else _label_name(columns, None, file)
    return {"label": columns.pop(name)} | columns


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


def _stored_columns(
    sources: list[Source], files: list[Path], counts: list[int], taken: list[str]
) -> Columns:
    """Values per sample that every file has: in its name, once for all its samples, or for each."""
    tables = []
    for source, file, count in zip(sources, files, counts, strict=True):
        fields = (
            names.file_fields(file.stem) | {"folder": file.parent.name} if len(files) > 1 else {}
        )
        table = {name: np.full(count, value, dtype=object) for name, value in fields.items()}
        for name, values in source.stored.items():
            column = (
                np.repeat(values.ravel(), count) if values.size == 1 else per_sample(name, values)
            )
            if len(column) == count:
                table[name] = column
            elif find(name, (*names.LABELS[:-1], *taken)):
                raise ValueError(
                    f"{file} has {count:,} samples, but {len(column):,} values of {name}."
                )
        tables.append(table)
    found = (find(name, table) for table in tables[:50] for name in (*taken, *names.LABELS[:-1]))
    needed = set(filter(None, found))
    for file, table in zip(files, tables, strict=True):
        for name in needed:
            if find(name, table) is None:
                raise ValueError(
                    f"{file} has no {name}, as the other files do. Move it out of the folder, or"
                    " add it."
                )
    shared = [name for name in tables[0] if all(find(name, table) is not None for table in tables)]
    joined = {
        name: np.concatenate([table[str(find(name, table))] for table in tables]) for name in shared
    }
    return {name: pd.Series(values).infer_objects().to_numpy() for name, values in joined.items()}


def _required(name: object, columns: Columns, role: str) -> str:
    found = find(name, columns)
    if found is None:
        raise ValueError(
            f"There is no column, array or file {str(name)!r} to use as the {role}. The data have"
            f" {listed(columns)}."
        )
    return found


def _group_name(columns: Columns, group: object) -> str | None:
    return first_of(names.GROUPS, columns) if group is None else _required(group, columns, "group")


def _label_name(columns: Columns, label: object, where: object) -> str:
    if label is not None:
        return _required(label, columns, "label")
    if (usual := first_of(names.LABELS, columns)) is not None:
        return usual
    # Without names to go by, only a column that can be nothing else.
    likely = [
        name
        for name, values in columns.items()
        if (
            name.isdecimal()
            or name in ("name", "folder")
            or name.startswith("arr_")
            or values.dtype.kind in "OUS"
        )
        and 2 <= len(set(phase_names(values)) - {""}) <= _MAX_PHASES
        and (values.dtype.kind != "f" or np.all(np.nan_to_num(values) % 1 == 0))
    ]
    likely = [name for name in likely if name not in ("name", "folder")] or likely
    if len(likely) != 1:
        raise ValueError(
            f"{where} does not say which values are the labels; beside the features it has"
            f" {listed(columns)}. Name a column, an array or a file with {option('label')}, or give"
            " windows such as --window 'ordered:T<2'."
        )
    return likely[0]


def _in_words(name: str) -> str:
    return (
        f"column {name}"
        if name.lstrip("-").isdecimal()
        else {"name": "the files' names"}.get(name, f"'{name}'")
    )


def _sort_columns(
    columns: Columns, wanted: list[str], counts: list[int]
) -> tuple[Columns, Columns]:
    """The parameters, which were set, and the observables, which were measured."""
    files = np.repeat(np.arange(len(counts)), counts)
    parameters = {name: columns[name] for name in wanted}
    observables: Columns = {}
    for name, values in columns.items():
        skipped = name.casefold() in (
            *names.COUNTERS,
            *names.LABELS,
            *names.GROUPS,
        ) or name.startswith("Unnamed")
        if name in wanted or skipped or len(set(values[:: -(-len(values) // 10_000)])) == 1:
            continue
        if name.casefold() in names.PARAMETERS:
            parameters[name] = values
        elif values.dtype.kind in "biuf" and not np.all(np.diff(values.astype(float)) == 1):
            per_file = (
                1 < len(counts) < len(files)
                and pd.Series(values).groupby(files).nunique().max() == 1
            )
            in_runs = 10 * np.count_nonzero(np.diff(values.astype(float))) < len(values)
            (parameters if per_file or in_runs else observables)[
                f"column_{name}" if name.isdecimal() else name
            ] = values
    return parameters, observables


def _grouped_by_file(dataset: xr.Dataset, counts: list[int]) -> xr.Dataset:
    """Each file is a group, unless that leaves some phase nothing to be tested on."""
    files, phases = np.repeat(np.arange(len(counts)), counts), dataset["phase"].to_numpy()
    per_phase = pd.Series(files).groupby(phases).nunique().drop("", errors="ignore")
    if len(counts) > 1 and (per_phase > 1).all() and max(counts) > 1:
        return dataset.assign_coords(group=("sample", files)).assign_attrs(grouped_by="file")
    return dataset
