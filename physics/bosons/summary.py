"""Means and errors from several Markov chains, and whether the chains agree."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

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
    scale = LATTICES[run.attrs["lattice"]].coordination * run["t"].to_numpy() * run.attrs["beta"]
    means = run["sweep_mean"].to_numpy()
    stiffness = means[:, QUANTITIES.index("winding_squared")] / np.where(scale > 0, scale, np.inf)
    points = list(_points(run, np.column_stack([means, stiffness])))
    for sentence in _sentences(points):
        warnings.warn(sentence, ChainWarning, stacklevel=2)
    labelled = [_labelled(point) for point in points]
    return xr.concat(labelled, "point", coords=["t", "mu"], join="outer").assign_attrs(run.attrs)


def chain_cautions(run: xr.Dataset) -> list[str]:
    """What :func:`summarize` would warn of."""
    return _sentences(list(_points(run, run["sweep_mean"].to_numpy())))


class _Point(NamedTuple):
    t: float
    mu: float
    settled: bool
    estimates: dict[str, np.ndarray]


def _points(run: xr.Dataset, table: np.ndarray) -> Iterator[_Point]:
    labels = pd.DataFrame({name: run[name].to_numpy() for name in ("t", "mu", "group")})
    thermalised = run["thermalised"].to_numpy()
    for (t, mu), rows in labels.groupby(["t", "mu"], sort=False):
        chains = [table[chain.index] for _, chain in rows.groupby("group")]
        yield _Point(t, mu, bool(thermalised[rows.index].all()), _combine(chains))


def _labelled(point: _Point) -> xr.Dataset:
    variables = {
        name: (("chain", "quantity")[-values.ndim :], values)
        for name, values in point.estimates.items()
    }
    chains = np.arange(len(point.estimates["chain_mean"]))
    quantities = [*QUANTITIES, "superfluid_density"]
    return xr.Dataset(
        variables, {"chain": chains, "t": point.t, "mu": point.mu, "quantity": quantities}
    )


def _combine(chains: list[np.ndarray]) -> dict[str, np.ndarray]:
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
    return {
        "mean": np.where(agree, mean, np.nan),
        "error": np.sqrt(np.fmax(within, between)),
        "tau": tau,
        "chains_agree": agree,
        "chain_mean": means,
        "chain_error": errors,
    }


def _sentences(points: list[_Point]) -> list[str]:
    sentences = []
    if split := [point for point in points if not point.estimates["chains_agree"].all()]:
        column = split[0].estimates["chains_agree"].argmin()
        values = split[0].estimates["chain_mean"][:, column]
        sentences.append(
            f"At {_where(split)} the chains disagree: {'at the first, ' * (len(split) > 1)}their "
            f"{QUANTITIES[column].replace('_', ' ')} ranges from {values.min():.5g} to "
            f"{values.max():.5g}. They may be stuck in different states, as near a first-order "
            "transition, so their average cannot be trusted."
        )
    if unsettled := [point for point in points if not point.settled]:
        sentences.append(
            f"At {_where(unsettled)}, thermalisation was too short to show that the chains had "
            "settled. Raise it."
        )
    return sentences


def _where(points: list[_Point]) -> str:
    others = len(points) - 1
    more = f" and {others} more point{'s' * (others > 1)}" if others else ""
    return f"t={points[0].t:g}, mu={points[0].mu:g}{more}"
