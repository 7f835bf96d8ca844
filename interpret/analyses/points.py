"""The model's output against the candidates, on samples that it did not see."""

import numpy as np
import xarray as xr

from phaselens.interpret.analyses.case import Analysis, Case
from phaselens.interpret.analyses.ranking import share_explained
from phaselens.interpret.estimates import Bootstrap, Estimate, rank_correlation

_FEWEST, _MOST = 50, 2000


def _points(case: Case) -> xr.Dataset:
    samples = case.prepared.samples
    variables = {name: ("sample", values.to_numpy()) for name, values in case.table.items()}
    variables["decision"] = ("sample", case.decision)
    if "ipr:S_2" in variables:
        variables["participation_entropy"] = variables["ipr:S_2"]
    phases = np.array(samples.phases, dtype=object)[samples.label[case.rows]]
    return xr.Dataset(
        variables,
        {
            "phase": ("sample", phases),
            "row": ("sample", case.rows),
            "group": ("sample", samples.group[case.rows]),
        },
        {"leader": case.leader} | case.sides,
    )


def _experiments(case: Case) -> xr.Dataset:
    """The ``formula`` and the ``decision`` on held-out probes, and how each was ``made``."""
    assert case.fitted
    about = case.fitted.probes.about
    held = (about["held"] & about["near"]).to_numpy()
    return xr.Dataset(
        {
            "formula": ("sample", case.fitted.value[held]),
            "decision": ("sample", case.fitted.output[held]),
        },
        {
            "made": ("sample", about["made"].to_numpy(object)[held]),
            "phase": (
                "sample",
                np.array(case.prepared.samples.phases, object)[about["label"][held]],
            ),
        },
        case.sides,
    )


def _correlations(case: Case) -> dict[str, Estimate]:
    samples, values = case.prepared.samples, case.table[case.leader].to_numpy()
    labels, groups = samples.label[case.rows], samples.group[case.rows]
    subsets = {"overall": labels >= 0} | {f"in {samples.phases[k]}": labels == k for k in case.pair}
    return {
        name: rank_correlation(
            case.decision[among], values[among], Bootstrap(groups[among], case.rng())
        )
        for name, among in subsets.items()
    }


def _untrained(case: Case) -> Estimate:
    assert case.fitted
    samples = case.prepared.samples
    rows = samples.at_most(samples.unlabelled, min(_MOST, len(case.fitted.output)), case.rng())
    inputs = np.asarray(samples.inputs[rows])
    return share_explained(
        case.prepared.ask(case.pair, inputs), case.fitted.formula(inputs), samples.group[rows]
    )


def _drawings(case: Case) -> dict[str, xr.DataArray]:
    assert case.fitted
    drawn = {
        part.symbol: case.prepared.samples.input.drawing(part) for part in case.fitted.formula.parts
    }
    return {symbol: drawing for symbol, drawing in drawn.items() if drawing is not None}


DRAWINGS = Analysis(lambda case: case.fitted is not None, _drawings)
POINTS = Analysis(lambda case: True, _points)
EXPERIMENTS = Analysis(lambda case: case.fitted is not None, _experiments)
CORRELATIONS = Analysis(lambda case: True, _correlations)
UNTRAINED = Analysis(
    lambda case: (
        bool(case.fitted and case.fitted.columns)
        and len(case.prepared.samples.unlabelled) >= _FEWEST
    ),
    _untrained,
)
