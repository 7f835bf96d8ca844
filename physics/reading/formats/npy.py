"""NumPy's .npy and .npz files."""

import zipfile
from pathlib import Path

import numpy as np

from phaselens.physics.reading.formats.content import Content, from_records, require_room


def load(path: Path) -> Content:
    """The arrays by name. That of an .npy file has none."""
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if not all(name.endswith(".npy") for name in archive.namelist()):
                raise ValueError(f"{path} is an archive, and not an .npz file. Unpack it.")
            size = sum(member.file_size for member in archive.infolist())
    require_room(size, path)
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise OSError(error) from error
        raise ValueError(
            f"{path} holds Python objects as a pickle, and loading one can run any code that its "
            "author likes. Save arrays of numbers, and names with .astype(str)."
        ) from error
    return Content({name: from_records(array) for name, array in arrays.items()})
