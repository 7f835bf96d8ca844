"""One module for each format. Each turns a file into named arrays, and decides nothing else."""

import gzip
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path

import h5py

from phaselens.physics.checks import format_bytes
from phaselens.physics.files import is_zarr, require_plain_file
from phaselens.physics.reading.formats import hdf5, json, matlab, netcdf, npy, sheets, text, zarr
from phaselens.physics.reading.formats.content import Content
from phaselens.physics.reading.formats.mcising import with_lattice

SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".xlsx", ".parquet", ".npy", ".npz"),
    *(".h5", ".hdf5", ".hdf", ".mat", ".jld2", ".nc", ".zarr", ".gz", ".pkl", ".pickle"),
)

# The first that recognises a file, from its path and first bytes, reads it. The rest is text.
_FORMATS: list[tuple[Callable[[Path, bytes], object], Callable[[Path], Content]]] = [
    (lambda path, start: netcdf.has_named_dimensions(path), netcdf.load),
    (lambda path, start: is_zarr(path), zarr.load),
    (lambda path, start: start.startswith(b"PAR1"), sheets.load_parquet),
    (lambda path, start: start.startswith(b"PK") and sheets.is_excel(path), sheets.load_excel),
    (lambda path, start: start.startswith((b"\x93NUMPY", b"PK\x03", b"PK\x05")), npy.load),
    (lambda path, start: h5py.is_hdf5(path), lambda path: with_lattice(hdf5.load(path))),
    (matlab.is_matlab, matlab.load),
    (json.is_json, json.load),
]


def load(path: Path, verbatim: Collection[str] = ()) -> Content:
    """Read a file of any format. ``verbatim`` names columns of text that are never numbers."""
    start = require_plain_file(path)
    try:
        if start.startswith(b"\x1f\x8b"):
            return _unpacked(path, verbatim)
        reader = next((read for knows, read in _FORMATS if knows(path, start)), None)
        return reader(path) if reader else text.load(path, verbatim)
    except PermissionError:
        raise
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged or was cut short: {error}") from error


def _unpacked(path: Path, verbatim: Collection[str]) -> Content:
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / path.name.removesuffix(".gz")
        limit = min(text.MAX_BYTES, shutil.disk_usage(folder).free // 2)
        with gzip.open(path) as source, plain.open("wb") as target:
            while block := source.read(2**24):
                if target.tell() + len(block) > limit:
                    raise ValueError(
                        f"{path} unpacks to more than {format_bytes(limit)}. Unpack it first."
                    )
                target.write(block)
        with plain.open("rb") as file:
            if file.read(2) == b"\x1f\x8b":
                raise ValueError(f"{path} was compressed twice. Unpack it first.")
        try:
            return load(plain, verbatim).in_memory()
        except ValueError as error:
            raise ValueError(str(error).replace(str(plain), str(path))) from error
