"""The result of ``explain``: every number, and the finding in words."""

import html
from collections import Counter
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np
import xarray as xr

from phaselens.interpret.analyses.candidates import in_words
from phaselens.interpret.analyses.ranking import Verdict
from phaselens.interpret.analyses.weights.discovery import Discovery
from phaselens.interpret.analyses.weights.form import QuadraticForm
from phaselens.interpret.estimates import Estimate
from phaselens.interpret.transitions.scan import Scan

# Arrays for plotting, too long to belong among a report's numbers.
_BULK = {
    "points",
    "form",
    "model",
    "replicas",
    "block",
    "off_diagonal",
    "diagonal",
    "eigenvector",
    "alpha",
}


@dataclass
class Contrast:
    """How the model tells one phase from another. Parts that do not apply are None.

    Attributes
    ----------
    points
        The ``decision`` value and the candidates on held-out samples.
    untrained
        The share of the decision that the best observable explains on unlabelled samples.
    correlations
        Spearman's correlation of the decision with the leading observable, overall and by phase.
    weights, ablation, overlaps
        See ``weight_statistics``, ``ablation`` and ``weight_overlaps``.
    support
        α and the parameters of an SVM's support vectors.
    shap, hidden
        A network's input and hidden channels; see ``shap_values`` and ``hidden_channels``.
    refits
        How many refits on other groups ``agree`` with the verdict, out of the ``total``.
    controls
        The verdicts on a model with shuffled labels, and on one with random weights.
    """

    negative: str
    positive: str
    verdict: Verdict
    points: xr.Dataset
    correlations: dict[str, Estimate]
    untrained: Estimate | None = None
    form: QuadraticForm | None = None
    discovery: Discovery | None = None
    weights: xr.Dataset | None = None
    ablation: dict[str, Estimate] | None = None
    overlaps: dict[str, float] = field(default_factory=dict)
    support: xr.Dataset | None = None
    shap: dict[str, xr.Dataset] = field(default_factory=dict)
    hidden: xr.Dataset | None = None
    refits: dict[str, int] | None = None
    controls: dict[str, Verdict] = field(default_factory=dict)

    @property
    def finding(self) -> str:
        """What the model reads, in words."""
        verdict = self.verdict
        if verdict.status == "nothing":
            return f"It does not tell {self.negative} from {self.positive} better than chance."
        if verdict.status == "unexplained":
            closest = in_words(verdict.ranking["observable"].to_numpy()[0])
            return f"None of the candidate observables explains it; the closest is {closest}."
        reads, rivals = (
            _listed([in_words(name) for name in names])
            for names in (verdict.observables, verdict.tied_with)
        )
        verb = "explains" if len(verdict.observables) == 1 else "together explain"
        share = f"{verdict.within.value:.0%} of the variation of its output within the phases"
        if not verdict.tied_with:
            return f"What it learned is {reads}, which {verb} {share}."
        own, *others = (
            self.overlaps.get(name, np.nan) for name in (verdict.observables[0], *verdict.tied_with)
        )
        if own > np.max(others):
            return (
                f"What it learned is closest to {reads}, which {verb} {share}. Its outputs follow "
                f"{rivals} about as well, but its weights favour the first: they overlap "
                f"{own:.0%} with it, against {max(others):.0%}."
            )
        return (
            f"It follows {reads}, which {verb} {share}, in a tie with {rivals}: these data cannot"
            " tell them apart."
        )

    def __repr__(self) -> str:
        return f"{self.negative} against {self.positive}: {self.finding}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self))}</p>{self.verdict._repr_html_()}"


@dataclass
class Explanation:
    """What a model learned from a dataset.

    There is one :class:`Contrast` for each pair of phases. ``verdict``, ``best_observable`` and
    ``tied_with`` speak for the only pair, or for the most common finding among several.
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
    learning_curve: xr.DataArray | None = None
    too_few_samples: bool = False
    scan: Scan | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        verdicts = [contrast.verdict for contrast in self.contrasts]
        votes = Counter(verdict.best_observable for verdict in verdicts if verdict.best_observable)
        return max(
            verdicts,
            key=lambda verdict: (votes[verdict.best_observable or ""], verdict.status != "nothing"),
        )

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
    def finding(self) -> str:
        """The result in a few sentences."""
        score = f"{self.accuracy.value:.1%} accuracy on held-out samples"
        subject, task = (
            f"The {self.model_name}",
            (
                " from ".join(self.phases)
                if len(self.phases) == 2
                else f"{_listed(self.phases)} apart"
            ),
        )
        if self.verdict.status == "nothing" and self.verdict.balanced_accuracy.value > 0.7:
            return (
                f"There are too few samples to judge the {self.model_name}: its {score} could be"
                f" chance, with only {self.counts['test']:,} of them in"
                f" {self.counts['test_groups']:,} groups."
            )
        if self.too_few_samples:
            opening = (
                f"{subject} has too few samples: with {self.counts['train']:,} it reaches {score}, "
                "and its learning curve has not reached what the data allow."
            )
        elif self.verdict.status == "nothing":
            return f"{subject} learned nothing: its {score} is no better than chance."
        else:
            opening = f"{subject} tells {task} with {score}."
        if len(self.contrasts) == 1:
            return f"{opening} {self.contrasts[0].finding}"
        return " ".join([opening, *map(repr, self.contrasts)])

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as plain JSON types. A NaN becomes None."""
        names = ("finding", "test_accuracy", "best_observable", "tied_with")
        return (
            {name: getattr(self, name) for name in names}
            | {"status": self.verdict.status}
            | plain(self)
        )

    def __repr__(self) -> str:
        return self.finding

    def _repr_html_(self) -> str:
        tables = (contrast.verdict._repr_html_() for contrast in self.contrasts)
        return f"<p>{html.escape(self.finding)}</p>{''.join(tables)}"


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def plain(value: Any) -> Any:
    """Turn results into what ``json`` can write, without the arrays that are only plotted."""
    if isinstance(value, Estimate):
        return plain(value._asdict())
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.name not in _BULK}
    if isinstance(value, xr.DataArray):
        return plain(value.to_dataset())
    if isinstance(value, xr.Dataset):
        kept = value.drop_vars([*_BULK, "basis", "row", "column"], errors="ignore").drop_dims(
            "sample", errors="ignore"
        )
        return plain(kept.attrs) | {
            str(name): plain(array.to_numpy()) for name, array in kept.variables.items()
        }
    if isinstance(value, dict):
        return {"all" if key is None else str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
