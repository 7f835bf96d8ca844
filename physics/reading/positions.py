"""A file of atom positions."""

from pathlib import Path

import numpy as np
import pandas as pd

from phaselens.physics.lattice import Lattice
from phaselens.physics.reading import formats
from phaselens.physics.reading.names import listed


def read_positions(path: Path) -> Lattice:
    """Sites from a row of one to three numbers each, or from columns named x, y and z."""
    arrays = {name: array for name, array in formats.load(path).arrays.items() if array.ndim}
    only = next(iter(arrays.values())) if len(arrays) == 1 else None
    columns = dict(only.items()) if isinstance(only, pd.DataFrame) else arrays
    axes = [
        columns[name]
        for axis in "xyz"
        for name in columns
        if str(name).lower().split("_")[0].split(" ")[0] == axis
    ]
    positions = np.column_stack(axes) if axes else np.asarray(only)
    if positions.dtype.kind not in "iuf" or positions.ndim > 2 or positions[0].size > 3:
        raise ValueError(
            f"{path} must hold a row of one to three numbers for each site, or columns named x and"
            f" y. It has {listed(columns)}."
        )
    return Lattice.from_positions(positions)
