"""Fit a formula to a model's answers on the probes.

docs/formula.md gives the reasons for the rules and their thresholds.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from scipy.special import stdtrit
from scipy.stats import rankdata

from phaselens.interpret.analyses.formula.formula import EXPLAINED, Formula
from phaselens.interpret.analyses.formula.probes import REAL, Ask, Probes
from phaselens.interpret.analyses.formula.scoring import Scores, levels, spearman, tamed
from phaselens.interpret.estimates import Estimate
from phaselens.interpret.selection import Columns, Fit, Link, Search
from phaselens.physics.terms.dictionary import Term, literal_term

_EXACT = 4e-4  # of the variance of the output's ranks
_MAX_TERMS = 6
_TIE, _MAX_TIES = 0.05, 4  # of the loss
_SAME_ORDER = 0.999


@dataclass(frozen=True)
class Fitted:
    """A formula, with the probes of two phases, the model's ``output`` on them, and its columns."""

    formula: Formula
    probes: Probes
    output: np.ndarray
    columns: tuple[int, ...]
    index: np.ndarray  # the formula's value, with the sign that rises with the output
    sign: int

    @property
    def value(self) -> np.ndarray:
        return self.sign * self.index


def fit_formula(
    probes: Probes,
    ask: Ask,
    pair: tuple[int, int],
    phases: list[str],
    rng: np.random.Generator,
    reverse: bool = False,
) -> Fitted:
    """The formula for ``ask``, which is above 0 for the pair's second phase.

    With ``reverse``, the formula rises toward the first phase instead.
    """
    probes = probes.where(probes.about["label"].isin(pair).to_numpy())
    output = ask(probes.samples)
    hard = len(np.unique(output)) <= 3
    if hard:
        probes = probes.with_flips(ask, rng)
        output = np.append(output, ask(probes.samples[len(output) :]))
    about = probes.about
    near, held, real = (
        about["near"].to_numpy(),
        about["held"].to_numpy(),
        (about["made"] == REAL).to_numpy(),
    )
    target = (output > 0).astype(float) if hard else tamed(output, near & ~held)

    search, fit, rows, exact = _search(probes, target if hard else output, target, hard)
    real_rows, near_rows = real[rows], near[rows]

    def by_size(fit: Fit) -> np.ndarray:
        """The terms in the order of how much they move the formula on the data."""
        x = search.table.take(fit.columns)
        return np.argsort(
            -np.abs(fit.coefficients) * (x[real_rows].std(axis=0) + 0.1 * x[near_rows].std(axis=0))
        )

    groups = about["group"].to_numpy()[rows]
    tied = _tied(search, fit, fit.columns[by_size(fit)[0]], groups)
    # Of terms that do equally well, the most familiar speaks for them all.
    fit = search.refined(tied.pop(min(tied, key=lambda column: probes.costs[column])), not exact)
    fit = search.rounded(fit, by_size(fit)[0]) if exact else fit
    order, raw = by_size(fit), probes.values[:, list(fit.columns)].astype(float)
    slopes = fit.coefficients / search.table.scale[list(fit.columns)]
    columns, unit = tuple(fit.columns[k] for k in order), abs(slopes[order[0]])
    index, sign = raw @ slopes / unit, -1 if reverse else 1
    errors = _relative_errors(search, fit, order[0], groups, exact)
    coefficients = sign * slopes / unit
    margins = 1.96 * errors / search.table.scale[list(fit.columns)] / unit

    parts = tuple(_as_the_user_names_it(probes, column) for column in columns)
    families = [part.family for part in parts]
    names = [part.name if families.count(part.family) > 1 else part.family for part in parts]
    positive = about["label"].to_numpy() == pair[not reverse]
    scores = Scores(about, target, hard, rng)
    fitted = Link.fit(index[rows], target[rows], search.weights)(index)
    ties = _worth_naming(tied, fit, probes)
    formula = Formula(
        terms={
            name: Estimate(*(float(coefficients[k] + step * margins[k]) for step in (0, -1, 1)))
            for name, k in zip(names, order, strict=True)
        },
        parts=parts,
        real=scores.real(fitted),
        perturbed=scores.perturbed(fitted),
        overall=scores.overall(fitted),
        agreement=scores.agreement(index, fitted, output),
        **scores.as_classifier(sign * index, positive),
        positive=phases[pair[not reverse]],
        ties=ties,
        inseparable=_inseparable(probes, raw[:, order[0]], [*parts, *ties]),
        hard=hard,
        legend=probes.kind.legend,
        shape=probes.samples.shape[1:],
        measure=partial(probes.dictionary.measure, columns=probes.columns[list(columns)]),
    )
    found = Fitted(formula, probes, output, columns, index, sign)
    return _stored_rival(found, scores, positive) or found


def _scales(output: np.ndarray) -> np.ndarray:
    """Functions of the output whose mixtures include, nearly, the inverse of any smooth link."""
    ranks = rankdata(output) / len(output)
    bumps = BSpline.design_matrix(ranks, np.pad(np.linspace(0, 1, 13), 3, "edge"), 3).toarray()
    own = (output - np.median(output)) / (np.abs(output - np.median(output)).max() or 1)
    return np.column_stack([own, bumps])


def _search(
    probes: Probes, output: np.ndarray, target: np.ndarray, hard: bool
) -> tuple[Search, Fit, np.ndarray, bool]:
    """Look for an exact formula on all the probes and, failing that, a rough one near the data."""
    about = probes.about
    rows = np.flatnonzero(~about["held"])
    table = Columns(probes.values[rows], probes.costs)
    search = Search(
        table,
        levels(output[rows]),
        floor=2e-3 if hard else 2e-5,
        penalty=0.25,
        scales=_scales(output[rows]),
    )
    fit = search.best(_MAX_TERMS, give_up=0.03)
    if fit.loss < (0.01 if hard else _EXACT):
        return search, fit, rows, True

    del search, table
    rows = np.flatnonzero(~about["held"] & about["near"])
    own = about.iloc[rows].assign(target=target[rows])
    real = (own["made"] == REAL).to_numpy()
    deviations = (
        own["target"] - own.groupby(["made", "label"])["target"].transform("mean")
    ).to_numpy()
    scatter = np.array([np.sum(deviations[among] ** 2) for among in (~real, real)]) + 1e-12
    # Real and perturbed samples count alike, each against its own variation within the phases.
    weights = np.ones(len(rows)) if hard else 1 / scatter.clip(min=scatter.max() / 30)[real * 1]
    search = Search(
        Columns(probes.values[rows], probes.costs), target[rows], weights, floor=1, penalty=0.1
    )
    search.floor = 0.01 * (1 if hard else search.weights @ deviations**2 / search.variance) + 1e-9
    return search, search.best(_MAX_TERMS), rows, False


def _relative_errors(
    search: Search, fit: Fit, leading: int, groups: np.ndarray, exact: bool
) -> np.ndarray:
    """Standard errors with the leading coefficient held fixed, from the scatter between groups."""
    errors, free = np.zeros(len(fit.columns)), np.arange(len(fit.columns)) != leading
    if free.any():
        design, residual = search.linearised(
            fit, search.table.take(fit.columns)[:, free], not exact
        )
        units = groups if len(set(groups)) >= 20 else np.arange(len(groups))
        pulls = pd.DataFrame(design * residual[:, None]).groupby(units).sum().to_numpy()
        spread = np.linalg.pinv(design.T @ design)
        errors[free] = np.linalg.norm(pulls @ spread, axis=0)
        errors *= stdtrit(len(pulls) - 1, 0.975) / 1.96 * np.sqrt(len(pulls) / (len(pulls) - 1))
        # With no scatter left, what limits a coefficient is the range that keeps the same order.
        for row, k in enumerate(np.flatnonzero(free) if exact else ()):
            direction = np.insert(spread[row] / (spread[row, row] or 1), leading, 0)
            errors[k] = max(errors[k], search.leeway(fit, direction) / 2)
    return errors


def _tied(search: Search, fit: Fit, leading: int, groups: np.ndarray) -> dict[int, Fit]:
    """By column, the fits that are as good with that column as the leading one; and this fit."""
    found, units = {leading: fit}, np.unique(groups, return_inverse=True)[1]
    units = units if units.max() >= 20 else np.arange(len(units))

    def losses(each: Fit) -> np.ndarray:
        errors = search.weights * (search.target - each.link(each.index)) ** 2
        return np.bincount(units, errors) / search.variance

    for rival in search.rivals(fit, leading):
        (column,) = set(rival.columns) - set(fit.columns)
        excess = losses(rival) - losses(fit)
        noise = min(2 * excess.std() * np.sqrt(len(excess)), 3 * _TIE * (fit.loss + search.floor))
        if excess.sum() < max(_TIE * (fit.loss + search.floor), noise):
            found[column] = rival
    return found


def _worth_naming(tied: dict[int, Fit], fit: Fit, probes: Probes) -> tuple[Term, ...]:
    """The tied terms, without other forms of the formula's own, or nameless copies of them."""
    found: dict[str, Term] = {}
    own = {probes.term(k).family for k in fit.columns}
    for column in sorted(tied, key=lambda column: probes.costs[column]):
        term = probes.term(column)
        same = spearman(levels(tied[column].index), levels(fit.index)) > 0.9999
        if term.family not in own and (column in probes.named or not same):
            found.setdefault(term.family, term)
    return tuple(found.values())[:_MAX_TIES]


def _as_the_user_names_it(probes: Probes, column: int) -> Term:
    """A nameless term takes the name of a stored observable that has the same values."""
    term, real = probes.term(column), (probes.about["made"] == REAL).to_numpy()
    values = pd.Series(probes.values[real, column], dtype=float)
    if column in probes.named or term.is_local or values.nunique() < 10:
        return term
    stored = probes.stored.iloc[probes.about["row"][real]].reset_index(drop=True)
    same = [
        name for name, own in stored.items() if own.nunique() > 1 and own.corr(values) > 1 - 1e-9
    ]
    return (
        replace(term, name=str(same[0]), words=f"{term.words}, stored as {same[0]}")
        if same
        else term
    )


def _inseparable(probes: Probes, leading: np.ndarray, taken: list[Term]) -> tuple[Term, ...]:
    real, families = (probes.about["made"] == REAL).to_numpy(), {term.family for term in taken}
    found: dict[str, Term] = {}
    for column in probes.named:
        term, values = probes.term(column), levels(probes.values[real, column].astype(float))
        if (
            term.family not in families
            and abs(spearman(values, levels(leading[real]))) > _SAME_ORDER
        ):
            found.setdefault(term.family, term)
    return tuple(found.values())


def _stored_rival(found: Fitted, scores: Scores, positive: np.ndarray) -> Fitted | None:
    """A stored observable that follows the output almost exactly, where the formula does not."""
    formula, about, sign = found.formula, found.probes.about, found.sign
    if formula.status == "explained" or formula.hard:
        return None
    best = None
    for name, column in found.probes.stored.items():
        values = np.where(scores.is_real, column.to_numpy()[about["row"]], np.nan)
        rows = np.isfinite(values) & ~scores.held
        direction = np.sign(spearman(values[rows], scores.target[rows])) if rows.sum() > 5 else 0
        if not direction or not np.isfinite(values[scores.held]).any():
            continue
        index = direction * values
        fitted = Link.fit(index[rows], scores.target[rows], np.ones(rows.sum()))(index)
        share = scores.real(fitted)
        if share.value >= EXPLAINED and share.low > (best or found).formula.real.high:
            rival = replace(
                formula,
                terms={str(name): Estimate(*[float(sign * direction)] * 3)},
                parts=(literal_term(str(name)),),
                real=share,
                perturbed=None,
                overall=scores.overall(fitted),
                agreement={},
                **scores.as_classifier(sign * index, positive),
                ties=(),
                inseparable=(),
                legend="",
                measure=None,
            )
            best = replace(found, formula=rival, columns=(), index=index)
    return best
