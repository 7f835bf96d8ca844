"""Plain views of samples of any kind, by which to tell whether they are independent."""

from typing import Any

import numpy as np
import scipy.fft

from phaselens.physics.inputs.base import InputKind
from phaselens.physics.inputs.frames import Frames
from phaselens.physics.inputs.snapshots import Snapshots
from phaselens.physics.inputs.states import States


def on_cells(kind: InputKind, samples: Any) -> np.ndarray:
    """Floats of shape (sample, ..., channel), with one axis for each direction of the lattice."""
    array = np.asarray(samples)
    if isinstance(kind, Frames):
        return np.moveaxis(array, 1, -1).astype(float, order="C")
    if not isinstance(kind, Snapshots):
        return array.reshape(len(array), -1, 1).astype(float)
    field, lattice = kind.field(array).astype(float), kind.lattice
    if not lattice.is_crystal:
        return field
    return lattice.on_grid(field).reshape(len(field), *lattice.grid[:-1], -1)


def symbols(kind: InputKind, samples: Any) -> np.ndarray:
    """As :func:`on_cells`, with a single number for each site that tells its values apart."""
    field = on_cells(kind, samples)
    components = kind.site_type.components if isinstance(kind, Snapshots) else 1
    by_site = field.reshape(*field.shape[:-1], -1, components)
    return (by_site @ np.sqrt(np.arange(components) + np.pi)).round(5)


def spectrum(kind: InputKind, samples: Any) -> np.ndarray:
    """Positive numbers for each sample, which its symmetries only put in another order.

    On a lattice they are the Fourier amplitudes, with the channels added in quadrature. So moving,
    turning or flipping a sample, rotating its spins and renaming its colours all leave them alone.
    """
    field = on_cells(kind, samples)
    if isinstance(kind, States):
        return np.sqrt(np.abs(field[..., 0]))
    axes = tuple(range(1, field.ndim - 1))
    modes = scipy.fft.fftn(field - field.mean(axis=axes, keepdims=True), axes=axes)
    power = np.einsum("...k,...k", *[modes.view(float)] * 2)
    return np.sqrt(power.reshape(len(field), -1)).round(9)


def is_sampled(kind: InputKind) -> bool:
    """Whether such samples can come from a Markov chain. States are computed one by one."""
    return not isinstance(kind, States)
