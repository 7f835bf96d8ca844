"""What a reader of any result must know about the simulation behind it."""

import xarray as xr

from phaselens.physics.bosons.summary import chain_cautions


def cautions(dataset: xr.Dataset) -> list[str]:
    """Sentences on degenerate levels, and on Markov chains that had not settled or that disagree.

    They are computed from the samples in ``dataset``, so they survive saving and selecting.
    Data that phaselens did not simulate get none.

    Examples
    --------
    >>> from phaselens.physics import eigenstates, ising_chain
    >>> cautions(eigenstates(ising_chain([1.0, 0.3]), [0.0]))
    []
    """
    names = set(dataset.variables)
    if {"degenerate", "residual", "energy_density"} <= names:
        return _level_cautions(dataset["degenerate"])
    simulated = {"sweep_mean", "thermalised", "group", "t", "mu"} <= names
    return chain_cautions(dataset) if simulated else []


def _level_cautions(degenerate: xr.DataArray) -> list[str]:
    count = int((degenerate == 1).sum())
    if not count:
        return []
    return [
        f"{count:,} of the {degenerate.size:,} states {'share' if count > 1 else 'shares'} an "
        "energy with another state. Such states are arbitrary mixtures, and so are their IPR and "
        "entanglement. Resolve the symmetry that causes this."
    ]
