"""Build a dataset from arrays in memory."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.physics.bosons.frames import compress
from phaselens.physics.dataset import DIMENSIONS, Columns, batches, build_dataset, require_finite
from phaselens.physics.reading import kinds, strings
from phaselens.physics.reading import labels as tidy
from phaselens.physics.reading.columns import arranged
from phaselens.physics.reading.lost import require_written, usable_rows
from phaselens.physics.reading.names import LABELS, USUAL, ambiguity, listed, option
from phaselens.physics.reading.orientation import (
    Axes,
    grid_and_shape,
    in_samples,
    parse_axes,
    sample_axes,
    samples_first,
    spread,
)
from phaselens.physics.reading.snapshots import (
    LatticeLike,
    lattice_sites,
    parse_lattice,
    snapshot_variables,
)
from phaselens.physics.reading.states import state_variables
from phaselens.physics.reading.windows import Windows, label_by_windows

MAX_FEATURES = 2**22
_RESERVED = {
    *(*DIMENSIONS, "configuration", "sample", "phase", "group", "weight", "measurement_basis"),
    *("basis", "channel", "component", "feature", "site", "sublattice", "direction", *"xyz"),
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
    samples: str | Sequence[int] | None = None,
    lattice: LatticeLike = None,
    periodic: bool | Sequence[bool] | None = None,
    site_type: str | None = None,
    basis: Any = None,
    sites: int | None = None,
    slices: int | None = None,
    weights: ArrayLike | None = None,
    measurement_basis: ArrayLike | None = None,
    bit_order: str = "left",
    lost: float | str | None = None,
    columns: Sequence[str] | None = None,
) -> xr.Dataset:
    """Label your own states, snapshots, shots or world lines, ready for ``explain``.

    What is not given is read from the values, and the attribute ``notes`` says how.

    Parameters
    ----------
    inputs
        An array or a DataFrame, or shots as strings such as "0110" and "grrg".
    labels, windows
        Each sample's phase, as any names or numbers; or a window for each phase, such as
        ``{"ordered": "T<2.0", "disordered": "T>2.6"}``. Samples with no phase are scanned.
    groups
        Each sample's disorder realization or Markov chain. Splits never cut one.
    parameters, observables
        Other values per sample: those to scan along, and those to offer as candidates.
    kind
        "snapshots", "probabilities", "amplitudes", "world-lines" (sample, time, y, x), which are
        compressed to ``slices`` differences, "frames" that are compressed already, or "features"
        that lie on no lattice.
    samples
        "rows" if the first axis runs over the samples, "columns" if the last one does, or several
        axes, such as ``(0, 1)`` for (chain, step, ...).
    lattice, periodic
        A name such as "honeycomb", a size such as ``(8, 8)`` or "8x8", both, or a :class:`Lattice`.
        The boundary of snapshots is periodic by default, and may be given for each direction.
    site_type
        "ising", "occupation", "potts", "angle", "vector", "link" or "field".
    basis, sites
        For states: a QuSpin basis, or each amplitude's spin pattern and the number of spins. For
        shots that are packed into integers, ``sites`` is the number of bits.
    weights, measurement_basis
        For shots: how often each was measured, and in which basis.
    bit_order
        "left" if site 0 is a shot's first character or highest bit, and "qiskit" if it is the last.
    lost
        The value that marks a lost atom, or "none". Shots that hold it are left out.
    columns
        The name of each column of ``inputs``.

    Examples
    --------
    >>> spins = np.random.default_rng(0).choice([-1, 1], (3, 16))
    >>> data = make_dataset(spins, parameters={"T": [1, 2, 3]}, lattice="4x4",
    ...                     windows={"cold": "T<2", "hot": "T>2"})
    >>> data.configuration.shape, data.phase.values.tolist()
    ((3, 4, 4), ['cold', '', 'hot'])
    """
    if kind is not None and kind not in kinds.KINDS:
        raise ValueError(f"kind must be one of {', '.join(kinds.KINDS)}, not {kind!r}.")
    if isinstance(inputs, pd.DataFrame) and columns is None:
        columns = _column_names(inputs, kind)
    array, notes = np.asarray(inputs), list[str]()
    sites = sites or (
        lattice_sites(lattice) if array.ndim == 1 and array.dtype.kind in "iu" else None
    )
    if encoded := strings.encoded_axes(array, sites):
        array, implied = strings.decode(array, sites, bit_order, notes)
        samples, site_type = samples or encoded, site_type or implied
        kind = kind or ("snapshots" if kinds.is_discrete(kinds.probe(array)) else None)
    array = _numeric(array)

    told = _arrays({"labels": labels, "groups": groups})
    shots = _arrays({"weights": weights, "measurement_basis": measurement_basis})
    settings, measured = _arrays(parameters or {}), _arrays(observables or {})
    if weights is None and "weight" in measured and _are_counts(measured["weight"], array):
        shots["weights"] = measured.pop("weight")
        notes.append("The counts were taken from 'weight'.")
    options = {"kind": kind, "lattice": lattice, "basis": basis, "site_type": site_type}
    axes = (
        parse_axes(samples)
        if samples
        else axes_of([array], told | settings | shots, options, notes, in_memory=True)
    )
    grid, array = grid_and_shape(array.shape, axes)[0], samples_first(array, axes)
    if math.prod(array.shape[1:]) > MAX_FEATURES:
        raise ValueError(
            f"A sample of shape {array.shape[1:]} is past the limit of {MAX_FEATURES:,} values."
        )
    variables = tidy.role_variables(_spread(told | shots, grid), notes)
    extra = {n: tidy.number_column(n, v) for n, v in _spread(settings | measured, grid).items()}
    if by_chain := len(grid) > 1 and groups is None:
        variables["group"] = np.arange(len(array)) // math.prod(grid[1:])
    keep = usable_rows(array, variables.get("weight"), lost, site_type, notes)
    if len(keep) < len(array):
        array = array[keep]
        array = array.astype(np.int8) if np.isin(array, (-1, 0, 1)).all() else array
        variables, extra = ({n: v[keep] for n, v in each.items()} for each in (variables, extra))
    if array.dtype.kind in "fc" and not np.isfinite(array).all():
        require_finite(array, "the data")
    if windows is not None:
        variables["phase"] = label_by_windows(extra, windows, len(array))

    titles = list(columns) if columns is not None and axes == (0,) else None
    if titles and array.shape[1:] != (len(titles),):
        raise ValueError(
            f"There are {len(titles)} columns' names for samples of shape {array.shape[1:]}."
        )
    if titles and kind != "features":
        array, titles, plain = arranged(array, titles, (lattice, site_type, kind) != (None,) * 3)
        kind = "features" if plain else kind
    array, titles = _in_the_lattices_order(array, titles, lattice)
    if (joined := kinds.complex_from_pairs(array, kind)) is not None:
        array, titles = joined, None
    if site_type or (basis is None and _fills(array, lattice)):
        kind = kind or "snapshots"
    kind = kind or _kind_of(array, basis is not None or bool(sites), notes)

    attrs: dict[str, Any] = {"model": "custom", "notes": notes}
    attrs |= {"columns": titles} if titles else {}
    array = np.ascontiguousarray(array)
    rows = array.reshape(len(array), -1)
    layout: dict[str, Any] = {}
    if kind in ("probabilities", "amplitudes"):
        values, layout = state_variables(rows, kind, basis, sites, attrs)
    elif kind == "features":
        values, layout = {"configuration": rows}, {"configuration_dims": ("feature",)}
    elif kind == "snapshots":
        _require_snapshots(rows, sites, lost)
        values, layout = snapshot_variables(array, lattice, attrs, periodic, site_type)
    else:
        name, cells = parse_lattice(lattice)
        values = _frames(array, kind, cells, slices, notes)
        attrs |= {"boundary": "periodic"} | ({"lattice": name} if name else {})
    if periodic is not None and kind != "snapshots":
        attrs["boundary"] = boundary_of(periodic)

    renamed = {name: f"{name}_" if name in _RESERVED else name for name in extra}
    variables = values | variables | {renamed[name]: column for name, column in extra.items()}
    coordinates = ["measurement_basis", *(renamed[name] for name in settings)]
    dataset = build_dataset(variables, attrs, parameters=coordinates, **layout)
    if kind == "features":
        titles = titles or [f"feature {n}" for n in range(rows.shape[1])]
        dataset = dataset.assign_coords(feature=np.array(titles, dtype=object))
    if by_chain and not tidy.can_be_split(dataset["group"], dataset["phase"]):
        dataset = dataset.drop_vars("group")
    return dataset


def _column_names(table: pd.DataFrame, kind: str | None) -> list[str] | None:
    """The names, if all columns have one. A label or a temperature must not pass for a site."""
    labels = list(map(str, table))
    strays = [name for name in labels if name.casefold() in USUAL]
    if strays and kind != "features" and sum(name[-1:].isdecimal() for name in labels) > 3:
        raise ValueError(
            f"The table has {listed(strays)} beside its numbered columns. Pass the sites alone, and"
            " the rest as labels=, groups=, parameters= or weights=."
        )
    return labels if labels == list(table) else None


def boundary_of(periodic: bool | Sequence[bool]) -> str:
    """The attribute ``boundary``."""
    return ", ".join("periodic" if closed else "open" for closed in np.atleast_1d(periodic))


def axes_of(
    arrays: list[np.ndarray],
    told: Columns,
    options: dict[str, Any],
    notes: list[str],
    size: int | None = None,
    in_memory: bool = False,
) -> Axes:
    """The sample axes of like arrays. ``told`` holds the first one's labels and parameters."""
    first, basis = arrays[0], options.get("basis")
    if encoded := strings.encoded_axes(first, options.get("sites")):
        if (
            len(arrays) > 1
            and first.dtype == object
            and not told
            and all(a.shape == (len(str(a.flat[0])),) for a in arrays)
        ):
            raise ambiguity(
                f"Each file has {len(first)} lines of as many sites.",
                [("samples", "rows", "a line is a shot"), ("samples", "files", "a file is a shot")],
            )
        return encoded
    if len(arrays) == 1 or _may_be_packed(arrays):
        _numeric(first)
    size = getattr(basis, "Ns", None) or (size if basis is None else len(basis))
    sweep = any(
        name.casefold() not in LABELS and len(pd.unique(v.ravel())) == v.size == len(first) < 200
        for name, v in told.items()
    )
    kind = options.get("kind") or ("snapshots" if options.get("site_type") else None)
    known = next((values for values in told.values() if values.size > 1), None)
    axes = sample_axes(
        arrays, known, sweep, lattice_sites(options.get("lattice")) or size, kind, in_memory
    )
    if axes != (0,) or known is None:
        notes.append(
            f"An array of shape {first.shape} was read as {in_samples(first.shape, axes)};"
            f" {option('samples')} changes that."
        )
    return axes


def _may_be_packed(arrays: list[np.ndarray]) -> bool:
    """Whether files hold a list of large whole numbers each, and these are no histograms."""
    some = arrays[:: -(-len(arrays) // 8)]
    if any(array.ndim > 1 or array.dtype.kind not in "iu" for array in some):
        return False
    return not kinds.is_discrete(np.concatenate(some)) and len({a.sum() for a in some}) > 1


def _numeric(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iu" and array.ndim == 1 and array.size:
        raise ValueError(
            "The data are a list of whole numbers. If each is a shot, packed as bits, give"
            f" the number of sites with {option('sites')}. If a file is one sample, say --samples"
            " files."
        )
    if array.dtype.kind not in "biufc" or array.ndim < 2 or not array.size:
        raise ValueError(
            "The data must be numbers, with one axis for the samples and at least one more. "
            f"They have the type {array.dtype} and the shape {array.shape}."
        )
    native = np.int8 if array.dtype == bool else array.dtype.newbyteorder("=")
    return array.astype(native, copy=False)


def _are_counts(values: np.ndarray, shots: np.ndarray) -> bool:
    """Whether these are whole numbers beside shots, and not each shot's number of atoms."""
    whole = values.dtype.kind in "iuf" and np.all((values >= 0) & (values % 1 == 0))
    return bool(
        whole and kinds.is_discrete(kinds.probe(shots)) and not kinds.counts_atoms(values, shots)
    )


def _arrays(given: Mapping[str, Any]) -> Columns:
    return {name: tidy.per_sample(values) for name, values in given.items() if values is not None}


def _spread(columns: Columns, grid: tuple[int, ...]) -> Columns:
    spread_out = {}
    for name, values in columns.items():
        column = spread(values, grid)
        if column is None or (name == "labels" and values.size == 1 < len(column)):
            raise ValueError(
                f"There are {math.prod(grid):,} samples, but {values.size:,} values of {name}."
            )
        spread_out[name] = column
    return spread_out


def _in_the_lattices_order(
    array: np.ndarray, titles: Any, lattice: LatticeLike
) -> tuple[np.ndarray, Any]:
    """Julia's 8 x 4 arrives as 4 x 8. It is transposed, since reshaping it would scramble it."""
    name, cells = parse_lattice(lattice)
    if name or not cells or not array.shape[1 : 1 + len(cells)] == cells[::-1] != cells:
        return array, titles
    order = (0, *range(len(cells), 0, -1), *range(len(cells) + 1, array.ndim))
    titles = titles and np.reshape(titles, (1, *array.shape[1:])).transpose(order).ravel().tolist()
    return array.transpose(order), titles


def _fills(array: np.ndarray, lattice: LatticeLike) -> bool:
    """Whether a sample is one whole number for each site, and so no state and no history."""
    some = kinds.probe(array)
    whole = some.dtype.kind != "c" and kinds.is_discrete(some) and not np.any(some % 1)
    return whole and array[0].size == lattice_sites(lattice)


def _kind_of(array: np.ndarray, has_basis: bool, notes: list[str]) -> str:
    states = kinds.normalisations(kinds.probe(array)) if has_basis else []
    if states and not np.isin(array[0], (-1, 1)).all():
        return states[0]
    kind = kinds.infer_kind(array.reshape(len(array), *(n for n in array.shape[1:] if n > 1)))
    notes.append(
        f"The values were read as {kind.replace('-', ' ')}; {option('kind')} changes that."
    )
    return kind


def _require_snapshots(rows: np.ndarray, sites: int | None, lost: object) -> None:
    if sites and rows.shape[1] % sites:
        raise ValueError(
            f"A sample has {rows.shape[1]:,} values, and not {sites} sites. Name the one column of"
            f" packed shots with {option('features')}."
        )
    if lost is None:
        require_written(rows)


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
