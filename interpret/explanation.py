"""The result of ``explain``."""

import html
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from phaselens.interpret import sentences
from phaselens.interpret.analyses.controls import Remainder
from phaselens.interpret.analyses.formula.formula import Formula
from phaselens.interpret.analyses.ranking import Verdict
from phaselens.interpret.analyses.weights.discovery import Discovery
from phaselens.interpret.analyses.weights.form import QuadraticForm
from phaselens.interpret.estimates import Estimate
from phaselens.interpret.plain import plain
from phaselens.interpret.transitions.scan import Scan


@dataclass(frozen=True)
class Contrast:
    """How the model tells one phase from another. Parts that do not apply are None or empty.

    Attributes
    ----------
    formula
        The best short formula, if the model learned anything. ``verdict`` says how good it is.
    points, experiments
        The ``decision`` value on held-out samples, beside the named observables; and on held-out
        real and perturbed samples, beside the formula.
    drawings
        The formula's terms on a patch of the lattice, by symbol.
    correlations
        Spearman's correlation of the decision with the leading term, overall and by phase.
    untrained
        The share of the decision that the formula accounts for on unlabelled samples.
    symmetries
        How much the output changes under each symmetry, and whether the data have that symmetry.
    form, discovery, weights, ablation, overlaps
        See ``quadratic_form``, ``discover``, ``weight_statistics``, ``ablation`` and
        ``weight_overlaps``.
    support
        α and the parameters of an SVM's support vectors.
    shap, hidden
        A network's input and hidden channels; see ``shap_values`` and ``hidden_channels``.
    remainder
        Whether what a partial formula leaves is noise from training.
    refits, rivals
        How many refits on other groups ``agree`` on the leading term, out of the ``total``; and
        the leading terms of those that do not.
    controls
        The verdicts on a model with shuffled labels, and on one with random weights.
    """

    negative: str
    positive: str
    verdict: Verdict
    formula: Formula | None
    points: xr.Dataset
    correlations: dict[str, Estimate]
    experiments: xr.Dataset | None = None
    drawings: dict[str, xr.DataArray] = field(default_factory=dict)
    untrained: Estimate | None = None
    symmetries: xr.Dataset | None = None
    form: QuadraticForm | None = None
    discovery: Discovery | None = None
    weights: xr.Dataset | None = None
    ablation: dict[str, Estimate] | None = None
    overlaps: dict[str, float] = field(default_factory=dict)
    support: xr.Dataset | None = None
    shap: dict[str, xr.Dataset] = field(default_factory=dict)
    hidden: xr.Dataset | None = None
    remainder: Remainder | None = None
    refits: dict[str, int] | None = None
    rivals: list[str] = field(default_factory=list)
    controls: dict[str, Verdict] = field(default_factory=dict)

    @property
    def claim(self) -> str:
        """What the experiments show, in words."""
        return " ".join(sentences.claim(self))

    @property
    def cautions(self) -> list[str]:
        """Reasons to doubt the claim: a likely leak, or a control that failed."""
        return list(sentences.cautions(self))

    @property
    def finding(self) -> str:
        return " ".join([self.claim, *self.cautions])

    def __repr__(self) -> str:
        return f"{self.negative} against {self.positive}: {self.finding}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self))}</p>{self.verdict._repr_html_()}"


@dataclass(frozen=True)
class Explanation:
    """What a model learned from a dataset.

    There is one :class:`Contrast` for each pair of phases. ``verdict``, ``formula``,
    ``best_observable`` and ``tied_with`` speak for the only pair, or for the most common finding
    among several. With several measurement ``bases``, all but ``finding`` is of the best one.
    ``skipped`` gives the reason for each control that could not run.
    """

    model: Any
    model_name: str
    explained_output: str
    phases: list[str]
    accuracy: Estimate
    counts: dict[str, int]
    split_by: str
    dataset: dict[str, Any]
    seed: int
    contrasts: list[Contrast]
    examples: dict[str, list[xr.DataArray]]
    learning_curve: xr.DataArray | None
    too_few_samples: bool
    scan: Scan | None
    doubt: str | None
    cautions: list[str]
    skipped: dict[str, str]
    notes: list[str]
    bases: dict[str, "Explanation"] = field(default_factory=dict)

    @property
    def main_contrast(self) -> Contrast:
        """The pair of phases that speaks for the result."""
        votes = Counter(filter(None, (each.verdict.best_observable for each in self.contrasts)))
        return max(
            self.contrasts,
            key=lambda each: (votes[each.verdict.best_observable or ""], each.formula is not None),
        )

    @property
    def verdict(self) -> Verdict:
        return self.main_contrast.verdict

    @property
    def formula(self) -> Formula | None:
        return self.main_contrast.formula

    @property
    def test_accuracy(self) -> float:
        return self.accuracy.value

    @property
    def best_observable(self) -> str | None:
        return self.verdict.best_observable

    @property
    def tied_with(self) -> list[str]:
        return self.verdict.tied_with

    @property
    def opening(self) -> str:
        """How well the model does or, of several bases, which tell the phases apart."""
        return sentences.of_bases(self.bases) if self.bases else sentences.opening(self)

    @property
    def finding(self) -> str:
        """The result in a few sentences, with a line for each pair of several, or each basis."""
        if self.bases:
            lines = (f"In the basis {name}: {each.finding}" for name, each in self.bases.items())
            return "\n".join([self.opening, *lines])
        told = self.contrasts if self.verdict.status != "nothing" else []
        if len(told) > 1:
            return "\n".join([self.opening, *map(repr, told), *self.cautions])
        return " ".join([self.opening, *(each.finding for each in told), *self.cautions])

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as plain JSON types. A NaN becomes None."""
        names = ("finding", "test_accuracy", "best_observable", "tied_with")
        formula = self.formula.text if self.formula else None
        return (
            {name: getattr(self, name) for name in names}
            | {"status": self.verdict.status, "formula": formula}
            | plain(self)
            | {"bases": {name: each.to_dict() for name, each in self.bases.items()}}
        )

    def __repr__(self) -> str:
        return self.finding

    def _repr_html_(self) -> str:
        lines = (f"<p>{html.escape(line)}</p>" for line in self.finding.splitlines())
        return "".join([*lines, *(each.verdict._repr_html_() for each in self.contrasts)])
