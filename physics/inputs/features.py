"""A table of named numbers, such as expectation values, which lie on no lattice."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from phaselens.physics.dataset import model_input
from phaselens.physics.inputs.base import InputKind, Move, Perturbation, some_samples
from phaselens.physics.terms.dictionary import (
    FAMILIAR,
    UNNAMED,
    Term,
    TermSet,
    literal_term,
    single,
)

Generator = np.random.Generator
_MAX_NAMED, _MAX_PAIRED = 40, 100


@dataclass
class Features(InputKind):
    """Columns with ``names``. ``example`` holds some rows, which show each column's range."""

    names: list[str]
    example: np.ndarray
    lattice = None
    name = "features"
    max_training_samples = 6000

    @classmethod
    def of(cls, dataset: xr.Dataset) -> Self:
        variable = model_input(dataset)
        names = [str(name).replace(":", "∶") for name in variable["feature"].to_numpy()]
        return cls(names, some_samples(variable).astype(float))

    def describe(self) -> str:
        return f"rows of {len(self.names):,} named features"

    def prepare(self, samples: np.ndarray) -> np.ndarray:
        return samples.reshape(len(samples), -1).astype(float)

    def _column(self, index: int) -> Term:
        return literal_term(self.names[index], f"the column {self.names[index]}", is_local=True)

    def named_terms(self) -> list[TermSet]:
        def one(index: int) -> TermSet:
            return single(self._column(index), lambda rows: rows[:, index], FAMILIAR)

        return [one(index) for index in range(min(len(self.names), _MAX_NAMED))]

    def further_terms(self, order: int, reach: int | None) -> list[TermSet]:
        rest = TermSet(
            np.full(max(len(self.names) - _MAX_NAMED, 0), FAMILIAR),
            lambda rows, k: rows[:, _MAX_NAMED + k],
            lambda index: self._column(_MAX_NAMED + index),
        )
        count = len(self.names)
        first, second = np.triu_indices(count) if count <= _MAX_PAIRED else [np.arange(count)] * 2

        def product(index: int) -> Term:
            a, b = self._column(first[index]), self._column(second[index])
            text = f"{a.name} × {b.name}"
            return Term(text, f"the product {text}", text, rf"{a.latex} \times {b.latex}")

        costs = np.full(len(first), UNNAMED)
        return [rest, TermSet(costs, lambda x, k: x[:, first[k]] * x[:, second[k]], product)]

    def _drawn(self, rows: np.ndarray, rng: Generator) -> np.ndarray:
        """Each column from another random row, so that the columns are independent."""
        chosen = rng.integers(len(self.example), size=rows.shape)
        return np.take_along_axis(self.example, chosen, 0)

    @property
    def perturbations(self) -> dict[str, Perturbation]:
        def pasted(
            rows: np.ndarray, others: np.ndarray, strength: np.ndarray, rng: Generator
        ) -> np.ndarray:
            return np.where(rng.random(rows.shape) < strength[:, None], others, rows)

        return {
            "paste in columns of another sample": pasted,
            "add noise": lambda rows, _, strength, rng: (
                rows + strength[:, None] * (self._drawn(rows, rng) - rows)
            ),
        }

    @property
    def unrelated(self) -> dict[str, Move]:
        return {"independent columns": self._drawn}

    def picture(self, sample: np.ndarray) -> xr.DataArray:
        return xr.DataArray(sample.astype(float), dims="column", name="value")
