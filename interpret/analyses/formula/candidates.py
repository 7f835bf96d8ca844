"""The user's own observables, and those that are stored in the dataset."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from phaselens.interpret.split import Samples
from phaselens.physics.terms.dictionary import OWN, Dictionary, TermSet, literal_term, single

_BOOKKEEPING = {"phase", "group", "weight"}
_MOSTLY = 0.5


def with_candidates(
    samples: Samples, dictionary: Dictionary, own: Mapping[str, Any] | None
) -> tuple[Dictionary, pd.DataFrame, list[str]]:
    """The dictionary with the user's functions; the observables that are only numbers; and notes.

    ``own`` holds functions of one sample, arrays, or names of the dataset's variables. They take
    the place of built-in terms of the same name.
    """
    own, dataset, kind = dict(own or {}), samples.dataset, samples.input
    built_in = [
        each for each in dictionary.sets[: dictionary.named] if each.term(0).family not in own
    ]
    functions = [_as_terms(name, f, samples.amplitudes) for name, f in own.items() if callable(f)]

    def of_prepared(terms: TermSet) -> TermSet:
        return replace(terms, measure=lambda both, columns: terms.measure(both[1], columns))

    shape = samples.inputs.shape[1:]
    joined = Dictionary(
        [
            *map(of_prepared, built_in),
            *functions,
            *map(of_prepared, dictionary.sets[dictionary.named :]),
        ],
        lambda raw: (raw.reshape(-1, *shape), dictionary.prepare(raw)),
        len(built_in) + len(functions),
    )

    skipped = {
        *_BOOKKEEPING,
        *kind.not_observables,
        *(each.term(0).family for each in built_in),
        *own,
    }
    stored = kind.with_parameters(dataset) | {
        str(name): values.to_numpy()
        for name, values in dataset.data_vars.items()
        if values.dims == ("sample",) and values.dtype.kind in "biuf" and name not in skipped
    }
    for name, value in own.items():
        if isinstance(value, str) and value not in dataset:
            raise ValueError(f"The dataset has no variable {value!r} to use as a candidate.")
        if not callable(value):
            stored[name] = _checked(
                name, dataset[value] if isinstance(value, str) else value, len(samples.label)
            )
    table = pd.DataFrame(stored, range(len(samples.label)), dtype=float).replace(
        [np.inf, -np.inf], np.nan
    )
    notes = [
        f"The observable {name} is missing for {count:,} of {len(table):,} samples, and was "
        + ("compared on the others." if count < _MOSTLY * len(table) else "left out.")
        for name, count in table.isna().sum().items()
        if count
    ]
    return joined, table.loc[:, table.isna().mean() < _MOSTLY], notes


def _as_terms(name: str, function: Callable[[np.ndarray], float], squared: bool) -> TermSet:
    def measure(both: tuple[np.ndarray, Any]) -> np.ndarray:
        block = both[0].astype(float) ** (1 + squared)
        try:
            with np.errstate(all="ignore"):
                values = [function(sample) for sample in block]
        except Exception as error:
            raise ValueError(
                f"The candidate {name!r} failed on a sample of shape {block.shape[1:]}: {error}"
            ) from error
        return _checked(name, values, len(block))

    return single(literal_term(name), measure, OWN)


def _checked(name: str, values: Any, size: int) -> np.ndarray:
    column = np.asarray(values, dtype=float)
    if column.shape != (size,):
        raise ValueError(
            f"The candidate {name!r} must give one number per sample; it gave shape"
            f" {column.shape} for {size} samples."
        )
    return column
