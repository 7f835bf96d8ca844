"""Several models on one split."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.interpret.analyses.formula.formula import share_text
from phaselens.interpret.estimates import Bootstrap, Estimate, rank_correlation
from phaselens.interpret.explaining import Settings, explain_prepared
from phaselens.interpret.explanation import Explanation
from phaselens.interpret.models.preparation import PreparedModel, prepare
from phaselens.interpret.plain import plain
from phaselens.interpret.split import checked_samples
from phaselens.physics.dataset import by_measurement_basis

_COMPARED_SAMPLES = 5000


@dataclass(frozen=True)
class Comparison:
    """The ``results`` of several models on one split, by name.

    ``agreement`` is the rank correlation of each two models' outputs within the phases, over
    (model, other, estimate).
    """

    results: dict[str, Explanation]
    agreement: xr.DataArray

    def __getitem__(self, name: str) -> Explanation:
        return self.results[name]

    def table(self) -> pd.DataFrame:
        """Accuracy, verdict, formula and crossing side by side, as text."""

        def row(result: Explanation) -> dict[str, str]:
            formula, scan = result.formula, result.scan
            shares = (formula.real, formula.perturbed) if formula else (None, None)
            return {
                "Accuracy": f"{result.accuracy:.1%}",
                "Verdict": result.verdict.status,
                "Formula": formula.text if formula and result.best_observable else "",
                "Share, real": share_text(shares[0]) if shares[0] else "",
                "Share, perturbed": share_text(shares[1]) if shares[1] else "",
            } | (
                {f"Crossing in {scan.along}": "; ".join(map(str, scan.crossings.values()))}
                if scan
                else {}
            )

        return pd.DataFrame([*map(row, self.results.values())], list(self.results)).fillna("")

    @property
    def opening(self) -> str:
        """Whether the models lead to one term, and how far the least alike agree."""
        terms = {
            result.formula.parts[0].words if result.formula and result.best_observable else None
            for result in self.results.values()
        }
        outcome = (
            "None of the models has a short formula."
            if terms == {None}
            else f"Every model's formula is led by {terms.pop()}."
            if len(terms) == 1
            else "The models do not all lead to the same term."
        )
        values = self.agreement.sel(estimate="value")
        pair = min(
            combinations(self.results, 2), key=lambda both: float(values.loc[both].fillna(0))
        )
        return (
            f"{outcome} Within the phases, the outputs of {pair[0]} and {pair[1]} have a rank"
            f" correlation of"
            f""
            f""
            f" {Estimate(*self.agreement.loc[pair].to_numpy()):.2f}"
            f"{', the lowest of any two' * (len(self.results) > 2)}."
        )

    @property
    def finding(self) -> str:
        """The opening, and then each model's own finding."""
        return "\n".join(
            [self.opening, *(f"{name}: {each}" for name, each in self.results.items())]
        )

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as plain JSON types."""
        models = {name: result.to_dict() for name, result in self.results.items()}
        return {"finding": self.finding, "models": models, "agreement": plain(self.agreement)}

    def __repr__(self) -> str:
        return f"{self.opening}\n{self.table().to_string()}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.opening)}</p>{self.table().to_html()}"


def compare(
    dataset: xr.Dataset,
    models: Mapping[str, Any] | Sequence[str],
    *,
    classes: Sequence[object] | None = None,
    trained_on: ArrayLike | None = None,
    tune: bool = False,
    max_training_samples: int | None = None,
    **options: Any,
) -> Comparison:
    """Explain several models on one split, and measure how far they agree within the phases.

    ``models`` maps your names to anything that :func:`explain` takes as a model, or lists model
    names such as "quadratic". The other arguments are those of :func:`explain`. With
    ``trained_on``, the models that we train see those groups too.

    Returns
    -------
    Comparison
        Print it for the table, or pass it to :func:`phaselens.reports.write_report`.
    """
    named = dict(models) if isinstance(models, Mapping) else {str(name): name for name in models}
    if len(named) < 2 or isinstance(models, str):
        raise ValueError("compare needs at least two different models. For one, use explain.")
    if len(bases := by_measurement_basis(dataset)) > 1:
        raise ValueError(
            f"Compare models on one measurement basis at a time, not on {', '.join(bases)}."
        )
    settings, samples = Settings(**options), checked_samples(dataset)
    prepared = {
        str(name): prepare(
            samples,
            model,
            classes=classes,
            trained_on=trained_on,
            tune=tune,
            max_training_samples=max_training_samples,
            seed=settings.seed,
        )
        for name, model in named.items()
    }
    test = reduce(np.intersect1d, (each.test for each in prepared.values()))
    prepared = {name: replace(each, test=test) for name, each in prepared.items()}
    results = {name: explain_prepared(each, dataset, settings) for name, each in prepared.items()}
    rng = np.random.default_rng(settings.seed)
    return Comparison(
        results, _agreement(prepared, samples.at_most(test, _COMPARED_SAMPLES, rng), rng)
    )


def _agreement(
    models: dict[str, PreparedModel], rows: np.ndarray, rng: np.random.Generator
) -> xr.DataArray:
    samples = next(iter(models.values())).samples
    pairs = list(combinations(range(len(samples.phases)), 2))
    parts = [rows[np.isin(samples.label[rows], pair)] for pair in pairs]
    bootstrap = Bootstrap(samples.group[np.concatenate(parts)], rng)

    def ranks(model: PreparedModel) -> np.ndarray:
        outputs = (
            pd.Series(model.decision(pair, own)).groupby(samples.label[own])
            for pair, own in zip(pairs, parts, strict=True)
        )
        return np.concatenate([(each.rank() - 0.5) / each.transform("size") for each in outputs])

    within = [ranks(model) for model in models.values()]
    values = [[rank_correlation(a, b, bootstrap) for b in within] for a in within]
    labels = [
        ("model", list(models)),
        ("other", list(models)),
        ("estimate", list(Estimate._fields)),
    ]
    return xr.DataArray(np.array(values), labels, name="agreement")
