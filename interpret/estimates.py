"""Error bars that treat a group, not a sample, as the independent unit."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from phaselens.interpret.proportions import share_interval
from phaselens.physics.dataset import consecutive_blocks

REPLICAS = 500
_FEW_GROUPS, _RUNS = 8, 24


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def __repr__(self) -> str:
        return f"{self:.4g}"


def with_error(value: Any, error: Any) -> str:
    """A value to the digits that its error supports.

    Examples
    --------
    >>> with_error(1.23456, 0.0234)
    '1.235 ± 0.023'
    """
    if not np.isfinite(value + error):
        return "undefined"
    digits = int(np.clip(1 - np.floor(np.log10(float(error) or 1e-3)), 0, 12))
    return f"{float(value):.{digits}f} ± {float(error):.{digits}f}"


class Bootstrap:
    """Resamples whole groups. Row 0 of every result is the data themselves.

    Too few groups have no spread to resample, so they are cut into runs of consecutive samples.
    """

    def __init__(self, groups: np.ndarray, rng: np.random.Generator) -> None:
        names, self.unit = np.unique(groups, return_inverse=True)
        if len(names) < _FEW_GROUPS:
            self.unit = consecutive_blocks(self.unit, -(-_RUNS // len(names)))
        # Merging groups at random loses nothing, and bounds the work.
        self.units = min(int(self.unit.max()) + 1, 2000)
        self.unit = rng.permutation(self.unit.max() + 1)[self.unit] % self.units
        draws = rng.multinomial(self.units, np.full(self.units, 1 / self.units), REPLICAS)
        self.counts = np.vstack([np.ones(self.units), draws])

    def sum(self, values: np.ndarray) -> np.ndarray:
        """The sum of ``values`` in each replica."""
        return self.counts @ np.bincount(self.unit, values, self.units)

    def mean(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The mean over the samples marked in ``among``; NaN in a replica that has none."""
        return ratio(self.sum(values * among), self.sum(among))

    def scatter(self, values: np.ndarray, strata: np.ndarray) -> np.ndarray:
        """The sum of squared deviations from each stratum's own mean."""
        total = np.zeros(REPLICAS + 1)
        for among in strata == np.unique(strata)[:, None]:
            deviation = (values - values[among].mean()) * among
            total += self.sum(deviation**2) - np.nan_to_num(
                ratio(self.sum(deviation) ** 2, self.sum(among))
            )
        return total

    def accuracy(
        self,
        correct: np.ndarray,
        labels: np.ndarray | None = None,
        level: float = 0.025,
        margins: np.ndarray | None = None,
    ) -> Estimate:
        """The fraction correct or, given ``labels``, its mean over the classes.

        The interval is Wilson's, for the number of independent samples that the groups amount
        to, with ``level`` in each tail. With no mistakes there is no scatter to go by, so each
        group counts once, unless the ``margins`` by which the samples are right show more.
        """
        classes = np.zeros(len(correct), int) if labels is None else pd.factorize(labels)[0]
        return Estimate(
            *share_interval(
                correct,
                self.unit,
                classes,
                classes,
                balanced=True,
                level=level,
                margins=margins,
                independent=max(self.units, _RUNS) if np.ptp(correct * 1) == 0 else len(correct),
            )
        )


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, and NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def interval(replicas: np.ndarray, level: float = 0.025) -> Estimate:
    """The value in row 0, and percentiles of the other rows with ``level`` in each tail."""
    if np.isnan(replicas[1:]).all():
        return Estimate(float(replicas[0]), np.nan, np.nan)
    return Estimate(
        float(replicas[0]), *map(float, np.nanquantile(replicas[1:], [level, 1 - level]))
    )


def accuracy(
    correct: np.ndarray, groups: np.ndarray, seed: int = 0, margins: np.ndarray | None = None
) -> Estimate:
    """The fraction of samples that are ``correct``, with a 95% interval that allows for groups.

    ``margins`` are the decision values, signed so that right is positive. They narrow the interval
    where there are no mistakes, by showing how many independent samples there are.
    """
    bootstrap = Bootstrap(np.asarray(groups), np.random.default_rng(seed))
    return bootstrap.accuracy(np.asarray(correct), margins=margins)


def rank_correlation(first: np.ndarray, second: np.ndarray, bootstrap: Bootstrap) -> Estimate:
    """Spearman's correlation, with an interval from resampling groups at fixed ranks."""
    return correlation(rankdata(first), rankdata(second), bootstrap)


def correlation(a: np.ndarray, b: np.ndarray, bootstrap: Bootstrap) -> Estimate:
    """Pearson's correlation, with an interval from resampling groups."""
    together = np.zeros(len(a))
    spread_a, spread_b, spread_sum = (bootstrap.scatter(x, together) for x in (a, b, a + b))
    return interval(
        ratio((spread_sum - spread_a - spread_b) / 2, np.sqrt((spread_a * spread_b).clip(0)))
    )


def best_threshold(values: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """The cut and sign for which ``sign * values > sign * cut`` has the best balanced accuracy."""
    levels, index = np.unique(values, return_inverse=True)
    if len(levels) == 1 or positive.all() or not positive.any():
        return np.inf, 1.0
    excess = np.cumsum(
        np.bincount(index, ~positive / np.sum(~positive) - positive / np.sum(positive))
    )[:-1]
    best = np.abs(excess).argmax()
    return float(levels[best] + levels[best + 1]) / 2, float(np.sign(excess[best]) or 1)


def above_threshold(values: np.ndarray, positive: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Classify ``unseen`` values by the best threshold on the others."""
    cut, sign = best_threshold(values, positive)
    return sign * unseen > sign * cut
