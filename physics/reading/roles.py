"""Gather the values stored beside the samples, and give each its role."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phaselens.physics.dataset import Columns, phase_names
from phaselens.physics.reading import formats, kinds, names
from phaselens.physics.reading.folders import BASIS_WORD, basis_in_name
from phaselens.physics.reading.labels import per_sample, without_one_hot
from phaselens.physics.reading.layout import Layout, Part
from phaselens.physics.reading.names import find, first_of, listed, option, place_fields
from phaselens.physics.reading.orientation import spread
from phaselens.physics.reading.strings import as_counts, as_numbers, encoded_axes, is_mostly_numbers

_MAX_PHASES = 10
_MAYBE_MEASURED = ("u", "k", "v", "h")  # energies have these names too
_MAYBE_COUNTS = re.compile(r"n|(n|num)?_?(shots|counts?)|freq\w*|hits|multiplicity|prob\w*")
_KEYLESS = re.compile(r"number\d+")
_IN_NAME = "basis in the name"
_MADE_UP = re.compile(rf"number\d+|unit of|{_IN_NAME}")


def gathered(
    parts: list[Part], grids: list[tuple[int, ...]], layout: Layout, notes: list[str]
) -> Columns:
    """The values that every part has: in its name, once for all its samples, or for each."""
    needed = (*names.LABELS[:-1], *layout.taken)
    tables, unused = [], {}
    for part, grid in zip(parts, grids, strict=True):
        table = {
            n: v for n, v in _fields(part).items() if len(parts) > 1 or find(n, layout.parameters)
        }
        for name, values in part.stored.items():
            if (column := spread(values, grid)) is not None:
                table[name] = column
            elif find(name, needed):
                raise ValueError(
                    f"{part.origin} has {math.prod(grid):,} samples, but {values.size:,} values of"
                    f" {name}."
                )
            else:
                unused[name] = True
        tables.append(table)
    columns: Columns = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        keys = [name if name in table else find(name, table) for table in tables]
        if name.startswith("unit of") and len(units := {t.get(name) for t in tables} - {None}) > 1:
            raise ValueError(
                f"The names mix {listed(sorted(map(str, units)))} as the {name}. Use one."
            )
        if None in keys and find(name, (*needed, *names.WEIGHTS, *names.BASES)):
            raise ValueError(
                f"{parts[keys.index(None)].origin} has no {name}, as the others do. Add it, or"
                " leave the file out with a glob."
            )
        if None in keys:
            unused[name] = not _MADE_UP.match(name)
        elif name in tables[0]:
            found = [table[str(key)] for table, key in zip(tables, keys, strict=True)]
            pieces = (np.asarray(each, object if isinstance(each, str) else None) for each in found)
            columns[name] = np.concatenate(
                list(map(np.broadcast_to, pieces, map(math.prod, grids)))
            )
    if unfit := [name for name, worth_a_note in unused.items() if worth_a_note]:
        notes.append(f"Not used, since they give no value for every sample: {listed(unfit)}.")
    return columns


def _fields(part: Part) -> dict[str, Any]:
    folders = part.place[: part.folders]
    plain = [name for name in folders if "=" not in name] or folders[-1:]
    fields = place_fields(part.place) | {"name": place_fields(part.place[part.folders :])["name"]}
    basis = basis_in_name(part.place)
    return fields | {"folder": "/".join(plain)} | ({_IN_NAME: basis} if basis else {})


def required_column(name: object, columns: Columns, role: str) -> str:
    """The column that the user named."""
    found = find(name, columns)
    if found is None:
        raise ValueError(
            f"There is no column, array or file {str(name)!r} to use as the {role}. The data have"
            f" {listed(columns)}."
        )
    return found


def find_column(
    given: str | None, usual: tuple[str, ...], columns: Columns, role: str
) -> str | None:
    """The column that the user named, or else one with a usual name."""
    return first_of(usual, columns) if given is None else required_column(given, columns, role)


def find_labels(columns: Columns, label: str | None, where: object) -> str:
    """The column of labels."""
    if (usual := find_column(label, names.LABELS, columns, "label")) is not None:
        return usual
    # Without names to go by, only a column that can be nothing else.
    likely = [
        name
        for name, values in columns.items()
        if (name.isdecimal() or name.startswith("arr_") or values.dtype.kind in "OUS")
        and name.casefold() not in names.PARAMETERS
        and 2 <= len(set(phase_names(values)) - {""}) <= _MAX_PHASES
        and (values.dtype.kind != "f" or np.all(np.nan_to_num(values) % 1 == 0))
    ]
    likely = [name for name in likely if name not in ("name", "folder")] or likely
    if len(likely) != 1:
        raise ValueError(
            f"{where} does not say which values are the labels; beside the features it has"
            f" {listed(n for n in columns if _varies(columns[n]))}. Name a column, an array or a"
            f" file with {option('label')}, or give windows such as --window 'ordered:T<2'."
        )
    return likely[0]


def label_columns(file: Path) -> Columns:
    """A second file's labels, under "label", and any other columns that it has."""
    arrays = formats.load(file).arrays
    if isinstance(table := next(iter(arrays.values()), None), pd.DataFrame):
        one = len(table) == 1 or without_one_hot(table.to_numpy()).ndim == 1
        arrays = {"": table.to_numpy()} if one else {str(n): c for n, c in table.items()}
    columns = {name: per_sample(array) for name, array in arrays.items() if np.ndim(array)}
    name = next(iter(columns)) if len(columns) == 1 else find_labels(columns, None, file)
    return {"label": columns.pop(name)} | columns


def in_words(name: str) -> str:
    """A column as it reads in a sentence."""
    special = {"name": "the files' names", "folder": "the folders' names", _IN_NAME: "the names"}
    return f"column {name}" if name.lstrip("-").isdecimal() else special.get(name, f"'{name}'")


def _varies(values: np.ndarray) -> bool:
    return len(pd.unique(values)) > 1


def assign_roles(
    columns: Columns,
    inputs: np.ndarray,
    part_of: np.ndarray,
    layout: Layout,
    where: Path,
    notes: list[str],
) -> tuple[dict[str, Any], str | None]:
    """The arguments of ``make_dataset``, and the name of the column of groups."""
    roles: dict[str, Any] = {}

    def take(role: str, name: str | None, given: object, words: str) -> None:
        if name is not None:
            roles[role] = columns.pop(name)
            notes.extend([f"The {words} were taken from {in_words(name)}."] * (not given))

    parameters = _named_parameters(columns, layout, notes)
    if _IN_NAME in columns and (
        layout.label in ("name", "folder") or not _varies(columns[_IN_NAME])
    ):
        del columns[_IN_NAME]
    usual = tuple(name for name in (*names.BASES, _IN_NAME) if not find(name, layout.taken))
    basis = find_column(layout.measurement_basis, usual, columns, "measurement basis")
    take("measurement_basis", basis, layout.measurement_basis, "measurement bases")
    for name in ("name", "folder") if basis else ():  # where its letter is no label
        columns |= {name: _without_basis(columns[name])} if name in columns else {}
    for name, values in columns.items():
        if values.dtype.kind in "OUS" and find(name, (*names.WEIGHTS, layout.weight or "count")):
            columns[name] = as_counts(values)
    take("weights", _find_weights(columns, inputs, part_of, layout), layout.weight, "counts")
    if layout.labelled or (
        layout.labelled is None and (layout.label or first_of(names.LABELS, columns))
    ):
        take("labels", find_labels(columns, layout.label, where), layout.label, "labels")
    usual = tuple(
        name for name in names.GROUPS if (key := find(name, columns)) and _varies(columns[key])
    )
    take("groups", group := find_column(layout.group, usual, columns, "group"), True, "groups")

    if "name" in columns and 1 < len(words := sorted(set(columns["name"]))) <= part_of[-1]:
        notes.append(f"Files with different words in their names were joined: {listed(words)}.")
    skipped = (*names.COUNTERS, *names.LABELS, *names.GROUPS, "name", "folder")
    rest = {
        name: as_numbers(pd.Series(values)).to_numpy() if values.dtype == object else values
        for name, values in columns.items()
        if name not in parameters and name.casefold() not in skipped and _varies(values)
        if not name.startswith("Unnamed") and not _MADE_UP.match(name)
    }
    plain = [
        n
        for n in columns.keys() - {*rest, *parameters, "", "name", "folder"}
        if not _MADE_UP.match(n)
    ]
    notes.extend(
        [f"Not used, being constants, counters or spare labels: {listed(sorted(plain))}."]
        * bool(plain)
    )
    observables = _sort_columns(rest, parameters, part_of, notes)
    if unnamed := [
        name for name in (*parameters, *observables) if name.isdecimal() and name in rest
    ]:
        notes.append(
            f"Counting from 0, the columns {listed(unnamed)} were taken to be no sites;"
            f" {option('features')} changes that."
        )
    for role, chosen in (("parameters", parameters), ("observables", observables)):
        roles[role] = {f"column_{n}" if n in unnamed else n: v for n, v in chosen.items()}
    return roles, group


def _named_parameters(columns: Columns, layout: Layout, notes: list[str]) -> Columns:
    """Those that the user named, and the decimal numbers in the files' names."""
    decimals = [n for n, v in columns.items() if _KEYLESS.match(n) and np.any(v % 1) and _varies(v)]
    missing = [name for name in dict.fromkeys(layout.parameters) if not find(name, columns)]
    if missing == ["T"] and (key := first_of(names.TEMPERATURES, columns)):
        columns[missing.pop()] = columns.pop(key)
    if len(missing) == len(decimals) == 1 and decimals[0] not in layout.parameters:
        columns[missing[0]] = columns.pop(decimals.pop())
        notes.append(f"The number without a key in the names was taken to be {missing[0]}.")
    wanted = [required_column(name, columns, "parameter") for name in layout.parameters]
    return {name: columns[name] for name in (*wanted, *decimals)}


def _sort_columns(
    rest: Columns, parameters: Columns, part_of: np.ndarray, notes: list[str]
) -> Columns:
    """Add the columns that were set to ``parameters``, and return those that were measured."""
    observables: Columns = {}
    unused = []
    usual = {name for name in rest if name.casefold() in names.PARAMETERS}
    for name in sorted(
        rest, key=lambda name: (name not in usual, name.casefold() in _MAYBE_MEASURED)
    ):
        values = rest[name]
        if values.dtype.kind not in "biuf" and name in usual and is_mostly_numbers(values):
            parameters[name] = values  # and the slip in it is refused
        elif values.dtype.kind not in "biuf":
            unused.append(name)
        elif any(np.array_equal(values, other) for other in parameters.values()):
            continue
        elif name in usual:
            measured = name.casefold() in _MAYBE_MEASURED and _is_measured(
                values, _settings(parameters, len(values))
            )
            (observables if measured else parameters)[name] = values
        elif np.all(np.diff(values.astype(float)) == 1):
            unused.append(name)  # a counter
        elif not (
            kinds.is_setting(values)
            or (0 < part_of[-1] < len(values) - 1 and _fixed_by(values, part_of))
        ):
            observables[name] = values
        elif _follows_a_usual_one(values, parameters):
            unused.append(name)  # such as a mean energy at each temperature
        else:
            parameters[name] = values
    if unused:
        notes.append(
            f"Not used: {listed(unused)}. --label, --group or --parameter gives a column a role."
        )
    return observables


def _follows_a_usual_one(values: np.ndarray, parameters: Columns) -> bool:
    """Whether parameters such as T fix the column. A run's number would fix any setting."""
    usual = {name: v for name, v in parameters.items() if name.casefold() in names.PARAMETERS}
    return bool(usual) and _fixed_by(values, _settings(usual, len(values)))


def _without_basis(words: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(words)
    return np.array([BASIS_WORD.sub("", each).strip("_") for each in distinct], object)[codes]


def _settings(columns: Columns, size: int) -> np.ndarray:
    """A number for each combination of the columns' values."""
    codes = np.zeros(size, np.int64)
    for values in columns.values():
        codes = pd.factorize(codes * size + pd.factorize(values, use_na_sentinel=False)[0])[0]
    return codes


def _fixed_by(values: np.ndarray, codes: np.ndarray) -> bool:
    return bool(_settings({"": codes, "values": values}, len(codes)).max() == codes.max())


def _is_measured(values: np.ndarray, settings: np.ndarray) -> bool:
    """Whether it changes from sample to sample at one setting, and follows no grid."""
    counts = np.bincount(_settings({"": settings, "values": values}, len(values)))
    if kinds.is_setting(values) or _fixed_by(values, settings) or counts.min() > 1:
        return False
    return bool(counts.max() > 2 or (settings.any() and 2 * len(np.unique(values)) > len(values)))


def _find_weights(
    columns: Columns, inputs: np.ndarray, part_of: np.ndarray, layout: Layout
) -> str | None:
    """Counts go by their name. A less telling name will do where no outcome is listed twice."""
    if layout.weight is not None:
        return required_column(layout.weight, columns, "counts")
    rows = inputs.reshape(len(inputs), -1)
    encoded = bool(encoded_axes(inputs, layout.options.get("sites")))
    for name, values in columns.items():
        usual = name.casefold() in names.WEIGHTS
        maybe = _MAYBE_COUNTS.fullmatch(name.casefold()) or (encoded and name.isdecimal())
        if not (usual or maybe) or find(name, layout.taken):
            continue
        if values.dtype.kind not in "iuf":
            if usual and is_mostly_numbers(values):
                return name  # and the slip in it is refused
            continue
        if not (encoded or kinds.is_discrete(kinds.probe(rows))):
            continue
        if np.all(np.diff(values) == 1) or (not encoded and kinds.counts_atoms(values, rows)):
            continue  # it counts the rows, or the atoms
        if usual:
            return name
        if (
            _fixed_by(values, part_of)
            or kinds.is_setting(values)
            or (name.isdecimal() and np.any(values % 1))
        ):
            continue
        others = _settings({n: v for n, v in columns.items() if n != name}, len(rows))
        # Large snapshots never repeat, so there that says nothing.
        if (encoded or rows.shape[1] <= 20) and not pd.DataFrame(rows).assign(
            others=others
        ).duplicated().any():
            return name
    return None
