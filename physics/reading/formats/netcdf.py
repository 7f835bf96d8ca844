"""netCDF, and other files with named dimensions, in groups or not."""

from contextlib import suppress
from pathlib import Path

import h5py

from phaselens.physics.files import (
    is_zarr,
    open_with_xarray,
    require_plain_file,
    zarr_arrays,
    zarr_gaps,
)
from phaselens.physics.reading.formats.content import Content, require_room
from phaselens.physics.reading.formats.hdf5 import members


def has_named_dimensions(path: Path) -> bool:
    """Whether xarray wrote this file, or could have."""
    return bool(_groups(path))


def _groups(path: Path) -> set[str]:
    """The groups that hold arrays, if every axis of every array has a name."""
    if require_plain_file(path).startswith((b"CDF\x01", b"CDF\x02")):
        return {""}
    named = {}
    if is_zarr(path):
        named = {
            name: name
            and (
                getattr(item.metadata, "dimension_names", None) or "_ARRAY_DIMENSIONS" in item.attrs
            )
            for name, item in zarr_arrays(path).items()
            if item.ndim
        }
    elif h5py.is_hdf5(path):
        with suppress(OSError), h5py.File(path) as file:  # reading it names the damage
            named = {
                name: all(len(axis) for axis in item.dims)
                for name, item in members(file)
                if isinstance(item, h5py.Dataset) and item.shape and not item.is_scale
            }
    return {"", *(n.rpartition("/")[0] for n in named)} if named and all(named.values()) else set()


def load(path: Path) -> Content:
    """The variables, which keep their dimensions' names, and the attributes."""
    content = Content(gaps=zarr_gaps(path))
    for group in sorted(_groups(path)):
        dataset = open_with_xarray(path, group)
        require_room(dataset.nbytes, path)
        content.arrays |= {
            f"{group}/{name}".strip("/"): dataset[name] for name in dataset.variables
        }
        content.add_attributes(group, dataset.attrs)
    return content
