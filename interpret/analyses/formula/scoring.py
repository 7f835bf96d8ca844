"""How much of a model's output a formula accounts for, on held-out probes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from phaselens.interpret.analyses.formula.probes import REAL
from phaselens.interpret.estimates import Bootstrap, Estimate, best_threshold, interval, ratio
from phaselens.interpret.selection import Link

_FEWEST_FLIPS = 20


def tamed(output: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The output with its far tails cut off, so that a few samples cannot decide a share."""
    low, high = np.quantile(output[usual], [0.005, 0.995])
    return (output.clip(low, high) - low) / (high - low) if high > low else np.zeros(len(output))


def levels(values: np.ndarray) -> np.ndarray:
    """Ranks among the distinct values, where values that differ only by rounding are one."""
    order = np.argsort(values)
    ordered, ranks = values[order], np.empty(len(values))
    slack = 1e-6 * np.abs(ordered) + 1e-7 * np.median(np.abs(ordered))
    ranks[order] = np.cumsum(np.diff(ordered, prepend=ordered[0]) > slack)
    return ranks


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's, and 0 if either is constant."""
    varied = np.ptp(first) > 0 and np.ptp(second) > 0
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1]) if varied else 0.0


class Scores:
    """Shares of the output's variation on held-out probes, with errors from resampling groups."""

    def __init__(
        self, about: pd.DataFrame, target: np.ndarray, hard: bool, rng: np.random.Generator
    ) -> None:
        self.about, self.target, self.hard, self.seed = about, target, hard, rng.integers(2**63)
        self.held, self.is_real = about["held"].to_numpy(), (about["made"] == REAL).to_numpy()

    def _bootstrap(self, among: np.ndarray) -> tuple[np.ndarray, Bootstrap]:
        rows = np.flatnonzero(among & self.held)
        rows = rows[np.argsort(self.about["row"].to_numpy()[rows], kind="stable")]
        return rows, Bootstrap(
            self.about["group"].to_numpy()[rows], np.random.default_rng(self.seed)
        )

    def _share(self, fitted: np.ndarray, among: np.ndarray, by: list[str]) -> Estimate:
        rows, bootstrap = self._bootstrap(among & np.isfinite(fitted))
        target, together = self.target[rows], np.zeros(len(rows))
        if self.hard:
            wrong = (fitted[rows] > 0.5) != target
            return interval(
                1 - ratio(bootstrap.sum(wrong), 2 * bootstrap.scatter(target, together))
            )
        strata = self.about.iloc[rows].groupby(by).ngroup().to_numpy() if by else together
        # An output that is flat within the phases is judged by a little of its whole variation.
        variation = np.maximum(
            bootstrap.scatter(target, strata), 1e-4 * bootstrap.scatter(target, together)
        )
        return interval(1 - ratio(bootstrap.scatter(target - fitted[rows], strata), variation))

    def real(self, fitted: np.ndarray) -> Estimate:
        return self._share(fitted, self.is_real, ["label"])

    def overall(self, fitted: np.ndarray) -> Estimate:
        return self._share(fitted, self.is_real, [])

    def perturbed(self, fitted: np.ndarray) -> Estimate:
        made = (self.about["made"] == "flip") if self.hard else self.about["near"] & ~self.is_real
        if np.sum(made & self.held) < _FEWEST_FLIPS:
            return Estimate(np.nan, np.nan, np.nan)
        return self._share(fitted, made.to_numpy(), ["made", "label"])

    def agreement(
        self, index: np.ndarray, fitted: np.ndarray, output: np.ndarray
    ) -> dict[str, float]:
        found = {}
        for name, rows in (
            self.about[self.held & ~self.is_real].groupby("made", sort=False).groups.items()
        ):
            if self.hard:
                found[str(name)] = float(np.mean((fitted[rows] > 0.5) == self.target[rows]))
            elif (ranks := levels(output[rows])).any():
                # Where the output is flat, the formula need not be.
                flattened = Link.fit(index[rows], ranks, np.ones(len(rows)))(index[rows])
                saturated = np.bincount(ranks.astype(int)).max() > 0.2 * len(rows)
                found[str(name)] = spearman(flattened if saturated else index[rows], ranks)
        return found or {"all": 0.0}

    def as_classifier(self, index: np.ndarray, positive: np.ndarray) -> dict[str, Any]:
        known = self.is_real & np.isfinite(index)
        cut, sign = best_threshold(index[known & ~self.held], positive[known & ~self.held])
        rows, bootstrap = self._bootstrap(known)
        correct = (sign * index[rows] > sign * cut) == positive[rows]
        return {"accuracy": bootstrap.accuracy(correct, positive[rows]), "threshold": cut}
