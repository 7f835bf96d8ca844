"""Build a dataset from arrays in memory."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.physics.bosons.frames import compress
from phaselens.physics.dataset import (
    DIMENSIONS,
    batches,
    build_dataset,
    phase_names,
    require_finite,
)
from phaselens.physics.reading import kinds
from phaselens.physics.reading.names import option
from phaselens.physics.reading.orientation import orientation, samples_first
from phaselens.physics.reading.snapshots import (
    LatticeLike,
    lattice_sites,
    parse_lattice,
    snapshot_variables,
)
from phaselens.physics.reading.states import state_variables
from phaselens.physics.reading.windows import Windows, label_by_windows
from phaselens.physics.sites.recognition import is_one_hot

MAX_FEATURES = 2**22
_RESERVED = {
    *DIMENSIONS,
    "configuration",
    "sample",
    "phase",
    "group",
    "basis",
    "channel",
    "component",
    *"xyz",
}
_DEFAULT_SLICES = 64


def make_dataset(
    inputs: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    parameters: Mapping[str, ArrayLike] | None = None,
    observables: Mapping[str, ArrayLike] | None = None,
    windows: Windows | None = None,
    kind: str | None = None,
    samples: str | None = None,
    lattice: LatticeLike = None,
    periodic: bool | Sequence[bool] | None = None,
    site_type: str | None = None,
    basis: Any = None,
    sites: int | None = None,
    slices: int | None = None,
) -> xr.Dataset:
    """Label your own states, snapshots or world lines for :func:`~phaselens.interpret.explain`.

    What is not given is read from the values, and the attribute ``notes`` says how.

    Parameters
    ----------
    labels, windows
        Each sample's phase, as any names or numbers; or a window for each phase, such as
        ``{"ordered": "T<2.0", "disordered": "T>2.6"}``. Samples with no phase are scanned.
    groups
        Each sample's disorder realization or Markov chain. Splits never cut one.
    parameters, observables
        Other values per sample: those to scan along, and those to offer as candidates.
    kind
        "snapshots", "probabilities", "amplitudes", "world-lines" (sample, time, y, x), which are
        compressed to ``slices`` differences, or "frames" that are compressed already.
    samples
        "rows" if the first axis runs over the samples, and "columns" if the last one does.
    lattice, periodic
        The shape of a snapshot, such as ``(8, 8)`` or "8x8", without a vector spin's components.
    basis, sites
        For states: a QuSpin basis, or each amplitude's spin pattern and the number of spins.

    Examples
    --------
    >>> spins = np.random.default_rng(0).choice([-1, 1], (3, 16))
    >>> data = make_dataset(spins, parameters={"T": [1, 2, 3]}, lattice="4x4",
    ...                     windows={"cold": "T<2", "hot": "T>2"})
    >>> data.configuration.shape, data.phase.values.tolist()
    ((3, 4, 4), ['cold', '', 'hot'])
    """
    array, shape = _numeric(inputs), parse_lattice(lattice)[1]
    if kind is not None and kind not in kinds.KINDS:
        raise ValueError(f"kind must be one of {', '.join(kinds.KINDS)}, not {kind!r}.")
    given = {"labels": labels, "groups": groups} | dict(parameters or {}) | dict(observables or {})
    columns = {
        name: per_sample(name, values) for name, values in given.items() if values is not None
    }
    count = next(map(len, columns.values()), None)
    size = getattr(basis, "Ns", None) or (
        lattice_sites(lattice) if shape else None if basis is None else len(basis)
    )
    array = samples_first(array, samples or orientation([array], count, size))
    for name, values in columns.items():
        if len(values) != len(array):
            raise ValueError(
                f"There are {len(array):,} samples, but {len(values):,} values of {name}."
            )
    if math.prod(array.shape[1:]) > MAX_FEATURES:
        raise ValueError(
            f"A sample of shape {array.shape[1:]} is past the limit of {MAX_FEATURES:,} values."
        )
    require_finite(array, "the data")

    if kind is None and (
        site_type
        or (array.ndim > 2 and any(is_one_hot(a) for a in (array, np.moveaxis(array, 1, -1))))
    ):
        kind = "snapshots"
    if kind is None and (basis is not None or sites):
        kind = next(iter(kinds.normalisations(kinds.probe(array))), None)
    notes = []
    if kind is None:
        kind = kinds.infer_kind(array.reshape(len(array), *(n for n in array.shape[1:] if n > 1)))
        notes.append(
            f"The values were read as {kind.replace('-', ' ')}; {option('kind')} changes that."
        )
    attrs: dict[str, Any] = {"model": "custom", "notes": notes}
    if kind in ("probabilities", "amplitudes"):
        variables, layout = state_variables(
            array.reshape(len(array), -1), kind, basis, sites, attrs
        )
    else:
        attrs["boundary"] = "open" if periodic is False else "periodic"
        variables, layout = (
            snapshot_variables(array, lattice, attrs, periodic, site_type)
            if kind == "snapshots"
            else (_frames(array, kind, shape, slices, notes), {})
        )

    extra = {
        name: _numeric_column(name, columns[name])
        for name in [*(parameters or {}), *(observables or {})]
    }
    if windows is not None:
        variables["phase"] = label_by_windows(extra, windows, len(array))
    elif labels is not None:
        variables["phase"] = tidy_labels(columns["labels"])
    if groups is not None:
        variables["group"] = group_column(columns["groups"])
    renamed = {name: f"{name}_" if name in _RESERVED else name for name in extra}
    variables |= {renamed[name]: values for name, values in extra.items()}
    return build_dataset(
        variables, attrs, parameters=[renamed[name] for name in parameters or {}], **layout
    )


def per_sample(name: str, values: Any) -> np.ndarray:
    """One value per sample, from a list, a column, a row, or labels with one 1 in each row."""
    column = np.asarray(values)
    if column.ndim == 2 and min(column.shape) > 1 and np.isin(column, (0, 1)).all():
        column = column if len(column) > column.shape[1] else column.T
        if np.all(column.sum(axis=1) == 1):
            return column.argmax(axis=1)
    if column.size != max(column.shape, default=0):
        raise ValueError(
            f"{name} must hold one value per sample, not an array of shape {column.shape}."
        )
    return column.ravel()


def tidy_labels(labels: np.ndarray) -> np.ndarray:
    """Phases' names, where words that differ only in letter case take their commonest spelling."""
    names = phase_names(labels)
    usual = {name.casefold(): name for name, _ in Counter(names).most_common()[::-1]}
    return np.array(
        [usual[name.casefold()] if len(name) > 1 else name for name in names], dtype=object
    )


def group_column(groups: np.ndarray) -> np.ndarray:
    """Groups as whole numbers or as names."""
    if (missing := phase_names(groups) == "").any():
        raise ValueError(f"Sample {missing.argmax()} has no group.")
    if groups.dtype.kind == "f" and np.all((groups == groups.round()) & (abs(groups) < 2**53)):
        return groups.astype(np.int64)
    return groups if groups.dtype.kind in "iu" else phase_names(groups)


def _numeric(inputs: ArrayLike) -> np.ndarray:
    array = np.asarray(inputs)
    if array.dtype.kind not in "biufc" or array.ndim < 2 or not array.size:
        raise ValueError(
            "The data must be numbers, with one axis for the samples and at least one more. "
            f"They have the type {array.dtype} and the shape {array.shape}."
        )
    return array.astype(np.int8) if array.dtype == bool else array


def _numeric_column(name: str, values: np.ndarray) -> np.ndarray:
    numbers = pd.to_numeric(values, errors="coerce")
    if (wrong := pd.isna(numbers) & pd.notna(values)).any() or numbers.dtype.kind == "c":
        raise ValueError(
            f"{name} must hold real numbers, but sample {wrong.argmax()} has"
            f" {values[wrong.argmax()]!r}."
        )
    # By way of the shortest decimal, so that 2.6 in single precision is 2.6 again.
    return (numbers.astype(str) if numbers.dtype == np.float32 else numbers).astype(float)


def _frames(
    array: np.ndarray,
    kind: str,
    shape: tuple[int, ...] | None,
    slices: int | None,
    notes: list[str],
) -> dict[str, Any]:
    shape = shape or array.shape[2:]
    if len(shape) not in (1, 2) or array[0].size % math.prod(shape):
        raise ValueError(
            f"World lines need the axes (sample, time, y, x), not {array.shape}. For flat rows,"
            f" give {option('lattice')}."
        )
    array = array.reshape(len(array), -1, *(1, *shape)[-2:])
    if kind == "frames":
        return {"frames": array}
    slices = min(array.shape[1], _DEFAULT_SLICES) if slices is None else slices
    notes.append(
        f"The {array.shape[1]:,} time slices were compressed to the first and {slices} differences."
    )
    return {"frames": np.concatenate([compress(block, slices) for block in batches(array)])}
