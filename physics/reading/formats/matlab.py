"""MATLAB files up to version 7. Later ones are HDF5."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from phaselens.physics.reading.formats.content import Content, require_room


def is_matlab(path: Path, start: bytes) -> bool:
    """Version 4 has no signature, but is no text either."""
    return start.startswith(b"MATLAB 5") or (path.suffix == ".mat" and b"\0" in start[:4])


def load(path: Path) -> Content:
    """The variables. A struct is a group, and an array of structs is a group for each."""
    try:
        require_room(
            sum(np.prod(shape, dtype=float) for _, shape, _ in scipy.io.whosmat(path)), path
        )
        variables = scipy.io.loadmat(path, simplify_cells=True)
    except (scipy.io.matlab.MatReadError, TypeError, ValueError, IndexError) as error:
        raise OSError(error) from error
    return Content(dict(flattened("", variables)))


def flattened(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Cells of one shape become one array, and other cells and structs become groups."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    if isinstance(value, list):
        alike = len({np.shape(cell) for cell in value}) == 1 and not isinstance(value[0], dict)
        value = np.array(value).squeeze() if alike else dict(enumerate(value, 1))
    if not isinstance(value, dict):
        yield name, np.asarray(value)
        return
    for key, member in value.items():
        if not str(key).startswith("__"):
            yield from flattened(f"{name}/{key}".lstrip("/"), member)
