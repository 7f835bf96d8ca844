"""One file of any format, as its samples and whatever is stored beside them."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
import zarr

from phaselens.physics.checks import require_memory
from phaselens.physics.files import open_dataset, require_plain_file
from phaselens.physics.reading.columns import column_name, feature_columns
from phaselens.physics.reading.names import LABELS, SAMPLE_WORDS, find, listed, option
from phaselens.physics.reading.tables import read_table, require_numbers

_HDF5_CONVENTIONS = {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"}


@dataclass
class Source:
    """``samples`` is the orientation of ``inputs``, where the file itself shows it.

    ``stored`` holds arrays with a value per sample, and single values that go for the whole file.
    """

    inputs: np.ndarray
    stored: dict[str, np.ndarray] = field(default_factory=dict)
    samples: str | None = None
    basis: np.ndarray | None = None


def is_zarr(path: Path) -> bool:
    """Whether this folder is a Zarr group or array."""
    return any((path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))


def has_named_dimensions(path: Path) -> bool:
    """Whether xarray wrote this file, or could have."""
    if require_plain_file(path).startswith(b"CDF"):
        return True
    if path.is_dir():
        return (
            is_zarr(path)
            and all(
                getattr(array.metadata, "dimension_names", None)
                or "_ARRAY_DIMENSIONS" in array.attrs
                or not array.ndim
                for array in _zarr_arrays(path).values()
            )
            and "" not in _zarr_arrays(path)
        )
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return any("DIMENSION_LIST" in item.attrs for item in _own_items(file).values())


def read_source(path: Path, features: str | None, taken: list[str]) -> Source:
    """Read a file. ``taken`` names the columns or arrays that are known not to be features."""
    arrays = named_arrays(path)
    if arrays is not None:
        return _from_arrays(arrays, features, taken, path)
    table = read_table(path)
    if table.shape[1] == 1:
        return Source(require_numbers(table, path).ravel())
    chosen = feature_columns(table, features, taken)
    names = [str(name) for name in table.columns]
    others = np.setdiff1d(np.arange(len(names)), chosen)
    if twice := [names[n] for n in others if names[n] and names.count(names[n]) > 1]:
        raise ValueError(f"{path} has two columns named {twice[0]}.")
    aliases = {column_name(name, names): name for name in taken}
    stored = {aliases.get(names[n], names[n]): table.iloc[:, n].to_numpy() for n in others}
    inputs = require_numbers(table.iloc[:, chosen], path)
    if not isinstance(table.columns[0], str):
        return Source(inputs, stored, "rows" if stored else None)
    if SAMPLE_WORDS.search(names[chosen[0]]) and not any(
        find(name, stored) for name in (*LABELS, *taken)
    ):
        return Source(inputs, {}, "columns")
    numbered_only = names[chosen[0]].isdecimal() and not any(stored)
    return Source(inputs, stored, None if numbered_only else "rows")


def named_arrays(path: Path) -> dict[str, Any] | None:
    """The arrays in a binary file, or None for a text file."""
    start = require_plain_file(path)
    try:
        if has_named_dimensions(path):
            dataset = open_dataset(path)
            scalars = {name: np.asarray(v) for name, v in dataset.attrs.items() if np.isscalar(v)}
            return scalars | {str(name): dataset[name] for name in dataset.variables}
        if path.is_dir():
            return _loaded(_zarr_arrays(path), path)
        if start.startswith((b"\x93NUMPY", b"PK")):
            return _numpy_arrays(path)
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                items = _own_items(file)
                scalars = {
                    name: np.asarray(value)
                    for item in (file, *items.values())
                    for name, value in item.attrs.items()
                    if np.isscalar(value) and name not in _HDF5_CONVENTIONS
                }
                return scalars | _loaded(
                    {n: i for n, i in items.items() if isinstance(i, h5py.Dataset)}, path
                )
    except (OSError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged or was cut short: {error}") from error
    return None


def _own_items(file: Any) -> dict[str, Any]:
    """Groups and datasets by their paths. Links to other files are not followed."""
    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)
    return items


def _zarr_arrays(path: Path) -> dict[str, Any]:
    root = zarr.open(path, mode="r")
    return {"": root} if isinstance(root, zarr.Array) else dict(root.arrays())


def _loaded(arrays: dict[str, Any], path: Path) -> dict[str, np.ndarray]:
    require_memory(
        2 * sum(array.nbytes for array in arrays.values()),
        f"Reading {path}",
        "Save it as netCDF, which is read in pieces.",
    )
    return {name: _complex(np.asarray(array[()])) for name, array in arrays.items()}


def _complex(array: np.ndarray) -> np.ndarray:
    """MATLAB and Julia store complex numbers as pairs of fields."""
    parts = array.dtype.names or ()
    if [name[0].lower() for name in parts] == ["r", "i"]:
        return array[parts[0]] + 1j * array[parts[1]]
    return array


def _numpy_arrays(path: Path) -> dict[str, np.ndarray]:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if not all(name.endswith(".npy") for name in archive.namelist()):
                raise ValueError(
                    f"{path} is a spreadsheet or an archive, not an .npz file. Save it as CSV, or"
                    " unpack it."
                )
            size = sum(member.file_size for member in archive.infolist())
    require_memory(2 * size, f"Reading {path}", "Save it as netCDF, which is read in pieces.")
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            return {"": content} if isinstance(content, np.ndarray) else dict(content)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise ValueError(f"{path} is damaged or was cut short: {error}") from error
        raise ValueError(
            f"{path} holds Python objects as a pickle, and loading one can run any code that its "
            "author likes. Save arrays of numbers, and names with .astype(str)."
        ) from error


def _from_arrays(
    arrays: dict[str, Any], features: str | None, taken: list[str], path: Path
) -> Source:
    short = [name.rpartition("/")[2] for name in arrays]
    arrays = {
        own if short.count(own) == 1 and name not in (features, *taken) else name: array
        for own, (name, array) in zip(short, arrays.items(), strict=True)
    }
    for real, imaginary in (("real", "imag"), ("re", "im")):
        for name in [name for name in arrays if name.endswith(real)]:
            if (twin := name.removesuffix(real) + imaginary) in arrays:
                arrays[name] = arrays[name] + 1j * arrays.pop(twin)
    sizes = {
        name: array.size
        for name, array in arrays.items()
        if array.dtype.kind in "biufc" and not find(name, taken)
    }
    largest = [name for name, size in sizes.items() if size == max(sizes.values())]
    rivals = [
        name
        for name in sizes
        if largest
        and arrays[name].ndim > 1
        and arrays[name].shape[1:] == arrays[largest[0]].shape[1:]
    ]
    obvious = largest[0] if len({*largest, *rivals}) == 1 else None
    chosen = obvious if features is None else find(features, arrays)
    if chosen is None:
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise ValueError(
            f"Name the array of samples in {path} with {option('features')}. It holds {shapes}."
        )
    inputs, samples = arrays.pop(chosen), None
    if isinstance(inputs, xr.DataArray):
        inputs, samples = _by_dimension(inputs, arrays, taken)
    basis = arrays.pop(key) if (key := find("basis", arrays)) else None
    stored = {
        name: np.asarray(array)
        for name, array in arrays.items()
        if array.size == 1 or array.size == max(array.shape) or find(name, (*LABELS, *taken))
    }
    return Source(np.asarray(inputs), stored, samples, None if basis is None else np.ravel(basis))


def _by_dimension(
    inputs: xr.DataArray, arrays: dict[str, Any], taken: list[str]
) -> tuple[xr.DataArray, str | None]:
    """Samples run along the labels' dimensions and any named so, such as (T, snapshot)."""
    variables = {name: array for name, array in arrays.items() if isinstance(array, xr.DataArray)}
    # A dimension named y is the lattice's, and not the labels.
    telling = [
        a for name, a in variables.items() if find(name, (*LABELS, *taken)) and a.dims != ("y",)
    ]
    along = [
        d for d in inputs.dims if SAMPLE_WORDS.search(str(d)) or any(d in a.dims for a in telling)
    ]
    if not along:
        return inputs, None
    require_memory(
        2 * inputs.nbytes,
        "Reading the samples",
        "Name the variable as docs/datasets.md does, and it is read in pieces.",
    )
    inputs = inputs.transpose(*along, ...)
    grid = inputs.isel(dict.fromkeys(inputs.dims[len(along) :], 0), drop=True)
    for name, array in variables.items():
        if set(array.dims) <= set(along):
            arrays[name] = array.broadcast_like(grid).transpose(*along).to_numpy().ravel()
        elif name != "basis":
            del arrays[name]
    return xr.DataArray(inputs.to_numpy().reshape(-1, *inputs.shape[len(along) :])), "rows"
