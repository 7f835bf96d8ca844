"""What every analysis is given: one model, and one pair of phases."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from phaselens.interpret.analyses.formula.fitting import Fitted
from phaselens.interpret.analyses.ranking import Verdict
from phaselens.interpret.analyses.retraining import Retraining
from phaselens.interpret.analyses.verdict import Pair
from phaselens.interpret.models.preparation import PreparedModel

T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    """A model's verdict on a pair of phases, with the evidence so far.

    ``table`` holds the candidates on the held-out rows of the pair, and ``decision`` the model's
    output there. ``fitted`` is None if the model learned nothing.
    """

    prepared: PreparedModel
    pair: Pair
    verdict: Verdict
    fitted: Fitted | None
    table: pd.DataFrame
    decision: np.ndarray
    retraining: Retraining
    level: float
    seed: int
    _shared: dict[Any, Any] = field(default_factory=dict)

    def once(self, compute: Callable[["Case"], T]) -> T:
        """Something that several analyses need, computed for the first."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    @cached_property
    def rows(self) -> np.ndarray:
        return self.table.index.to_numpy()

    @cached_property
    def training_rows(self) -> np.ndarray:
        train = self.prepared.train
        return train[np.isin(self.prepared.samples.label[train], self.pair)]

    @property
    def sides(self) -> dict[str, Any]:
        """The two phases' names."""
        phases = self.prepared.samples.phases
        return {"negative": phases[self.pair[0]], "positive": phases[self.pair[1]]}

    @property
    def leader(self) -> str:
        """The column of ``table`` that leads the formula or, without one, the ranking."""
        if self.fitted and self.fitted.formula.parts[0].name in self.table:
            return self.fitted.formula.parts[0].name
        first = self.verdict.ranking.isel(observable=0)
        return ":".join(filter(None, (first["observable"].item(), first["member"].item())))

    def rng(self) -> np.random.Generator:
        """The same numbers for each analysis, whichever others run."""
        return np.random.default_rng([self.seed, 2])


class Analysis(NamedTuple):
    """Whether it applies to a case, and its finding if it does."""

    applies: Callable[[Case], bool]
    run: Callable[[Case], Any]
