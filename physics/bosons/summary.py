"""Means and errors from several Markov chains, and whether the chains agree."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import fdtrc

from phaselens.physics.autocorrelation import autocorrelation_time, standard_error
from phaselens.physics.bosons.lattice import LATTICES
from phaselens.physics.dataset import QUANTITIES


class ChainWarning(UserWarning):
    """Markov chains at one point disagree, or one had not settled when sampling began."""


def summarize(run: xr.Dataset) -> xr.Dataset:
    """Estimate each quantity at each point (t, mu) of a Monte Carlo run.

    The superfluid density is <W²> / (z t β), with z neighbours. The error is the larger of two:
    that from each chain's autocorrelation, and that from the scatter between chains. Where chains
    disagree far beyond their errors, as they do when stuck on both sides of a first-order
    transition, the mean is NaN, a :class:`ChainWarning` says so, and ``chain_mean`` has each one.

    Returns
    -------
    xarray.Dataset
        ``mean``, ``error``, ``tau`` (in samples) and ``chains_agree`` over (point, quantity), and
        ``chain_mean`` and ``chain_error`` over (point, chain, quantity).
    """
    table = pd.DataFrame(run["sweep_mean"].to_numpy(), columns=QUANTITIES)
    scale = LATTICES[run.attrs["lattice"]].coordination * run["t"].to_numpy() * run.attrs["beta"]
    table["superfluid_density"] = table["winding_squared"] / np.where(scale > 0, scale, np.inf)
    groups, thermalised = run["group"].to_numpy(), run["thermalised"].to_numpy()
    points, unsettled = [], []
    for (t, mu), rows in table.groupby([run["t"].to_numpy(), run["mu"].to_numpy()], sort=False):
        point = _combine([chain.to_numpy() for _, chain in rows.groupby(groups[rows.index])])
        point = point.assign_coords(t=t, mu=mu, quantity=list(table.columns))
        where = f"t={t:g}, mu={mu:g}"
        _warn_of_a_split(point, where)
        points.append(point)
        if not thermalised[rows.index].all():
            unsettled.append(where)
    if unsettled:
        others = f" and {len(unsettled) - 1} more points" * (len(unsettled) > 1)
        warnings.warn(
            f"At {unsettled[0]}{others}, thermalisation was too short to show that the chains "
            "had settled. Raise it.",
            ChainWarning,
            stacklevel=2,
        )
    return xr.concat(points, "point", coords=["t", "mu"], join="outer").assign_attrs(run.attrs)


def _combine(chains: list[np.ndarray]) -> xr.Dataset:
    counts = np.array([len(chain) for chain in chains])
    weights = counts / counts.sum()
    means = np.array([chain.mean(axis=0) for chain in chains])
    errors, taus = (
        np.array([[function(series) for series in chain.T] for chain in chains])
        for function in (standard_error, autocorrelation_time)
    )
    mean, tau = weights @ means, weights @ taus
    within = weights**2 @ errors**2
    between = weights @ (means - mean) ** 2 / (len(chains) - 1) if len(chains) > 1 else within
    agree = np.ones(len(mean), bool)
    if len(chains) > 1:
        # An analysis of variance, with the degrees of freedom that correlated samples leave.
        ratio = between / (within + (1e-12 * mean) ** 2 + 1e-300)
        agree = ~(fdtrc(len(chains) - 1, np.maximum(counts.sum() / (8 * tau), 2), ratio) < 1e-5)
    return xr.Dataset(
        {
            "mean": ("quantity", np.where(agree, mean, np.nan)),
            "error": ("quantity", np.sqrt(np.fmax(within, between))),
            "tau": ("quantity", tau),
            "chains_agree": ("quantity", agree),
            "chain_mean": (("chain", "quantity"), means),
            "chain_error": (("chain", "quantity"), errors),
        },
        {"chain": np.arange(len(chains))},
    )


def _warn_of_a_split(point: xr.Dataset, where: str) -> None:
    split = point["chain_mean"].isel(quantity=~point["chains_agree"].to_numpy())
    if not split.size:
        return
    values = "; ".join(
        f"{name}: {', '.join(f'{value:.4g}' for value in split.sel(quantity=name).to_numpy())}"
        for name in split["quantity"].to_numpy()
    )
    warnings.warn(
        f"At {where} the chains disagree ({values}). They are stuck in different states, as near "
        "a first-order transition, so their average means nothing.",
        ChainWarning,
        stacklevel=3,
    )
