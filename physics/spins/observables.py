"""Observables of a many-body state. Each takes labelled arrays and reduces ``basis``."""

import numpy as np
import xarray as xr
from scipy.special import entr

from phaselens.physics.spins.hamiltonians import spin_values
from phaselens.physics.spins.patterns import Patterns, spin_patterns, stored_layout


def _reduce_basis(function: object, array: xr.DataArray, **kwargs: object) -> xr.DataArray:
    return xr.apply_ufunc(
        function,  # type: ignore[arg-type]
        array,
        input_core_dims=[["basis"]],
        kwargs=kwargs,
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"allow_rechunk": True},
    )


def moment(probability: np.ndarray, q: float = 2) -> np.ndarray:
    """:func:`ipr` along the last axis of a plain array."""
    return np.vecdot(probability, probability if q == 2 else probability ** (q - 1))


def ipr(probability: xr.DataArray, q: float = 2) -> xr.DataArray:
    """Inverse participation ratio and its moments, I_q = sum_i p_i**q with p_i = |psi_i|**2.

    I_2 is 1 for a basis state, and 1/D for a state spread evenly over D of them. Pass all 2**L
    probabilities: in the basis of one parity sector the value is twice as large.

    Examples
    --------
    >>> float(ipr(xr.DataArray([0.5, 0.0, 0.0, 0.5], dims="basis")))
    0.5
    """
    if q <= 0:
        raise ValueError(f"q must be greater than 0, not {q}.")
    result = _reduce_basis(moment, probability, q=q) if q >= 1 else (probability**q).sum("basis")
    return result.rename("ipr")


def participation_entropy(probability: xr.DataArray, q: float = 2) -> xr.DataArray:
    """S_q = ln(I_q) / (1 - q). The default is -ln IPR, and ``q=1`` is Shannon's entropy.

    Examples
    --------
    >>> even = xr.DataArray(np.full(8, 1 / 8), dims="basis")
    >>> round(float(participation_entropy(even) / np.log(2)), 12)
    3.0
    """
    if q == 1:
        entropy = _reduce_basis(lambda p: entr(p).sum(axis=-1), probability)
    else:
        entropy = xr.ufuncs.log(ipr(probability, q)) / (1 - q)
    return entropy.rename("participation_entropy")


def entanglement_entropy(amplitude: xr.DataArray, sites: int | None = None) -> xr.DataArray:
    """Von Neumann entropy -Tr rho ln rho of the first L // 2 sites. It needs amplitudes.

    Examples
    --------
    >>> bell = xr.DataArray(np.array([1, 0, 0, 1]) / np.sqrt(2), dims="basis")
    >>> round(float(entanglement_entropy(bell) / np.log(2)), 12)
    1.0
    """
    return _reduce_basis(_patterns(amplitude, sites).entropy, amplitude).rename(
        "entanglement_entropy"
    )


def pair_correlations(probability: np.ndarray, basis: np.ndarray, sites: int) -> np.ndarray:
    """<s^z_i s^z_j> for i < j, in the order of ``numpy.triu_indices``, along the last axis."""
    first, second = np.triu_indices(sites, 1)
    rows = probability.reshape(-1, len(basis))
    total = np.zeros((len(rows), len(first)))
    for start in range(0, len(basis), 4096):
        spins, part = spin_values(basis[start : start + 4096], sites), rows[:, start : start + 4096]
        if len(rows) < sites // 2:  # a table of all pairs would cost more than it saves
            total += ((part[:, None] * spins.T) @ spins.astype(float))[:, first, second]
        else:
            total += part @ (spins[:, first] * spins[:, second]).astype(float)
    return total.reshape(*probability.shape[:-1], len(first))


def squared_correlations(probability: np.ndarray, basis: np.ndarray, sites: int) -> np.ndarray:
    """:func:`spin_glass_order` along the last axis of a plain array."""
    return spin_glass_from_pairs(pair_correlations(probability, basis, sites), sites)


def spin_glass_from_pairs(pairs: np.ndarray, sites: int) -> np.ndarray:
    """:func:`spin_glass_order` from :func:`pair_correlations`."""
    return 1 + 2 * (pairs**2).sum(axis=-1) / sites


def spin_glass_order(probability: xr.DataArray, sites: int | None = None) -> xr.DataArray:
    """(1/L) sum_ij <s^z_i s^z_j>**2: L for a frozen pattern, and 1 for uncorrelated spins.

    Examples
    --------
    >>> float(spin_glass_order(xr.DataArray([0.5, 0.0, 0.0, 0.5], dims="basis")))
    2.0
    """
    patterns = _patterns(probability, sites)
    if not patterns.sites:
        raise ValueError(
            "The spin-glass order needs one chain of two-level sites, and these states have "
            "more levels or several kinds of particle."
        )
    order = _reduce_basis(
        squared_correlations, probability, basis=patterns.labels, sites=patterns.sites
    )
    return order.rename("spin_glass_order")


def level_spacing_ratio(energies: np.ndarray) -> np.ndarray:
    """Ratios min(s_n, s_n+1) / max(s_n, s_n+1) of the gaps between consecutive levels.

    Their mean is 0.531 for a thermal, real Hamiltonian and 0.386 for a localized one.

    Examples
    --------
    >>> level_spacing_ratio(np.array([0.0, 1.0, 3.0]))
    array([0.5])
    """
    gaps = np.diff(np.sort(energies, axis=-1), axis=-1)
    return np.minimum(gaps[..., 1:], gaps[..., :-1]) / np.maximum(gaps[..., 1:], gaps[..., :-1])


def _patterns(array: xr.DataArray, sites: int | None) -> Patterns:
    basis = array["basis"].to_numpy()
    sites = sites or array["basis"].attrs.get("sites")
    if sites is None and "basis_layout" in array["basis"].attrs:
        if not (layout := stored_layout(array["basis"].attrs["basis_layout"])):
            raise ValueError(
                "The patterns of these states are too long for 64 bits, so the basis only counts "
                "them. Use the variable entanglement_entropy of their dataset."
            )
        return Patterns(basis, layout)
    if sites is None:
        sites = len(basis).bit_length() - 1
        if len(basis) != 2**sites:
            raise ValueError(
                f"{len(basis)} basis states are not all the patterns of a chain. Pass sites=, and "
                "label the basis coordinate with each pattern's integer."
            )
    return spin_patterns(basis, sites)
