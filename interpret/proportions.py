"""The interval on an accuracy, from samples that are not independent."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtri, ndtr, ndtri, stdtrit

from phaselens.physics.autocorrelation import autocorrelation_time

_FEW_DEGREES = 6
_FEW_MISTAKES = 3


class Unlike(NamedTuple):
    """The variance between units over that expected from within, and its degrees of freedom."""

    factor: float
    degrees: float


def share_interval(
    correct: np.ndarray,
    units: np.ndarray,
    labels: np.ndarray,
    strata: np.ndarray,
    *,
    balanced: bool,
    level: float,
    margins: np.ndarray | None,
    independent: float,
    unlike: Unlike | None = None,
) -> tuple[float, float, float]:
    """The share that is ``correct``, and Wilson's interval for the samples' effective number.

    Parameters
    ----------
    units
        Samples of different units are independent. Within one, they are in their order in time.
    strata
        Numbered in order, within the labels. Their sizes are fixed, so they add no scatter.
    margins
        How far each sample is on the right side of the threshold. Where there are too few mistakes
        to measure their correlation, that of the margins stands in.
    independent
        What the samples amount to, if the margins cannot tell either.
    unlike
        How much other units differ, for when these are too few to show it.
    """
    labels, units = pd.factorize(labels)[0], pd.factorize(units)[0]
    sizes = np.bincount(labels)
    weights = 1 / (len(sizes) * sizes[labels]) if balanced else np.full(len(units), 1 / len(units))
    strata, most = pd.factorize(strata, sort=True)[0], 1 / np.sum(weights**2)
    share = float(np.mean(np.bincount(labels, correct) / sizes) if balanced else np.mean(correct))

    variance, degrees = _variance(correct.astype(float), weights, units, labels, strata, unlike)
    measured = variance > 1e-20
    count = min(most, share * (1 - share) / variance) if measured else most
    if margins is not None and len(np.unique(margins)) > 2 * len(sizes):
        independent = _count_from_margins(margins, weights, units, labels, strata, unlike)
    mistakes = count * min(share, 1 - share)
    trust = mistakes / (mistakes + _FEW_MISTAKES)
    count = min(count, 1 / (trust / count + (1 - trust) / independent))

    z = -stdtrit(max(degrees, 3), level) if measured else -ndtri(level)
    centre = share + z**2 / (2 * count)
    half = z * np.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    low, high = np.array([centre - half, centre + half]) / (1 + z**2 / count)
    return share, float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def _units_in(strata: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each sample, the number of units in its stratum."""
    return pd.Series(units).groupby(strata).transform("nunique").to_numpy()


def _with_two_units(strata: np.ndarray, labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Join each stratum of a single unit, which shows no scatter, to the next such one."""
    joined, alone = strata.copy(), _units_in(strata, units) == 1
    for label in np.unique(labels[alone]):
        among = alone & (labels == label)
        names, rank = np.unique(strata[among], return_inverse=True)
        others = strata[~alone & (labels == label)]
        if len(names) == 1 and len(others):
            joined[among] = others[np.abs(others - names[0]).argmin()]
        else:
            joined[among] = names[np.minimum(rank // 2, max(len(names) // 2 - 1, 0)) * 2]
    return pd.factorize(joined)[0]


def _centred(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return values - (np.bincount(keys, values) / np.bincount(keys))[keys]


def _between_units(
    values: np.ndarray, weights: np.ndarray, units: np.ndarray, strata: np.ndarray
) -> tuple[float, float]:
    peers, residuals = _units_in(strata, units), weights * _centred(values, strata)
    variance = np.sum(np.bincount(units, residuals * np.sqrt(peers / (peers - 1).clip(1))) ** 2)
    return float(variance), float(np.sum(np.bincount(units, 1 - 1 / peers) / np.bincount(units)))


def _variance(
    values: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    labels: np.ndarray,
    strata: np.ndarray,
    unlike: Unlike | None,
) -> tuple[float, float]:
    """The variance of the weighted sum, and the degrees of freedom of that estimate."""
    joined = _with_two_units(strata, labels, units)
    between, degrees = _between_units(values, weights, units, joined)
    if degrees >= _FEW_DEGREES and _units_in(joined, units).min() > 1:
        return between, degrees
    # Too few units to compare, so look at the correlation inside each.
    within, freedom = _within_units(values, weights, units, strata)
    if within <= 1e-20:
        return between, degrees
    between, degrees = _between_units(values, weights, units, strata)
    if unlike is not None and within * unlike.factor > between:
        return within * unlike.factor, unlike.degrees
    if degrees >= 1 and between > within * fdtri(degrees, freedom, 0.9):
        return between, degrees
    return max(between, within), freedom


def _within_units(
    values: np.ndarray, weights: np.ndarray, units: np.ndarray, strata: np.ndarray
) -> tuple[float, float]:
    parts, freedoms = [], []
    pieces = pd.Series(weights * values).groupby([units, strata])
    for series in (piece.to_numpy() for _, piece in pieces):
        count = len(series) / (2 * autocorrelation_time(series))
        parts.append(len(series) ** 2 * series.var() / max(count - 1, 1))
        freedoms.append(max(count / 2, 1))
    return sum(parts), sum(parts) ** 2 / max(np.sum(np.square(parts) / freedoms), 1e-300)


def how_unlike(values: np.ndarray, units: np.ndarray, strata: np.ndarray) -> Unlike | None:
    """How much more the units of a stratum differ than their samples explain, if clearly so."""
    shared = _units_in(strata, units) > 1
    if not shared.any():
        return None
    # Ranks, so that the phase in which the values spread most does not decide alone.
    ranks = pd.Series(values[shared]).groupby(strata[shared]).rank(pct=True).to_numpy()
    layout = np.ones(len(ranks)), pd.factorize(units[shared])[0], pd.factorize(strata[shared])[0]
    between, degrees = _between_units(ranks, *layout)
    within, freedom = _within_units(ranks, *layout)
    clear = within > 0 and between > within * fdtri(degrees, freedom, 0.98)
    return Unlike(between / within, degrees) if clear else None


def _count_from_margins(
    margins: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    labels: np.ndarray,
    strata: np.ndarray,
    unlike: Unlike | None,
) -> float:
    """The effective number of the margins, or more if they are all far from the threshold."""
    margins, most = margins / np.abs(margins).max(), 1 / np.sum(weights**2)
    if_independent = np.sum((weights * _centred(margins, strata)) ** 2)
    variance = _variance(margins, weights, units, labels, strata, unlike)[0]
    count = most * min(if_independent / variance, 1) if variance > 1e-30 else most
    # A unit that lies far lower than the others may be what the test missed. Bound its chance.
    sizes = np.bincount(labels)
    spread = np.sqrt(np.bincount(labels, _centred(margins, labels) ** 2) / sizes)
    distance = np.bincount(labels, margins) / sizes / spread.clip(1e-9)
    error = np.sqrt((1 + distance**2 / 2) * len(sizes) / count)
    risk = np.bincount(labels, weights) @ ndtr(1.645 * error - distance)
    return float(np.clip(3.84 / max(risk, 1e-12), count, most))
