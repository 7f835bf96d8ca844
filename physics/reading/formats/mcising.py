"""The lattice of a file that mcising wrote, which is HDF5 with a group for each temperature."""

import json

import numpy as np

from phaselens.physics.lattice import Lattice
from phaselens.physics.reading.formats.content import Content

_HEIGHT = 0.75**0.5
# It shifts every second row, so a unit cell spans two rows: its vectors, and its sites.
_CELLS = {
    "triangular": ([(1, 0), (0, 2 * _HEIGHT)], [(0, 0), (0.5, _HEIGHT)]),
    "honeycomb": ([(3, 0), (0, 2 * _HEIGHT)], [(0, 0), (1, 0), (-1.5, _HEIGHT), (-0.5, _HEIGHT)]),
}


def with_lattice(content: Content) -> Content:
    """Add the attribute ``lattice`` or ``geometry``. Other programs' files pass unchanged."""
    try:
        settings = json.loads(str(content.arrays["metadata/config_json"]))["lattice"]
        name, size = settings["lattice_type"], settings["size"]
    except (KeyError, TypeError, ValueError):
        return content
    if name not in _CELLS:
        content.arrays["lattice"] = np.asarray(name)
        return content
    lattice = Lattice(*_CELLS[name], (size, size // 2), name=f"two-row {name}")
    content.arrays["geometry"] = np.asarray(lattice.to_json())
    for path in [path for path in content.arrays if path.endswith("/configurations")]:
        rows = content.arrays[path].reshape(len(content.arrays[path]), size // 2, 2, size, -1)
        content.arrays[path] = rows.swapaxes(2, 3).reshape(len(rows), *lattice.shape)
    content.notes.append(
        f"mcising's {name} lattice shifts every second row, so each pair of rows was joined into"
        f" one row of cells, and a sample has the shape {lattice.shape}."
    )
    return content
