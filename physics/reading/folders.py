"""A folder of files as one set of samples."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.dataset import Columns
from phaselens.physics.reading import names
from phaselens.physics.reading.make import per_sample
from phaselens.physics.reading.names import find, listed
from phaselens.physics.reading.sources import Source, is_zarr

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


def data_files(path: Path, by_folder: bool, label_file: Path | None) -> list[Path]:
    """The file itself or those in a folder; ``by_folder``, those in its subfolders."""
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


def stored_columns(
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


def grouped_by_file(dataset: xr.Dataset, counts: list[int]) -> xr.Dataset:
    """Each file is a group, unless that leaves some phase nothing to be tested on."""
    files, phases = np.repeat(np.arange(len(counts)), counts), dataset["phase"].to_numpy()
    per_phase = pd.Series(files).groupby(phases).nunique().drop("", errors="ignore")
    if len(counts) > 1 and (per_phase > 1).all() and max(counts) > 1:
        return dataset.assign_coords(group=("sample", files)).assign_attrs(grouped_by="file")
    return dataset
