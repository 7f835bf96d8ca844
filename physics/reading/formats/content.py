"""What every format gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.checks import require_memory


@dataclass
class Content:
    """A file's arrays and tables by their paths, such as "T=2/spins". An attribute has no axes.

    ``gaps`` says, for an array with parts that were never written, which those are.
    """

    arrays: dict[str, Any] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_attributes(self, group: str, attributes: Any) -> None:
        """Keep the single values among a group's attributes."""
        for name, value in attributes.items():
            if np.isscalar(value):
                self.arrays.setdefault(f"{group}/{name}".strip("/"), np.asarray(value))

    def in_memory(self) -> "Content":
        """The same, with nothing left on disk."""
        for array in self.arrays.values():
            if isinstance(array, xr.DataArray):
                array.load()
        return self


def require_room(size: float, path: Path) -> None:
    """Refuse a file whose arrays cannot fit in memory."""
    require_memory(
        2 * size, f"Reading {path}", "Save it as docs/datasets.md says, and it is read in pieces."
    )


def from_records(array: np.ndarray) -> Any:
    """An array with named fields is a table, or complex numbers as MATLAB and Julia store them."""
    array = array.astype(array.dtype.newbyteorder("=")) if not array.dtype.isnative else array
    fields = array.dtype.names or ()
    if [name.lower() for name in fields] in (["r", "i"], ["re", "im"], ["real", "imag"]):
        return array[fields[0]] + 1j * array[fields[1]]
    if fields and array.ndim == 1:
        return pd.DataFrame({name: list(array[name]) for name in fields})
    return array
