"""Datasets on disk: simulation stores, netCDF and plain Zarr."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from phaselens.physics.dataset import require_known_format
from phaselens.physics.runs.store import Store, is_store

_LOAD_BELOW = 2**28  # bytes
_ENCODED, _RENAMED = "json_attributes", "original_names"


def require_plain_file(path: Path) -> bytes:
    """Refuse a missing file or a pickle. Returns the file's first bytes (none for a folder)."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if path.is_dir():
        return b""
    with path.open("rb") as file:
        start = file.read(512)
    protocol = start[:1] == b"\x80" and start[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05")
    text_protocol = start.startswith(
        (b"cnumpy", b"ccopy_reg", b"(dp0", b"(lp0", b"}q\x00", b"]q\x00")
    )
    torch_archive = start.startswith(b"PK") and b"data.pkl" in start
    if protocol or text_protocol or torch_archive:
        raise ValueError(
            f"{path} is a pickle, and loading one can run any code that its author likes. If you "
            "trust it, load it yourself and save the arrays with numpy.savez."
        )
    return start


def is_zarr(path: Path) -> bool:
    """Whether this folder is a Zarr group or array."""
    return path.is_dir() and any((path / n).exists() for n in ("zarr.json", ".zgroup", ".zarray"))


def zarr_arrays(path: Path) -> dict[str, Any]:
    """The arrays in a Zarr folder by their paths, unread."""
    root = zarr.open(path, mode="r")
    members = [("", root)] if isinstance(root, zarr.Array) else root.members(max_depth=None)
    return {name: item for name, item in members if isinstance(item, zarr.Array)}


def zarr_gaps(path: Path) -> dict[str, str]:
    """The arrays that lack chunks, which Zarr reads as a fill value.

    Zarr also leaves out a chunk that holds nothing but that value. That is taken to be the reason
    for text, and for a column with no chunk at all, such as a field that is always 0.
    """
    gaps = {}
    for name, array in zarr_arrays(path).items() if is_zarr(path) else ():
        lost = array.nchunks - array.nchunks_initialized
        blank = array.ndim < 2 and (lost == array.nchunks or array.fill_value != array.fill_value)
        if lost > 0 and array.dtype.kind in "biufc" and not blank:
            gaps[name] = f"{lost:,} of its {array.nchunks:,} chunks are missing"
    return gaps


def gap_error(path: object, name: str, gap: str) -> ValueError:
    """The refusal of an array with parts that were never written."""
    return ValueError(
        f"In {path}, {name or 'the array'} is incomplete: {gap}. Those parts would read as zeros or"
        " another fill value. If that is what they hold, pass --accept-gaps (accept_gaps=True in"
        " Python)."
    )


def require_no_gaps(path: Path) -> None:
    """Refuse a Zarr folder that lacks chunks."""
    for name, gap in zarr_gaps(path).items():
        raise gap_error(path, name, gap)


def open_dataset(
    path: str | Path, *, partial: bool = False, accept_gaps: bool = False
) -> xr.Dataset:
    """Open a simulation's store, a netCDF file or a Zarr folder.

    Datasets above 256 MiB stay on disk until they are used. An unfinished store is refused,
    unless ``partial`` asks for its finished samples. So is another program's Zarr folder that
    lacks chunks, unless ``accept_gaps``. For other formats see :func:`read_data`.
    """
    path = Path(path)
    require_plain_file(path)
    if is_store(path):
        dataset = Store(path).read(partial=partial)
    else:
        dataset = open_with_xarray(path)
        if not accept_gaps:
            require_no_gaps(path)
    return dataset.load() if dataset.nbytes < _LOAD_BELOW else dataset


def open_with_xarray(path: Path, group: str = "") -> xr.Dataset:
    """One group of a netCDF file or a Zarr folder."""
    source: Any = path
    engine = "scipy" if require_plain_file(path).startswith(b"CDF") else "h5netcdf"
    try:
        if path.is_dir():
            # In format 2, xarray takes the fill value for "missing", and it is often a real 0.
            # open_dataset accepts this option too, but does not pass it on.
            source = xr.backends.ZarrStore.open_group(
                path / group, consolidated=False, use_zarr_fill_value_as_mask=False
            )
            engine, group = "store", ""
        within: dict[str, Any] = {"group": group} if group else {}
        dataset = xr.open_dataset(source, engine=engine, decode_timedelta=False, **within)
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(
            f"{path} is not a phaselens store, a netCDF file or a Zarr group."
        ) from error
    require_known_format(int(dataset.attrs.get("format_version", 0)), path)
    for name in json.loads(dataset.attrs.pop(_ENCODED, "[]")):
        dataset.attrs[name] = json.loads(dataset.attrs[name])
    dataset = dataset.rename(json.loads(dataset.attrs.pop(_RENAMED, "{}")))
    for name, array in zarr_arrays(path).items() if (path / ".zgroup").exists() else ():
        # In a column, any fill value but 0 does mean "missing".
        if name in dataset and array.ndim == 1 and array.dtype.kind in "iuf" and array.fill_value:
            missing = dataset[name].to_numpy() == array.fill_value
            dataset = (
                dataset.assign({name: dataset[name].variable.where(~missing)})
                if missing.any()
                else dataset
            )
    if "phase" in dataset and dataset["phase"].dtype.kind in "UT":
        dataset["phase"] = dataset["phase"].astype(object)
    if dataset.nbytes < _LOAD_BELOW:
        with dataset:
            return dataset.load().drop_encoding()
    large = {
        name: values.chunk({values.dims[0]: "auto"} | dict.fromkeys(values.dims[1:], -1))
        for name, values in dataset.data_vars.items()
        if values.ndim > 1
    }
    return dataset.assign(large).drop_encoding()


def save_dataset(dataset: xr.Dataset, path: str | Path, *, overwrite: bool = False) -> None:
    """Write one netCDF file to share. Complex values, long names and any JSON attribute survive."""
    encoded = {
        name: json.dumps(value, default=lambda array: array.tolist())
        for name, value in dataset.attrs.items()
        if not _fits_netcdf(value)
    }
    plain = dataset.drop_encoding().assign_attrs(encoded | {_ENCODED: json.dumps(list(encoded))})
    # In netCDF, a slash would start a group.
    safe = {name: str(name).replace("/", "∕") for name in plain.variables if "/" in str(name)}
    if safe:
        plain = plain.rename(safe).assign_attrs(
            {_RENAMED: json.dumps({v: k for k, v in safe.items()})}
        )
    compressed = {
        name: {"zlib": True, "complevel": 1} for name in plain if plain[name].dtype == np.int8
    }
    with replacing(Path(path), overwrite) as temporary:
        plain.to_netcdf(temporary, engine="h5netcdf", encoding=compressed)


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A temporary path that takes the place of ``path`` only once it is written whole."""
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Pass overwrite=True to replace it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        yield Path(folder) / path.name
        (Path(folder) / path.name).replace(path)


def _fits_netcdf(value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return False
    return isinstance(value, str | float | np.number) or (
        isinstance(value, int) and abs(value) < 2**63
    )
