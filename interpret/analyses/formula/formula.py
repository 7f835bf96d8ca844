"""A model, written as a short sum of terms."""

import html
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from phaselens.interpret.estimates import Estimate
from phaselens.physics.dataset import model_input
from phaselens.physics.terms.dictionary import Term

EXPLAINED, PARTLY, SAME_RANKS = 0.95, 0.5, 0.97


@dataclass(frozen=True)
class Formula:
    """A sum f of a few terms, such that the model's output is close to a rising function of f.

    Call it on raw samples for its value. Its scale is arbitrary, so the leading coefficient is ±1.

    Attributes
    ----------
    terms
        Each term's name and coefficient, the leading one first. ``parts`` describes them.
    real, perturbed
        The share of the output's variation within the phases that it accounts for, on held-out
        samples. ``perturbed`` is None for a stored observable, which cannot be recomputed.
    agreement
        Its rank correlation with the output, for each way of making samples.
    accuracy
        The balanced accuracy of the rule "``positive`` if f is above ``threshold``".
    ties, inseparable
        Terms that fit as well as the leading one; and terms that the real samples put in the same
        order, so that these data cannot say which of them marks the phase.
    hard
        Whether the model gives only a vote. ``perturbed`` is then measured where the vote flips.
    """

    terms: dict[str, Estimate]
    parts: tuple[Term, ...]
    real: Estimate
    perturbed: Estimate | None
    overall: Estimate
    agreement: dict[str, float]
    accuracy: Estimate
    threshold: float
    positive: str
    ties: tuple[Term, ...]
    inseparable: tuple[Term, ...]
    hard: bool
    legend: str
    shape: tuple[int, ...]
    measure: Callable[[np.ndarray], np.ndarray] | None = field(compare=False)

    def __call__(self, samples: Any) -> np.ndarray:
        """The formula's value on each sample of an array or a dataset."""
        if self.measure is None:
            raise ValueError(
                f"{self.parts[0].name} is stored with the data, and cannot be computed from a"
                " sample. Pass it to explain as a function, in candidates=."
            )
        array = np.asarray(model_input(samples) if isinstance(samples, xr.Dataset) else samples)
        size = math.prod(self.shape)
        if array.shape != self.shape and (array.ndim < 2 or math.prod(array.shape[1:]) != size):
            raise ValueError(
                f"The formula takes samples of shape {self.shape}, not {array.shape[1:]}."
            )
        return self.measure(array.reshape(-1, *self.shape)) @ [c.value for c in self.terms.values()]

    @property
    def status(self) -> str:
        """ "explained", "partly" or "unexplained", by the rules in docs/formula.md."""
        shares = [self.real, *filter(None, [self.perturbed])]
        if not all(each.value >= PARTLY and each.low > 0 for each in shares):
            return "unexplained"
        proven = self.perturbed is not None and all(
            each.value >= EXPLAINED and each.low >= 2 * EXPLAINED - 1.1 for each in shares
        )
        return "explained" if proven and min(self.agreement.values()) >= SAME_RANKS else "partly"

    @property
    def order_parameter(self) -> str | None:
        """The name of its first term that is the square of an order parameter, if any is."""
        orders = (part for part in self.parts if part.is_order or ":|" in part.name)
        return next((part.name.partition(":|")[0] for part in orders), None)

    def _sum(self, symbols: list[str], number: Callable[[float, float], str]) -> str:
        text = ""
        for index, (symbol, (value, low, high)) in enumerate(
            zip(symbols, self.terms.values(), strict=True)
        ):
            bare = not index or abs(abs(value) - 1) + high - low < 5e-4
            size = "" if bare else number(abs(value), (high - low) / 4)
            text += f" {'-' if value < 0 else '+'} {size}{symbol}"
        return text.removeprefix(" + ") if text[1] == "+" else f"-{text[3:]}"

    @property
    def text(self) -> str:
        """The formula in plain text. A digit in brackets is the error of the last digit."""
        minus = self._sum(["{}"] * len(self.parts), lambda *each: f"{_concise(*each)} ").replace(
            "-", "−"
        )
        return f"f = {minus.format(*(part.symbol for part in self.parts))}"

    @property
    def latex(self) -> str:
        """The formula in LaTeX, without dollar signs."""

        def number(value: float, error: float) -> str:
            digits, _, power = _concise(value, error).partition("e")
            return digits + (rf" \times 10^{{{int(power)}}}" if power else "") + r"\,"

        return f"f = {self._sum([part.latex for part in self.parts], number)}"

    @property
    def definitions(self) -> list[str]:
        """What the symbols stand for."""
        return list(
            dict.fromkeys(filter(None, [*(part.definition for part in self.parts), self.legend]))
        )

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        tested = (
            f" and {share_text(self.perturbed)} on perturbed ones" if self.perturbed else " only"
        )
        where = f", where {'; '.join(self.definitions)}" if self.definitions else ""
        return (
            f"{self.text}{where}.\nIt accounts for {share_text(self.real)} of the output on real"
            f" samples{tested}. It is larger in {self.positive}, and as a classifier it scores"
            f" {self.accuracy:.1%}."
        )

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(line)}</p>" for line in repr(self).splitlines())

    def to_dict(self) -> dict[str, Any]:
        """Its text and its numbers."""
        names = "text latex definitions terms real perturbed agreement accuracy threshold positive"
        return {name: getattr(self, name) for name in names.split()}


def percent(share: float) -> str:
    """A share, rounded down so that 94.9% does not read as 95%."""
    return f"{math.floor(100 * min(max(share, 0), 1) + 0.05)}%" if np.isfinite(share) else "0%"


def share_text(share: Estimate) -> str:
    """A share with its interval."""
    return f"{percent(share.value)} ({percent(share.low)} to {percent(share.high)})"


def _concise(value: float, error: float) -> str:
    """A positive number with the error of its last digit, such as 0.52(3) or 1.2(4)e-5."""
    power = math.floor(math.log10(value or 1))
    power *= not -3 <= power <= 3
    value, error = value / 10**power, error / 10**power
    if not error > 5e-4 * value:
        return f"{value:.4g}" + f"e{power}" * bool(power)
    digits = max(-math.floor(math.log10(error)), 0)
    return f"{value:.{digits}f}({error * 10**digits:.0f})" + f"e{power}" * bool(power)
