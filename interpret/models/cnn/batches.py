"""Shuffled, augmented batches of frames, from memory or from a store."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from phaselens.physics.compiled import compiled
from phaselens.physics.dataset import require_finite

BUFFER_BYTES = 2**29


def checked_frames(X: Any) -> Any:
    """The frames as an array of shape (sample, channel, y, x), which stays lazy if it was."""
    frames = X.data if isinstance(X, xr.DataArray) else X if hasattr(X, "chunks") else np.asarray(X)
    if frames.ndim != 4:
        raise ValueError(f"Frames must have the shape (sample, channel, y, x), not {frames.shape}.")
    require_finite(frames, "frames")
    # The compiled loops know no half precision.
    return frames.astype(np.float32) if frames.dtype == np.float16 else frames


@compiled()
def shifted(frames: np.ndarray, rows: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """``frames[rows]`` as float32, each moved by its shift in (time, y, x), channels last.

    A later start needs a new first slice: the old one plus the differences that were skipped.
    """
    _, channels, height, width = frames.shape
    out = np.empty((len(rows), height, width, channels), np.float32)
    for n in range(len(rows)):
        source = frames[rows[n]]
        later, down, right = shifts[n]
        for y in range(height):
            for x in range(width):
                pixel, line = out[n, (y + down) % height, (x + right) % width], source[:, y, x]
                first = np.float32(line[0])
                for channel in range(1, later + 1):
                    first += line[channel]
                    pixel[channel + channels - 1 - later] = line[channel]
                for channel in range(later + 1, channels):
                    pixel[channel - later] = line[channel]
                pixel[0] = first
    return out


def epoch(
    frames: Any,
    rows: np.ndarray,
    batch_size: int,
    shifts: tuple[int, int, int],
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield every row once, as (rows, frames of shape (row, channel, y, x)).

    Each sample moves by a random amount below ``shifts``. A lazy array is read a buffer at a time,
    and each buffer mixes pieces from all over it.
    """
    buffers = [rows]
    if not isinstance(frames, np.ndarray):
        count = -(-len(rows) * (frames.nbytes // len(frames)) // BUFFER_BYTES)
        pieces = np.array_split(rows, 64 * count)
        deals = rng.permutation(len(pieces)).reshape(count, -1)
        buffers = [np.sort(np.concatenate([pieces[index] for index in deal])) for deal in deals]
    for buffer in buffers:
        in_memory = isinstance(frames, np.ndarray)
        data = frames if in_memory else np.asarray(frames[buffer])
        order = rng.permutation(len(buffer))
        for part in np.array_split(order, -(-len(order) // batch_size)):
            moves = rng.integers(0, shifts, (len(part), 3))
            yield (
                buffer[part],
                shifted(data, buffer[part] if in_memory else part, moves).transpose(0, 3, 1, 2),
            )
