"""Decide which stored values are the labels, the groups, parameters or observables."""

from pathlib import Path

import numpy as np
import pandas as pd

from phaselens.physics.dataset import Columns, phase_names
from phaselens.physics.reading import names
from phaselens.physics.reading.make import per_sample
from phaselens.physics.reading.names import find, first_of, listed, option
from phaselens.physics.reading.sources import named_arrays
from phaselens.physics.reading.tables import read_table

_MAX_PHASES = 10


def required_column(name: object, columns: Columns, role: str) -> str:
    """The column that the user named."""
    found = find(name, columns)
    if found is None:
        raise ValueError(
            f"There is no column, array or file {str(name)!r} to use as the {role}. The data have"
            f" {listed(columns)}."
        )
    return found


def find_groups(columns: Columns, group: object) -> str | None:
    """The column of groups, if there is one."""
    return (
        first_of(names.GROUPS, columns)
        if group is None
        else required_column(group, columns, "group")
    )


def find_labels(columns: Columns, label: object, where: object) -> str:
    """The column of labels."""
    if label is not None:
        return required_column(label, columns, "label")
    if (usual := first_of(names.LABELS, columns)) is not None:
        return usual
    # Without names to go by, only a column that can be nothing else.
    likely = [
        name
        for name, values in columns.items()
        if (
            name.isdecimal()
            or name in ("name", "folder")
            or name.startswith("arr_")
            or values.dtype.kind in "OUS"
        )
        and 2 <= len(set(phase_names(values)) - {""}) <= _MAX_PHASES
        and (values.dtype.kind != "f" or np.all(np.nan_to_num(values) % 1 == 0))
    ]
    likely = [name for name in likely if name not in ("name", "folder")] or likely
    if len(likely) != 1:
        raise ValueError(
            f"{where} does not say which values are the labels; beside the features it has"
            f" {listed(columns)}. Name a column, an array or a file with {option('label')}, or give"
            " windows such as --window 'ordered:T<2'."
        )
    return likely[0]


def label_columns(file: Path) -> Columns:
    """A second file's labels, under "label", and any other columns that it has."""
    arrays = named_arrays(file)
    if arrays is None:
        table = read_table(file)
        one_hot = (
            table.shape[1] > 1
            and table.isin([0, 1]).all(axis=None)
            and (table.sum(axis=1) == 1).all()
        )
        arrays = (
            {"": table.to_numpy()}
            if len(table) == 1 or one_hot
            else {str(n): c for n, c in table.items()}
        )
    columns = {
        name: per_sample(str(file), array) for name, array in arrays.items() if np.ndim(array)
    }
    name = next(iter(columns)) if len(columns) == 1 else find_labels(columns, None, file)
    return {"label": columns.pop(name)} | columns


def column_in_words(name: str) -> str:
    """A column as it reads in a sentence."""
    return (
        f"column {name}"
        if name.lstrip("-").isdecimal()
        else {"name": "the files' names"}.get(name, f"'{name}'")
    )


def sort_columns(columns: Columns, wanted: list[str], counts: list[int]) -> tuple[Columns, Columns]:
    """The parameters, which were set, and the observables, which were measured."""
    files = np.repeat(np.arange(len(counts)), counts)
    parameters = {name: columns[name] for name in wanted}
    observables: Columns = {}
    for name, values in columns.items():
        skipped = name.casefold() in (
            *names.COUNTERS,
            *names.LABELS,
            *names.GROUPS,
        ) or name.startswith("Unnamed")
        if name in wanted or skipped or len(set(values[:: -(-len(values) // 10_000)])) == 1:
            continue
        if name.casefold() in names.PARAMETERS:
            parameters[name] = values
        elif values.dtype.kind in "biuf" and not np.all(np.diff(values.astype(float)) == 1):
            per_file = (
                1 < len(counts) < len(files)
                and pd.Series(values).groupby(files).nunique().max() == 1
            )
            in_runs = 10 * np.count_nonzero(np.diff(values.astype(float))) < len(values)
            (parameters if per_file or in_runs else observables)[
                f"column_{name}" if name.isdecimal() else name
            ] = values
    return parameters, observables
