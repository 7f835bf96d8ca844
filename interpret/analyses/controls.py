"""Experiments that a true finding survives, and that a spurious one does not."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from phaselens.interpret.analyses.case import Analysis, Case
from phaselens.interpret.analyses.formula.formula import Formula
from phaselens.interpret.analyses.formula.probes import REAL, Probes
from phaselens.interpret.analyses.formula.scoring import tamed
from phaselens.interpret.analyses.ranking import Verdict
from phaselens.interpret.analyses.verdict import formula_of, judge
from phaselens.interpret.estimates import Bootstrap, Estimate, interval, rank_correlation, ratio
from phaselens.interpret.models.adapter import is_cnn
from phaselens.interpret.models.preparation import PreparedModel
from phaselens.interpret.selection import Link

_SURE = 1e-4  # the chance that a sound experiment fails the control with shuffled labels
_SHORTLIST = 300


def _shortlist(case: Case) -> Probes:
    """The probes with the named terms, the formula's, and those that follow the model best."""
    fitted = case.fitted
    assert fitted
    probes = fitted.probes.where((fitted.probes.about["made"] != "flip").to_numpy())
    values = probes.values[::4] - probes.values[::4].mean(axis=0)
    output = fitted.output[: len(probes.values) : 4].argsort().argsort().astype(np.float32)
    follows = np.abs((output - output.mean()) @ values) / np.linalg.norm(values, axis=0).clip(1e-30)
    simplest = np.argsort(probes.costs, kind="stable")
    kept = [
        probes.named,
        np.array(fitted.columns),
        np.argsort(-follows)[:_SHORTLIST],
        simplest[:_SHORTLIST],
    ]
    return probes.narrowed(np.unique(np.concatenate(kept)).astype(int))


def _claims(case: Case) -> bool:
    return case.retraining.controls and bool(case.verdict.observables)


def _dissent(case: Case) -> list[str | None]:
    """For each copy that saw other groups, with other seeds: its leading term, if it is new."""
    assert case.fitted
    first, probes = case.fitted.formula, case.once(_shortlist)

    def shares(one: Formula, other: Formula) -> bool:
        return one.parts[0].family in {
            t.family for t in (*other.parts, *other.ties, *other.inseparable)
        }

    copies = case.retraining.halves(case.retraining.times)
    formulas = (formula_of(copy, probes, case.pair, case.seed).formula for copy in copies)
    return [
        None if shares(first, new) or shares(new, first) else new.parts[0].words for new in formulas
    ]


def _controls(case: Case) -> dict[str, Verdict]:
    """The verdicts on a model with shuffled labels, and on a network with random weights."""
    assert case.fitted
    retraining, found = case.retraining, {}
    verdict_on = partial(judge, probes=case.once(_shortlist), pair=case.pair, seed=case.seed)
    if case.prepared.output.network is not None and (blank := retraining.untrained):
        # An untrained network has no threshold, so only its formula is asked for.
        found["random_weights"] = verdict_on(blank, level=case.level, regardless=True).verdict
    if confused := retraining.shuffled:
        found["shuffled_labels"] = verdict_on(confused, level=_SURE).verdict
    return found


@dataclass(frozen=True)
class Remainder:
    """What is known of the part of the output that the formula leaves.

    Attributes
    ----------
    shared
        Its rank correlation between two copies of the model that saw different groups.
    share, growth
        Its share of the variation, and how much larger that is with a quarter of the samples.
    """

    shared: Estimate
    share: Estimate
    growth: Estimate

    @property
    def is_noise(self) -> bool:
        """Whether it changes between refits, and shrinks with more samples."""
        return self.shared.high < 0.5 and self.growth.low > 0


def _has_remainder(case: Case) -> bool:
    prepared, fitted = case.prepared, case.fitted
    affordable = case.retraining.times > 1 if is_cnn(prepared.template) else True
    return (
        case.verdict.status == "partly"
        and bool(fitted and fitted.columns and not fitted.formula.hard)
        and (prepared.trained_here or case.retraining.controls)
        and affordable
    )


def _remainder(case: Case) -> Remainder | None:
    fitted, halves, smaller = case.fitted, case.retraining.halves(2), case.retraining.smaller
    if not fitted or len(halves) < 2 or not smaller:
        return None
    about = fitted.probes.about
    rows = np.flatnonzero(about["held"] & about["near"] & (about["made"] != REAL))
    strata = about.iloc[rows].groupby(["made", "label"]).ngroup().to_numpy()
    bootstrap, index = Bootstrap(about["group"].to_numpy()[rows], case.rng()), fitted.index[rows]

    def left(model: PreparedModel) -> tuple[np.ndarray, np.ndarray]:
        output = tamed(model.ask(case.pair, fitted.probes.samples[rows]), np.arange(len(rows)))
        rest = output - Link.fit(index, output, np.ones(len(rows)))(index)
        rest -= (np.bincount(strata, rest) / np.bincount(strata))[strata]
        return rest, ratio(*(bootstrap.scatter(x, strata) for x in (rest, output)))

    shared = rank_correlation(left(halves[0])[0], left(halves[1])[0], bootstrap)
    share = left(case.prepared)[1]
    return Remainder(shared, interval(share), interval(left(smaller)[1] - share))


def has_too_few_samples(curve: xr.DataArray, verdict: Verdict) -> bool:
    """Whether the accuracy is poor and still climbing, or far below a plain threshold's.

    A model that has stalled below that threshold despite many samples is just the wrong model.
    """
    value, low, high = curve.transpose("estimate", ...).to_numpy()
    rising = len(value) > 1 and low[-1] > value[-2] + 0.02
    threshold = float(verdict.ranking["threshold_accuracy"].sel(estimate="low").max())
    behind = threshold > high[-1] + 0.05
    return bool(
        value[-1] < 0.95 and (rising or behind) and (rising or curve["training_samples"][-1] < 2000)
    )


def _refits(case: Case) -> dict[str, int] | None:
    dissent = case.once(_dissent)
    return {"agree": dissent.count(None), "total": len(dissent)} if dissent else None


REFITS = Analysis(_claims, _refits)
RIVALS = Analysis(_claims, lambda case: list(dict.fromkeys(filter(None, case.once(_dissent)))))
CONTROLS = Analysis(lambda case: case.retraining.controls and bool(case.fitted), _controls)
REMAINDER = Analysis(_has_remainder, _remainder)
