"""Observables of classical snapshots, on arrays of shape (sample, *lattice, component)."""

from itertools import combinations

import numpy as np
import scipy.fft
import xarray as xr


def lattice_shape(configuration: xr.DataArray) -> tuple[int, ...]:
    """The lattice's extent and, last, the number of components of a spin."""
    if "component" in configuration.dims[1:-1]:
        raise ValueError("The dimension 'component' must come last in the configuration.")
    shape = configuration.shape[1:]
    return shape if configuration.dims[-1] == "component" else (*shape, 1)


def site_axes(spins: np.ndarray) -> tuple[int, ...]:
    """The axes that run over the lattice."""
    return tuple(range(1, spins.ndim - 1))


def magnetization(spins: np.ndarray, staggered: bool = False) -> np.ndarray:
    """The mean spin, of shape (sample, component), or that with alternating signs."""
    if staggered:
        spins = spins * (-1) ** np.indices(spins.shape[1:-1]).sum(axis=0)[..., None]
    return spins.mean(axis=site_axes(spins))


def neighbour_correlation(
    spins: np.ndarray, *, second: bool = False, periodic: bool = True
) -> np.ndarray:
    """The mean of s_i.s_j over nearest neighbours, or over second neighbours.

    Examples
    --------
    >>> neighbour_correlation(np.array([1.0, -1, 1, -1]).reshape(1, 4, 1))
    array([-1.])
    """
    units = np.eye(spins.ndim - 2, dtype=int)
    steps = list(units)
    if second:
        steps = [a + sign * b for a, b in combinations(units, 2) for sign in (1, -1)] or [
            2 * units[0]
        ]
    total = np.zeros(len(spins))
    for step in steps:
        inside = [slice(None) if periodic else slice(max(s, 0), min(s, 0) or None) for s in step]
        products = (spins * np.roll(spins, step, site_axes(spins)))[:, *inside]
        total += products.sum(axis=-1).reshape(len(spins), -1).mean(axis=1)
    return total / len(steps)


def fourier_modes(spins: np.ndarray) -> np.ndarray:
    """(1/N) sum_r s_r exp(-i k.r), of shape (sample, momentum, component).

    The momenta are those of :func:`momenta`: one of each pair k and -k.
    """
    shape = spins.shape[1:-1]
    modes = scipy.fft.rfftn(spins, axes=site_axes(spins), norm="forward")
    half = np.ravel_multi_index(tuple(momenta(shape).T), modes.shape[1:-1])
    return modes.reshape(len(spins), -1, spins.shape[-1])[:, half]


def momenta(shape: tuple[int, ...]) -> np.ndarray:
    """Integer vectors n, for k = 2π n / shape, with one of each pair n and -n."""
    every = np.indices(shape).reshape(len(shape), -1)
    # Ordering by the last axis first keeps the half that a real FFT returns.
    own, opposite = (
        np.ravel_multi_index(tuple(n[::-1]), shape[::-1], mode="wrap") for n in (every, -every)
    )
    return every.T[own <= opposite]


def structure_factors(spins: np.ndarray) -> np.ndarray:
    """S(k) = |sum_r s_r exp(-i k.r)|² / N², for each of :func:`momenta`."""
    modes = fourier_modes(spins)
    return (modes.real**2 + modes.imag**2).sum(axis=-1)


def nematic_order(spins: np.ndarray) -> np.ndarray:
    """Tr Q², for the traceless part Q of the site average of s_a s_b."""
    flat = spins.reshape(len(spins), -1, spins.shape[-1])
    tensor = flat.swapaxes(1, 2) @ flat / flat.shape[1]
    return (tensor**2).sum(axis=(1, 2)) - np.trace(tensor, axis1=1, axis2=2) ** 2 / spins.shape[-1]
