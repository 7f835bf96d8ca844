"""The form in which a model takes its samples: their shape, and a table's columns."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Feed:
    """The model's feature i is element ``order[i]`` of a flattened sample, named ``names[i]``."""

    shape: tuple[int, ...]
    order: tuple[int, ...] | None = None
    names: tuple[str, ...] | None = None

    def __call__(self, samples: Any) -> Any:
        """An array or a tensor of samples, as the model takes it."""
        rows = samples.reshape(len(samples), -1)
        if self.order is not None:
            rows = rows[:, list(self.order)]
        if self.names is not None:
            return pd.DataFrame(rows, columns=list(self.names))
        return rows.reshape(len(rows), *self.shape)


def array_feeds(shape: tuple[int, ...]) -> list[Feed]:
    """As they are, with a channel axis, flat, or with their last axis as the channels."""
    feeds = [Feed(shape), Feed((1, *shape)), Feed((math.prod(shape),)), Feed((*shape, 1))]
    if len(shape) > 1:
        moved = np.moveaxis(np.arange(math.prod(shape)).reshape(shape), -1, 0)
        feeds.append(Feed(moved.shape, tuple(moved.ravel().tolist())))
    return feeds


def table_feed(names: Sequence[str] | None, order: Iterable[int]) -> Feed:
    """Flat rows with their columns in some order, and as a table if they have names."""
    moved = tuple(map(int, order))
    return Feed(
        (len(moved),),
        None if moved == tuple(range(len(moved))) else moved,
        None if names is None else tuple(names),
    )


def feature_names(model: Any) -> list[str] | None:
    """The columns of the table that a model was fitted on, or None if it had no names."""
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    if callable(getattr(model, "feature_name", None)):
        names = model.feature_name()
    return None if names is None else [str(name) for name in names]


def table_feeds(model: Any, shape: tuple[int, ...], columns: Sequence[str] | None) -> list[Feed]:
    """The orders that a fitted model's features may have, the likeliest first.

    ``columns`` names the elements of a flattened sample, where the dataset came from a table.
    """
    names, size = feature_names(model), math.prod(shape)
    # LightGBM writes "_" for a space.
    places = {str(name).replace(" ", "_"): n for n, name in enumerate(columns or ())}
    if names is None or names[0] == "Column_0":  # LightGBM's stand-in for no names
        orders = [range(size), *([np.argsort(list(places))] if len(places) == size else [])]
        return list(dict.fromkeys(table_feed(names, order) for order in orders))
    missing = [name for name in names if name.replace(" ", "_") not in places]
    if not missing:
        order = tuple(places[name.replace(" ", "_")] for name in names)
        whole = len(order) == size
        return [table_feed(names, order) if whole else Feed((len(order),), order, tuple(names))]
    numbering = _numbering(names) if len(missing) == len(names) == size else None
    if numbering is None:
        raise ValueError(
            f"The model was fitted on {len(names):,} named columns, and the dataset's samples have"
            f" {size:,} values, none of them named {', '.join(map(repr, missing[:3]))}. Read the"
            " table that the model was fitted on, or set dataset.attrs['columns'] to the name of"
            " each value of a flattened sample."
        )
    return list(dict.fromkeys(table_feed(names, order) for order in (numbering, range(size))))


def _numbering(names: list[str]) -> np.ndarray | None:
    """The rank of each name by its numbers, if all are alike but for these."""
    if len({re.sub(r"\d+", "#", name) for name in names}) > 1:
        return None
    numbers = np.array([[int(n) for n in re.findall(r"\d+", name)] for name in names])
    return np.argsort(np.lexsort(numbers.T[::-1])) if numbers.size else None


def in_batches(function: Any, samples: np.ndarray, size: int, exact: bool) -> list[Any]:
    """The results for ``size`` samples at a time. With ``exact``, the last batch is filled up."""
    starts = range(0, len(samples), size)
    parts = (samples[start : start + size] for start in starts)
    return [
        function(np.resize(part, (size, *part.shape[1:])))[: len(part)] if exact else function(part)
        for part in parts
    ]
