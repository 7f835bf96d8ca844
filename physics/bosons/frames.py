"""Compressed world lines: the first slice, then N differences between equally spaced slices.

The functions take arrays whose last three axes are (channel, y, x).
"""

from typing import Any

import numpy as np
import xarray as xr

from phaselens.physics.checks import whole_number


def compress(world_lines: np.ndarray, slices: int) -> np.ndarray:
    """Compress occupations of shape (..., time, y, x), which are periodic in time.

    Examples
    --------
    >>> compress(np.array([0, 0, 1, 1]).reshape(4, 1, 1), 2).ravel()
    array([ 0,  1, -1], dtype=int8)
    """
    steps = world_lines.shape[-3]
    slices = whole_number("slices", slices, 1, steps)
    kept = world_lines[..., np.arange(slices + 1) * steps // slices % steps, :, :]
    if np.any(kept != np.round(kept)) or kept.min() < -63 or kept.max() > 63:
        raise ValueError("World lines must hold whole numbers from -63 to 63.")
    return np.diff(kept.astype(np.int8), axis=-3, prepend=np.int8(0))


def coarsen(frames: Any, slices: int) -> Any:
    """Add neighbouring differences, down to ``slices`` of them. Takes an array or a dataset.

    The result is what sampling with that many slices would have given.
    """
    if isinstance(frames, xr.Dataset):
        coarse = coarsen(frames["frames"], slices)
        return frames.drop_dims("channel").assign(frames=coarse)
    if isinstance(frames, xr.DataArray):
        kept = frames.drop_vars("channel", errors="ignore")
        return xr.DataArray(coarsen(frames.data, slices), kept.coords, frames.dims, frames.name)
    *leading, channels, height, width = frames.shape
    if (channels - 1) % whole_number("slices", slices, 1):
        raise ValueError(f"slices={slices} does not divide the {channels - 1} stored differences.")
    parts = frames[..., 1:, :, :].reshape(*leading, slices, -1, height, width)
    return np.concatenate([frames[..., :1, :, :], parts.sum(axis=-3, dtype=frames.dtype)], axis=-3)


def estimate_winding(frames: np.ndarray) -> np.ndarray:
    """Guess the winding numbers (W1, W2) from the frames alone, with no model.

    Each difference is read as the shortest flow that explains it along each axis. That is exact
    once slices are so close that fewer than half the lattice's cuts are crossed between two.
    """
    windings = []
    for across in (-2, -1):
        change = frames[..., 1:, :, :].sum(axis=across, dtype=np.int64)
        # The flow through each cut is fixed up to a constant, and the median makes it smallest.
        flow = -np.cumsum(change, axis=-1)
        flow = flow - np.median(flow, axis=-1, keepdims=True)
        windings.append(flow.mean(axis=-1).sum(axis=-1))
    return np.stack(windings, axis=-1)
