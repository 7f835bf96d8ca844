"""What scans and diagrams take from a dataset: one basis, its parameters, and signed order."""

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.dataset import batches, by_measurement_basis, model_input, parameter_names
from phaselens.physics.inputs.base import InputKind
from phaselens.physics.terms.dictionary import Term


def in_one_basis(dataset: xr.Dataset, basis: str | None) -> xr.Dataset:
    """The shots that were measured in one basis. Those of several must never be pooled."""
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(
            f"Expected an xarray.Dataset, not {type(dataset).__name__}. Build one with "
            "make_dataset(inputs, ...), or read_data(path)."
        )
    rows = by_measurement_basis(dataset)
    if basis is None and len(rows) < 2:
        return dataset
    if basis not in rows:
        raise ValueError(
            f"The shots were measured in the bases {', '.join(rows)}. Choose one with basis= "
            "(--basis)."
            if rows
            else "The data have no measurement_basis to choose from."
        )
    return dataset.isel(sample=rows[basis])


def controlled_parameters(dataset: xr.Dataset) -> list[str]:
    """The parameters that vary, without those that follow from another.

    β follows from T exactly. An energy, or a row's number, follows it loosely, with new values in
    nearly every sample.
    """
    table = pd.DataFrame({name: dataset[name].to_numpy() for name in parameter_names(dataset)})
    counts, ranks = table.nunique(), table.corr("spearman").abs()

    def follows(name: str, other: str) -> bool:
        if counts[name] == counts[other]:
            return ranks.loc[name, other] > 1 - 1e-9
        rare = (table.value_counts([name, other]) <= 2).mean() > 0.15
        return counts[other] > 2 and rare and ranks.loc[name, other] > 0.5

    kept: list[str] = []
    for name in counts[counts > 1].sort_values(kind="stable").index:
        if not any(follows(name, other) for other in kept):
            kept.append(name)
    return [name for name in table if name in kept]


def overlaps(
    kind: InputKind, term: Term, dataset: xr.Dataset, point: np.ndarray
) -> np.ndarray | None:
    """Each sample's signed order times that of the other half of the samples at its point.

    None unless the term is the square of a sum over a sample's sites.
    """
    inputs, result = model_input(dataset).data, np.zeros(len(point))
    if term.times is None or not isinstance(kind.prepare(np.asarray(inputs[:1])), np.ndarray):
        return None
    for rows in pd.Series(point).groupby(point).indices.values():
        halves = np.array_split(rows, 2) if len(rows) > 1 else []
        for own, other in zip(halves, halves[::-1], strict=True):
            total = sum(kind.prepare(block).sum(axis=0) for block in batches(inputs, other))
            weights = term.times(np.asarray(total)[None] / len(other)).ravel()
            result[own] = np.concatenate(
                [kind.prepare(b).reshape(len(b), -1) @ weights for b in batches(inputs, own)]
            )
    return result
