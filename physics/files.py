"""Datasets on disk: simulation stores, netCDF and plain Zarr."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from phaselens.physics.dataset import require_known_format
from phaselens.physics.runs.store import Store, is_store

_LOAD_BELOW = 2**28  # bytes
_ENCODED = "json_attributes"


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


def open_dataset(path: str | Path, *, partial: bool = False) -> xr.Dataset:
    """Open a simulation's store, a netCDF file or a Zarr folder.

    Datasets above 256 MiB stay on disk until they are used. An unfinished store is refused,
    unless ``partial`` asks for its finished samples. For other formats see :func:`read_data`.
    """
    path = Path(path)
    start = require_plain_file(path)
    if is_store(path):
        dataset = Store(path).read(partial=partial)
    else:
        dataset = _open_with_xarray(path, start)
    return dataset.load() if dataset.nbytes < _LOAD_BELOW else dataset


def _open_with_xarray(path: Path, start: bytes) -> xr.Dataset:
    source: Any = path
    engine = "scipy" if start.startswith(b"CDF") else "h5netcdf"
    try:
        if path.is_dir():
            # In format 2, xarray takes the fill value for "missing", and it is often a real 0.
            # open_dataset accepts this option too, but does not pass it on.
            engine, source = (
                "store",
                xr.backends.ZarrStore.open_group(
                    path, consolidated=False, use_zarr_fill_value_as_mask=False
                ),
            )
        dataset = xr.open_dataset(source, engine=engine, decode_timedelta=False)
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(
            f"{path} is not a phaselens store, a netCDF file or a Zarr group."
        ) from error
    require_known_format(int(dataset.attrs.get("format_version", 0)), path)
    for name in json.loads(dataset.attrs.pop(_ENCODED, "[]")):
        dataset.attrs[name] = json.loads(dataset.attrs[name])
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
