"""Compressed world lines: the first slice, then N differences between equally spaced slices.

The functions take arrays whose last three axes are (channel, y, x).
"""

from typing import Any

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment

from phaselens.physics.bosons.lattice import LATTICES
from phaselens.physics.checks import whole_number
from phaselens.physics.compiled import compiled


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


def estimate_winding(frames: np.ndarray, lattice: str = "triangular") -> np.ndarray:
    """Guess the winding numbers (W1, W2) from the frames alone, with no model.

    In each difference, the bosons that left are paired with those that arrived so that their
    squared displacements add up to the least. A wrong pairing matters only if it differs from the
    true one by a loop round the lattice, which is rare once the slices are close.
    """
    *leading, channels, height, width = frames.shape
    y, x = np.divmod(np.arange(height * width), width)
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]])
    images = np.column_stack([x, y]) - corners[:, None]
    sites, lengths = np.arange(height * width), LATTICES[lattice].squared_length(images)
    shortest, cost = images[lengths.argmin(axis=0), sites], lengths.min(axis=0)
    samples = np.asarray(frames).reshape(-1, channels, height * width)
    totals = np.zeros((len(samples), 2))
    for total, sample in zip(totals, samples, strict=True):
        chosen = []
        for change in np.rint(sample[1:].astype(float)).astype(int):
            steps = _steps_between(change, y, x)
            chosen.append(steps[linear_sum_assignment(cost[steps])])
        total += shortest[np.concatenate(chosen)].sum(axis=0)
    return totals.reshape(*leading, 2) / (width, height)


@compiled()
def _steps_between(change: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The displacement from each boson that left to each that arrived, as the index of a site."""
    sites, height, width = np.arange(len(change)), y[-1] + 1, x[-1] + 1
    starts, ends = np.repeat(sites, np.maximum(-change, 0)), np.repeat(sites, np.maximum(change, 0))
    steps = np.empty((len(starts), len(ends)), np.int64)
    for i, start in enumerate(starts):
        for j, end in enumerate(ends):
            down, right = y[end] - y[start], x[end] - x[start]
            steps[i, j] = (down + height * (down < 0)) * width + right + width * (right < 0)
    return steps
