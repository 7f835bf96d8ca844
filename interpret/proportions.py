"""The interval on an accuracy, from samples that are not independent."""

import numpy as np
import pandas as pd
from scipy.special import fdtri, ndtr, ndtri, stdtrit

from phaselens.physics.autocorrelation import autocorrelation_time

_FEW_DEGREES = 6
_FEW_MISTAKES = 3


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
    """
    labels, units = pd.factorize(labels)[0], pd.factorize(units)[0]
    sizes = np.bincount(labels)
    weights = 1 / (len(sizes) * sizes[labels]) if balanced else np.full(len(units), 1 / len(units))
    strata, most = _with_two_units(strata, labels, units), 1 / np.sum(weights**2)
    share = float(np.mean(np.bincount(labels, correct) / sizes) if balanced else np.mean(correct))

    variance, degrees = _variance(correct.astype(float), weights, units, strata)
    measured = variance > 1e-20
    count = min(most, share * (1 - share) / variance) if measured else most
    if margins is not None and len(np.unique(margins)) > 2 * len(sizes):
        independent = _count_from_margins(margins, weights, units, labels, strata)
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


def _variance(
    values: np.ndarray, weights: np.ndarray, units: np.ndarray, strata: np.ndarray
) -> tuple[float, float]:
    """The variance of the weighted sum, and the degrees of freedom of that estimate."""
    peers, residuals = _units_in(strata, units), weights * _centred(values, strata)
    between = np.sum(np.bincount(units, residuals * np.sqrt(peers / (peers - 1).clip(1))) ** 2)
    degrees = np.sum(np.bincount(units, 1 - 1 / peers) / np.bincount(units))
    if degrees >= _FEW_DEGREES and peers.min() > 1:
        return float(between), float(degrees)
    # Too few units to compare, so look at the correlation inside each.
    parts, freedoms = [], []
    pieces = pd.Series(weights * values).groupby([units, strata])
    for series in (piece.to_numpy() for _, piece in pieces):
        count = len(series) / (2 * autocorrelation_time(series))
        parts.append(len(series) ** 2 * series.var() / max(count - 1, 1))
        freedoms.append(max(count / 2, 1))
    within = sum(parts)
    if within <= 1e-20:
        return float(between), float(degrees)
    freedom = within**2 / np.sum(np.square(parts) / freedoms)
    if degrees >= 1 and between > within * fdtri(degrees, freedom, 0.9):
        return float(between), float(degrees)
    return float(max(between, within)), float(freedom)


def _count_from_margins(
    margins: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    labels: np.ndarray,
    strata: np.ndarray,
) -> float:
    """The effective number of the margins, or more if they are all far from the threshold."""
    margins, most = margins / np.abs(margins).max(), 1 / np.sum(weights**2)
    if_independent = np.sum((weights * _centred(margins, strata)) ** 2)
    variance = _variance(margins, weights, units, strata)[0]
    count = most * min(if_independent / variance, 1) if variance > 1e-30 else most
    # A unit that lies far lower than the others may be what the test missed. Bound its chance.
    sizes = np.bincount(labels)
    spread = np.sqrt(np.bincount(labels, _centred(margins, labels) ** 2) / sizes)
    distance = np.bincount(labels, margins) / sizes / spread.clip(1e-9)
    error = np.sqrt((1 + distance**2 / 2) * len(sizes) / count)
    risk = np.bincount(labels, weights) @ ndtr(1.645 * error - distance)
    return float(np.clip(3.84 / max(risk, 1e-12), count, most))
