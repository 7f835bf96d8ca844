"""Zarr arrays and groups whose dimensions have no names."""

from pathlib import Path

import numpy as np

from phaselens.physics.files import zarr_arrays, zarr_gaps
from phaselens.physics.reading.formats.content import Content, from_records, require_room


def load(path: Path) -> Content:
    """Every array, in nested groups too."""
    arrays = zarr_arrays(path)
    require_room(sum(array.nbytes for array in arrays.values()), path)
    values = {name: from_records(np.asarray(array[...])) for name, array in arrays.items()}
    return Content(values, zarr_gaps(path))
