"""HDF5, as h5py, Julia and MATLAB (version 7.3) write it."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from phaselens.physics.reading.formats.content import Content, from_records, require_room
from phaselens.physics.reading.formats.matlab import flattened

_CONVENTIONS = ("CLASS", "NAME", "MATLAB_", "_")  # attributes that describe the storage


def members(group: Any, prefix: str = "", above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Every group and dataset with its path, through links to other files too."""
    for name in group:
        item, link = group.get(name), group.get(name, getlink=True)
        if item is None and isinstance(link, h5py.ExternalLink):
            raise OSError(f"{prefix}{name} is a link to {link.filename}, which is missing.")
        if item is None or name.startswith("#") or item in (group, *above):
            continue
        yield prefix + name, item
        if isinstance(item, h5py.Group):
            yield from members(item, f"{prefix}{name}/", (group, *above))


def load(path: Path) -> Content:
    """The datasets, and the attributes of each group and dataset."""
    content = Content()
    with h5py.File(path) as file:
        items = {"": file} | dict(members(file))
        datasets = {n: i for n, i in items.items() if isinstance(i, h5py.Dataset) and i.size}
        require_room(sum(item.nbytes for item in datasets.values()), path)
        for name, item in datasets.items():
            is_cell = item.attrs.get("MATLAB_class") == b"cell"
            values = (
                [_values(file[each], True) for each in item[()].flat] if is_cell else _values(item)
            )
            content.arrays |= flattened(name, values) if is_cell else {name: values}
            if gap := _gap(item):
                content.gaps[name] = gap
        for name, item in items.items():
            own = {key: item.attrs[key] for key in item.attrs if not key.startswith(_CONVENTIONS)}
            content.add_attributes(name, own)
    return content


def _values(item: Any, in_cell: bool = False) -> Any:
    values = np.asarray(item[()])
    kind = item.attrs.get("MATLAB_class")
    if kind == b"char" or (in_cell and kind is None and values.dtype == np.uint16):
        return np.array(["".join(map(chr, row)).strip() for row in values.T]).squeeze()
    if "_FillValue" in item.attrs and (missing := values == item.attrs["_FillValue"]).any():
        values = np.where(missing, np.nan, values)
    return from_records(values if kind is None else values.T)  # MATLAB's own order of axes


def _gap(item: Any) -> str:
    """HDF5 gives zeros for what was never written, and for a source file that is gone."""
    if item.is_virtual:
        sources = item.virtual_sources()
        for source in sources:
            beside = Path(item.file.filename).parent / source.file_name
            found = Path(item.file.filename) if source.file_name == "." else beside
            if not found.exists():
                return f"its source {source.file_name} is missing"
            with h5py.File(found) as file:
                if source.dset_name not in file:
                    return f"{source.file_name} has no {source.dset_name}"
                if not file[source.dset_name].is_virtual and (gap := _gap(file[source.dset_name])):
                    return f"in its source {source.file_name}, {gap}"
        covered = sum(source.vspace.get_select_npoints() for source in sources)
        return "its sources fill only a part of it" * (covered < item.size)
    if item.chunks is None:
        return "it was never written" * (not item.external and not item.id.get_storage_size())
    chunks = math.prod(-(-n // size) for n, size in zip(item.shape, item.chunks, strict=True))
    lost = chunks - item.id.get_num_chunks()
    return f"{lost:,} of its {chunks:,} chunks were never written" * (lost > 0)
