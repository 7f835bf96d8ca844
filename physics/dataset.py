"""The one dataset convention, described in docs/datasets.md."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

Columns = dict[str, np.ndarray]  # by name, with the sample as the first axis

FORMAT_VERSION = 1
INPUTS = ("probability", "frames", "configuration")
DIMENSIONS = {
    "probability": ("basis",),
    "amplitude": ("basis",),
    "frames": ("channel", "y", "x"),
    "winding": ("direction",),
    "sweep_mean": ("quantity",),
}
QUANTITIES = ("energy", "kinetic_energy", "density", "structure_factor", "winding_squared")
_COORDINATES = {"phase", "group", "disorder", "energy_density", "t", "mu"}


@cache
def package_version() -> str:
    """The installed version of phaselens."""
    return version("phaselens")


def require_known_format(found: int, name: object) -> None:
    """Refuse a file from a later release, which this one might misread."""
    if found > FORMAT_VERSION:
        raise ValueError(
            f"{name} has format version {found}, and phaselens {package_version()} reads up to "
            f"version {FORMAT_VERSION}. Upgrade phaselens to open it."
        )


def build_dataset(
    columns: Mapping[str, Any],
    attrs: Mapping[str, Any],
    *,
    basis: np.ndarray | None = None,
    parameters: Iterable[str] = (),
    configuration_dims: tuple[str, ...] = (),
) -> xr.Dataset:
    """Label arrays whose first axis is the sample. ``phase`` is empty unless it is given."""
    dimensions = DIMENSIONS | {"configuration": configuration_dims}
    variables = {
        name: (("sample", *dimensions.get(name, ())), values) for name, values in columns.items()
    }
    size = len(next(iter(columns.values())))
    variables["phase"] = (("sample",), np.asarray(columns.get("phase", [""] * size), dtype=object))
    coordinates: dict[str, Any] = {
        name: variables.pop(name)
        for name in list(variables)
        if name in _COORDINATES or name in parameters
    }
    if basis is not None:
        meaning = {name: attrs[name] for name in ("sites", "basis_layout") if name in attrs}
        coordinates["basis"] = ("basis", basis, meaning)
    if "sweep_mean" in columns:
        coordinates["quantity"] = np.array(QUANTITIES, dtype=object)
    stamp = {"phaselens_version": package_version(), "format_version": FORMAT_VERSION}
    return xr.Dataset(variables, coordinates, stamp | dict(attrs))


def model_input(dataset: xr.Dataset) -> xr.DataArray:
    """The one variable that models see."""
    for name in INPUTS:
        if name in dataset:
            return dataset[name].transpose("sample", ...)
    raise ValueError(
        f"The dataset has none of the variables {', '.join(INPUTS)}; it has "
        f"{', '.join(map(str, dataset.data_vars)) or 'no variables'}. "
        "Rename the model's input, or build the dataset with make_dataset."
    )


def parameter_names(dataset: xr.Dataset) -> list[str]:
    """The physical parameters: numeric per-sample coordinates other than the label and group."""
    return [
        str(name)
        for name, values in dataset.coords.items()
        if values.dims == ("sample",)
        and name not in ("sample", "phase", "group")
        and values.dtype.kind in "iuf"
    ]


def parameter_values(dataset: xr.Dataset, name: str) -> np.ndarray:
    """One parameter's value for each sample."""
    if name not in (names := parameter_names(dataset)):
        raise ValueError(
            f"The dataset has no parameter {name!r}. It has {', '.join(names) or 'none'}."
        )
    return dataset[name].to_numpy()


def by_measurement_basis(dataset: xr.Dataset) -> dict[str, np.ndarray]:
    """The rows of each measurement basis, whose shots must never be pooled; {} if none is named."""
    if "measurement_basis" not in getattr(dataset, "variables", ()):
        return {}
    names = phase_names(dataset["measurement_basis"])
    return {name: np.flatnonzero(names == name) for name in sorted(set(names))}


def batches(array: Any, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Read ``rows`` of an array that may not fit in memory, some millions of numbers at a time."""
    rows = np.arange(len(array)) if rows is None else rows
    step = max(1, 2**23 // max(1, int(np.prod(array.shape[1:]))))
    for start in range(0, len(rows), step):
        yield np.asarray(array[rows[start : start + step]])


def require_finite(array: Any, name: object) -> None:
    """Name the first sample that holds a NaN or an infinity."""
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must hold numbers, not {array.dtype}.")
    start = 0
    for block in batches(array) if array.dtype.kind in "fc" else ():
        bad = ~np.isfinite(block).reshape(len(block), -1).all(axis=1)
        if bad.any():
            raise ValueError(f"Sample {start + bad.argmax()} holds a NaN or an infinity in {name}.")
        start += len(block)


def consecutive_blocks(keys: np.ndarray, blocks: int) -> np.ndarray:
    """Number the samples so that those of each key fall into ``blocks`` consecutive runs."""
    _, index, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    position = np.empty(len(keys), np.int64)
    position[np.argsort(index, kind="stable")] = np.arange(len(keys))
    position -= (np.cumsum(sizes) - sizes)[index]
    return np.unique(index * blocks + position * blocks // sizes[index], return_inverse=True)[1]


def phase_names(labels: Any) -> np.ndarray:
    """Labels as text, so that 1, 1.0 and " 1" are one phase. A missing label becomes ""."""

    def name(label: object) -> str:
        if isinstance(label, bytes):
            label = label.decode()
        if isinstance(label, float | np.floating) and float(label).is_integer():
            label = int(label)
        return str(label).strip()

    codes, distinct = pd.factorize(np.asarray(labels).ravel())
    return np.array([*map(name, distinct), ""], dtype=object)[codes]
