"""Eigenstates of one Hamiltonian, as a dataset."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.physics.checks import whole_number
from phaselens.physics.dataset import build_dataset
from phaselens.physics.solvers.operators import dimension
from phaselens.physics.solvers.solve import nearest_eigenpairs
from phaselens.physics.spins import observables
from phaselens.physics.spins.hamiltonians import Hamiltonian, as_hamiltonian


def eigenstates(
    hamiltonian: Any,
    energy_densities: ArrayLike,
    *,
    count: int = 1,
    amplitudes: bool = False,
    basis: ArrayLike | None = None,
    sites: int | None = None,
) -> xr.Dataset:
    """The eigenstates nearest each energy density 2 (E - E_min) / (E_max - E_min).

    Parameters
    ----------
    hamiltonian
        A chain from :func:`ising_chain` or :func:`heisenberg_chain`, or a Hermitian array, sparse
        matrix, ``LinearOperator`` or QuSpin operator.
    energy_densities
        Targets from 0 (the ground state) to 2.
    count
        States per target. They come in order of energy.
    amplitudes
        Also keep ``amplitude(sample, basis)``.
    basis, sites
        For a plain matrix on spins: the pattern of each row, and the number of spins. With them
        the result has the entanglement entropy and the spin-glass order.

    Returns
    -------
    xarray.Dataset
        ``probability(sample, basis)``, with each state's ``energy``, observables and ``residual``
        |H psi - E psi| as a fraction of the bandwidth, which is at most 1e-9.
        ``degenerate`` is 1 for a state that shares its energy with another.

    Examples
    --------
    >>> from phaselens.physics import ising_chain
    >>> states = eigenstates(ising_chain([1.0], field=0.375), [0.0])
    >>> states.energy.round(12).item(), states.probability.round(12).values
    (-1.25, array([[0.45, 0.05, 0.05, 0.45]]))
    """
    chain = as_hamiltonian(hamiltonian, basis, sites)
    columns = state_columns(chain, check_densities(energy_densities), count, amplitudes)
    columns["group"] = np.zeros(len(columns["energy"]), dtype=np.int64)
    return build_dataset(columns, chain_attrs(chain), basis=chain.basis)


def check_densities(energy_densities: ArrayLike) -> np.ndarray:
    """Return the targets as a flat array, or say what is wrong with them."""
    densities = np.atleast_1d(np.asarray(energy_densities, dtype=float))
    if densities.ndim != 1 or not len(densities) or not np.all((densities >= 0) & (densities <= 2)):
        raise ValueError(
            "Energy densities must be one or more numbers from 0 (the ground state) to 2 "
            f"(the highest state), not {energy_densities!r}."
        )
    return densities


def chain_attrs(chain: Hamiltonian) -> dict[str, Any]:
    """The dataset attributes that describe a Hamiltonian."""
    lattice = {"lattice": "chain", "boundary": "open"} if chain.attrs else {"model": "custom"}
    return lattice | chain.attrs | (chain.patterns.attrs if chain.patterns else {})


def state_columns(
    chain: Hamiltonian, densities: np.ndarray, count: int, amplitudes: bool
) -> dict[str, np.ndarray]:
    """The variables of :func:`eigenstates`, as plain arrays."""
    count = whole_number("count", count, 1, dimension(chain.operator))
    pairs = nearest_eigenpairs(
        chain.operator, densities, count, may_be_degenerate=chain.may_be_degenerate
    )
    amplitude = chain.expand(pairs.vectors)
    probability = np.abs(amplitude) ** 2
    ipr = observables.moment(probability)
    columns = {
        "probability": probability,
        "energy_density": np.repeat(densities, count),
        "energy": pairs.energies,
        "residual": pairs.residuals,
        "degenerate": pairs.degenerate.astype(np.int8),
        "ipr": ipr,
        "participation_entropy": -np.log(ipr),
    }
    if patterns := chain.patterns:
        columns["entanglement_entropy"] = patterns.entropy(amplitude)
    if chain.sites:
        columns["spin_glass_order"] = observables.squared_correlations(
            probability, chain.basis, chain.sites
        )
    if amplitudes:
        columns["amplitude"] = amplitude
    return columns
