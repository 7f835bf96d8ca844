"""Rank observables by how well each agrees with a model's output on real samples.

docs/formula.md gives the reasons for the rules and their thresholds.
"""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.stats import spearmanr

from phaselens.interpret.estimates import Bootstrap, Estimate, above_threshold, interval, ratio
from phaselens.interpret.selection import Link

_FOLDS = 5
_MIN_WITHIN, _MIN_WITHIN_BOUND, _MIN_OVERALL = 0.2, 0.05, 0.5
_MIN_SKILL = 0.85  # of the model's accuracy above chance
_TIE = 0.01
_SAME_ORDER = 0.999  # a rank correlation
_WORTH_A_TERM = 0.05
_MAX_TERMS = 3


@dataclass(frozen=True)
class Verdict:
    """The grade of a finding, and the observables in it.

    Attributes
    ----------
    status
        "explained", "partly", "unexplained", or "nothing" if the model is no better than chance.
    observables
        The formula's terms, the leading one first. Empty unless it is explained or partly.
    tied_with
        Terms that cannot be told from the leading one.
    within, overall, perturbed
        The share of the output's variance that ``observables`` account for together: on real
        samples within the phases, on real samples overall, and on perturbed samples.
    ranking
        The agreement of each named observable on real samples, over (observable, estimate).
    by_experiment
        False from :func:`rank_observables`, which has no model to ask. There "explained" means
        only that the observables agree with the output on the samples given.
    """

    status: str
    balanced_accuracy: Estimate
    ranking: xr.Dataset
    within: Estimate
    overall: Estimate
    observables: list[str] = field(default_factory=list)
    tied_with: list[str] = field(default_factory=list)
    perturbed: Estimate | None = None
    by_experiment: bool = False

    @property
    def best_observable(self) -> str | None:
        return self.observables[0] if self.observables else None

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self._table().to_string()}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._headline())}</p>{self._table().to_html()}"

    def _headline(self) -> str:
        names = " and ".join(self.observables)
        tie = f", tied with {' and '.join(self.tied_with)}" * bool(self.tied_with)
        if self.by_experiment or not names:
            shares = f": {self.within:.1%} within the phases"
            shares += f", and {self.perturbed:.1%} on perturbed samples" if self.perturbed else ""
            claim = (
                f"Verdict: {self.status}{f'. The formula has {names}{tie}{shares}' * bool(names)}."
            )
        else:
            claim = (
                f"On these samples the output agrees with {names}{tie}. A correlated observable"
                " would agree too; explain() tests that by experiment."
            )
        return f"{claim} Brackets hold 95% intervals."

    def _table(self) -> pd.DataFrame:
        """The ranking as text. Doing worse than a constant counts as explaining nothing."""
        scores = self.ranking.transpose("observable", ...).clip(0)
        cells = {
            name: [f"{Estimate(*row):.1%}" for row in values.to_numpy()]
            for name, values in scores.data_vars.items()
        }
        return pd.DataFrame(cells, self.ranking["observable"].to_numpy())


def _monotone(x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The best monotone function of x, in whichever direction and units."""
    levels, ranks = np.unique(x, return_inverse=True)
    sign = 1 if (ranks - ranks.mean()) @ y >= 0 else -1
    link = Link.fit(ranks.astype(float), sign * y, np.ones(len(y)))
    return lambda unseen: sign * link(np.interp(unseen, levels, np.arange(len(levels))))


def _additive(columns: np.ndarray, y: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Predict by a sum of monotone functions, one per column, fitted each in turn."""
    if columns.shape[1] == 1:
        return _monotone(columns[:, 0], y)(unseen[:, 0])
    standard = (columns - columns.mean(axis=0)) / columns.std(axis=0).clip(min=1e-300)
    terms = standard * np.linalg.lstsq(standard, y - y.mean())[0]
    predictions = np.zeros(unseen.shape)
    for index in [*range(columns.shape[1])] * 3:
        function = _monotone(columns[:, index], y - terms.sum(axis=1) + terms[:, index])
        terms[:, index], predictions[:, index] = (
            function(columns[:, index]),
            function(unseen[:, index]),
        )
    return predictions.sum(axis=1)


class _Jury:
    """Scores fits on folds of whole groups, with one set of bootstrap replicas for all."""

    def __init__(
        self, decision: np.ndarray, positive: np.ndarray, groups: np.ndarray, seed: int
    ) -> None:
        self.decision, self.positive = decision, positive
        self.bootstrap = Bootstrap(groups, np.random.default_rng(seed))
        self.fold = self.bootstrap.unit % _FOLDS
        self.together = np.zeros(len(decision))
        self.total = self.bootstrap.scatter(decision, self.together)
        self.inside = self.bootstrap.scatter(decision, positive)

    def held_out(self, fit: Callable[..., np.ndarray], x: np.ndarray, y: np.ndarray) -> np.ndarray:
        result = np.empty(len(x), y.dtype)
        for unseen in self.fold == np.unique(self.fold)[:, None]:
            result[unseen] = fit(x[~unseen], y[~unseen], x[unseen])
        return result

    def shares(self, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Replicas of the share of variance explained, within the phases and overall."""
        residual = self.decision - fitted
        overall = 1 - ratio(self.bootstrap.scatter(residual, self.together), self.total)
        if self.inside[0] <= 1e-9 * self.total[0]:
            return overall, overall  # hard labels have no variation within a phase
        return 1 - ratio(self.bootstrap.scatter(residual, self.positive), self.inside), overall

    def score(self, fitted: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.mean(self.shares(fitted), axis=0))

    def threshold_accuracy(self, values: np.ndarray) -> Estimate:
        correct = self.held_out(above_threshold, values, self.positive) == self.positive
        return self.bootstrap.accuracy(correct, self.positive)


def rank_observables(
    decision: ArrayLike,
    candidates: Mapping[str, Any] | pd.DataFrame,
    positive: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    level: float = 0.01,
    preference: Mapping[str, float] | None = None,
    seed: int = 0,
) -> Verdict:
    """Say which candidates, if any, agree with a model's output on real samples.

    Agreement does not show that the model computes them, since in real samples many observables
    go together. :func:`explain` asks the model about perturbed samples too.

    Parameters
    ----------
    decision
        The model's output on held-out samples, above 0 where it votes for the positive phase.
    candidates
        Each observable's value on those samples. Names of the form "family:member" compete as
        one candidate, through their best member.
    positive, groups
        Whether each sample is in the positive phase, and its realization or chain.
    level
        The chance of a false finding that each test allows.
    preference
        Other evidence, such as the weights, that orders candidates which tie.
    """
    output, truth = np.asarray(decision, dtype=float), np.asarray(positive, dtype=bool)
    jury = _Jury(
        output, truth, np.arange(len(output)) if groups is None else np.asarray(groups), seed
    )
    fits: dict[str, tuple[str, np.ndarray, np.ndarray, np.ndarray]] = {}
    table = pd.DataFrame(candidates)
    varied = bool((table.nunique() > 1).any())
    for column, series in table.items():
        family, _, member = str(column).partition(":")
        values = series.to_numpy(dtype=float)
        if not np.ptp(values) and varied:
            continue
        fitted = jury.held_out(_additive, values[:, None], output)
        score = jury.score(fitted)
        if family not in fits or score[0] > fits[family][3][0] + _TIE:
            fits[family] = member, values, fitted, score
    if not fits:
        raise ValueError("There are no candidate observables to rank.")
    names = sorted(fits, key=lambda name: -round(fits[name][3][0], 6))
    leader = fits[names[0]][3]
    ties = [
        name
        for name in names
        if leader[0] - fits[name][3][0] < _TIE
        or abs(spearmanr(fits[name][1], fits[names[0]][1]).statistic) > _SAME_ORDER
        or (
            interval(leader - fits[name][3], level).low <= 0
            and jury.shares(fits[name][2])[1][0] >= _MIN_OVERALL
        )
    ]
    ties.sort(key=lambda name: -(preference or {}).get(name, 0))
    names = ties + [name for name in names if name not in ties]

    chosen, fitted = _sparse_fit(
        jury, {name: fits[name][1] for name in names}, fits[names[0]][2], level
    )
    within, overall = jury.shares(fitted)
    correct = (output > 0) == truth
    accuracy = jury.bootstrap.accuracy(correct, truth)
    skill = jury.threshold_accuracy(fitted if len(chosen) > 1 else fits[chosen[0]][1]).value - 0.5
    explained = (
        within[0] >= _MIN_WITHIN
        and interval(within, level).low > _MIN_WITHIN_BOUND
        and overall[0] >= _MIN_OVERALL
        and skill >= _MIN_SKILL * (accuracy.value - 0.5)
    )
    learned = jury.bootstrap.accuracy(correct, truth, level).low > 0.5
    status = "nothing" if not learned else "explained" if explained else "unexplained"
    found = status == "explained"
    return Verdict(
        status,
        accuracy,
        _table(jury, {name: fits[name][:3] for name in names}),
        interval(within),
        interval(overall),
        chosen if found else [],
        [name for name in ties if name not in chosen] if found else [],
    )


def _sparse_fit(
    jury: _Jury, values: dict[str, np.ndarray], fitted: np.ndarray, level: float
) -> tuple[list[str], np.ndarray]:
    """Start from the first candidate, and add others while each brings a large, certain gain."""
    chosen = [next(iter(values))]
    while len(chosen) < min(_MAX_TERMS, len(values)) and jury.score(fitted)[0] < 1 - _WORTH_A_TERM:
        trials = {
            name: jury.held_out(
                _additive, np.column_stack([values[n] for n in (*chosen, name)]), jury.decision
            )
            for name in values
            if name not in chosen
        }
        best = max(trials, key=lambda name: jury.score(trials[name])[0])
        if interval(jury.score(trials[best]) - jury.score(fitted), level).low < _WORTH_A_TERM:
            break
        chosen, fitted = [*chosen, best], trials[best]
    return chosen, fitted


def _table(jury: _Jury, fits: dict[str, tuple[str, np.ndarray, np.ndarray]]) -> xr.Dataset:
    # A threshold would find the phase even in the fit's rounding errors.
    resolution = 0.1 * jury.decision.std() or 1.0
    rows = [
        [
            *map(interval, jury.shares(fitted)),
            jury.threshold_accuracy(values),
            jury.threshold_accuracy(np.round((jury.decision - fitted) / resolution)),
        ]
        for _, values, fitted in fits.values()
    ]
    scores = ("within", "overall", "threshold_accuracy", "residual_accuracy")
    variables: dict[str, Any] = {
        name: (("observable", "estimate"), column)
        for name, column in zip(scores, np.swapaxes(rows, 0, 1), strict=True)
    }
    members = ("observable", [member for member, _, _ in fits.values()])
    return xr.Dataset(
        variables, {"observable": list(fits), "estimate": list(Estimate._fields), "member": members}
    )


def share_explained(decision: np.ndarray, values: np.ndarray, groups: np.ndarray) -> Estimate:
    """The share of an output's variance that a monotone function of ``values`` explains."""
    jury = _Jury(decision, np.zeros(len(decision), bool), groups, 0)
    return interval(jury.shares(jury.held_out(_additive, values[:, None], decision))[1])
