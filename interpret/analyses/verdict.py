"""The one finding on a pair of phases: whether the model learned anything, and its formula."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from phaselens.interpret.analyses.formula.fitting import Fitted, fit_formula
from phaselens.interpret.analyses.formula.probes import REAL, Probes
from phaselens.interpret.analyses.ranking import Verdict, rank_observables
from phaselens.interpret.models.preparation import PreparedModel

Pair = tuple[int, int]


class Judgement(NamedTuple):
    verdict: Verdict
    fitted: Fitted | None
    table: pd.DataFrame
    decision: np.ndarray


def formula_of(prepared: PreparedModel, probes: Probes, pair: Pair, seed: int) -> Fitted:
    """The formula for one pair. For a user's model it rises with that model's own output."""
    reverse = not prepared.trained_here and prepared.column[pair[0]] > prepared.column[pair[1]]
    ask, rng = partial(prepared.ask, pair), np.random.default_rng([seed, 3])
    return fit_formula(probes, ask, pair, prepared.samples.phases, rng, reverse)


def has_learned(model: PreparedModel, pair: Pair, level: float) -> bool:
    """Whether it tells the two phases apart better than chance, on a test that can be believed."""
    return not model.samples.doubt and model.accuracy(level, True, pair).low > 0.5


def judge(
    prepared: PreparedModel,
    probes: Probes,
    pair: Pair,
    level: float,
    seed: int,
    tested: PreparedModel | None = None,
    regardless: bool = False,
) -> Judgement:
    """``tested`` is the copy whose accuracy counts, if the model may have seen the test rows.

    A model that is no better than chance gets no formula, unless one is wanted ``regardless``.
    """
    samples, tested = prepared.samples, tested or prepared
    fitted = (
        formula_of(prepared, probes, pair, seed)
        if regardless or has_learned(tested, pair, level)
        else None
    )

    about = probes.about
    shown = ((about["made"] == REAL) & about["held"] & about["label"].isin(pair)).to_numpy()
    rows = about["row"].to_numpy()[shown]
    columns = list(dict.fromkeys([*probes.named, *(fitted.columns if fitted else ())]))
    names = [probes.term(column).name for column in columns]
    table = pd.DataFrame(probes.values[np.ix_(shown, columns)], rows, names, dtype=float)
    stored = probes.stored.iloc[rows]
    table = table.join(stored.fillna(stored.median()).dropna(axis=1))
    # A conserved quantity varies only by rounding, in which a monotone fit would still find order.
    varies = np.ptp(table.to_numpy(), axis=0) > 1e-6 * table.abs().max()
    table = table.loc[:, varies | ~varies.any()]

    decision = prepared.decision(pair, rows)
    compared = rank_observables(
        decision, table, samples.label[rows] == pair[1], samples.group[rows], level=level
    )
    words = {
        term.family: term.words.removeprefix("the ") for term in map(probes.term, columns[::-1])
    }
    families = [str(name).partition(":")[0] for name in stored]
    ranking = compared.ranking.assign_coords(
        words=(
            "observable",
            [
                words.get(name, name.replace("_", " "))
                for name in compared.ranking["observable"].to_numpy()
            ],
        ),
        real_only=compared.ranking["observable"].isin(families),
    )
    verdict = replace(
        compared,
        status="nothing",
        balanced_accuracy=tested.accuracy(balanced=True, pair=pair),
        ranking=ranking,
        observables=[],
        tied_with=[],
        by_experiment=True,
    )
    if fitted:
        formula = fitted.formula
        claimed = formula.status != "unexplained"
        verdict = replace(
            verdict,
            status=formula.status,
            within=formula.real,
            overall=formula.overall,
            perturbed=formula.perturbed,
            observables=list(dict.fromkeys(part.family for part in formula.parts)) * claimed,
            tied_with=[term.family for term in (*formula.ties, *formula.inseparable)] * claimed,
        )
    return Judgement(verdict, fitted, table, decision)
