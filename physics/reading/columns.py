"""Tell a table's feature columns from its labels, parameters and other stored quantities."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from itertools import product

import numpy as np
import pandas as pd

from phaselens.physics.reading.kinds import FEW_VALUES, normalisations, probe
from phaselens.physics.reading.names import find, listed, option

_MAX_EXTRA = 6  # columns on each side of the features


def feature_columns(table: pd.DataFrame, features: str | None, taken: list[str]) -> np.ndarray:
    """The positions of the features. ``taken`` names columns known to be something else."""
    names = [str(name) for name in table.columns]
    known = [names.index(found) for name in taken if (found := column_name(name, names))]
    if features is not None:
        chosen = _selected(names, features)
    elif isinstance(table.columns[0], str):
        chosen = _largest_family(names, known)
    else:
        chosen = _body(table, known)
    chosen = [position for position in chosen if position not in known]
    # Sites follow their numbers, even in a table that was sorted as s1, s10, s2.
    parts = [re.split(r"(\d+)", names[position]) for position in chosen]
    if {len(each) for each in parts} == {3} and len({(a, b) for a, _, b in parts}) == 1:
        return np.array(chosen)[np.argsort([float(each[1]) for each in parts], kind="stable")]
    return np.array(chosen, dtype=int)


def column_name(name: str, names: list[str]) -> str | None:
    """Find a column by its name or by its position, which may count from the end."""
    found = find(name, names)
    if found is None and re.fullmatch(r"-?\d+", name) and -len(names) <= int(name) < len(names):
        return names[int(name)]
    return found


def _selected(names: list[str], features: str) -> list[int]:
    ends = [column_name(end.strip(), names) for end in features.split(":")]
    if len(ends) == 2 and ends[0] is not None and ends[1] is not None:
        chosen = list(range(names.index(ends[0]), names.index(ends[1]) + 1))
    else:
        patterns = [pattern.strip().casefold() for pattern in features.split(",")]
        chosen = [
            n
            for n, name in enumerate(names)
            if any(fnmatchcase(name.casefold(), p) for p in patterns)
        ]
    if not chosen:
        raise ValueError(
            f"No column matches the features {features!r}. The columns are {listed(names)}."
        )
    return chosen


def _largest_family(names: list[str], known: list[int]) -> list[int]:
    """Features are numbered: s0, s1, ... Vector spins have a family for each of x, y and z."""
    families = defaultdict(list)
    for position, name in enumerate(names):
        if position not in known and re.search(r"\d", name):
            families[re.sub(r"\d+", "#", name.casefold())].append(position)
    size = max(map(len, families.values()), default=0)
    largest = {stem: members for stem, members in families.items() if len(members) == size}
    components = len({re.sub("[xyz]", "", stem) for stem in largest}) == 1
    if size < 2 or not (len(largest) == 1 or components):
        raise ValueError(
            f"The features cannot be told from the other columns by their names ({listed(names)}). "
            f"Name them with {option('features')}, as FIRST:LAST or as a pattern such as 's*'."
        )
    return [position for site in zip(*largest.values(), strict=True) for position in site]


def _body(table: pd.DataFrame, known: list[int]) -> list[int]:
    """Without a header, the other columns are at the edges, and are unlike those in the middle."""
    width = table.shape[1]
    reach = min(_MAX_EXTRA, width // 3)
    rows = table.iloc[probe(np.arange(len(table)))]
    text = np.array([dtype.kind not in "biufc" for dtype in table.dtypes])
    # A stray word among the features must reach the error that names its line.
    values = np.nan_to_num(
        (rows.apply(pd.to_numeric, errors="coerce") if text.any() else rows).to_numpy() + 0.0
    )
    middle = values[:, reach : width - reach]
    odd = [position in known for position in range(width)]
    edges = [*range(reach), *range(width - reach, width)]
    for position in edges:
        odd[position] |= bool(text[position] and not values[:, position].any())

    def inside() -> tuple[int, int]:
        start = max((p + 1 for p in range(reach) if odd[p]), default=0)
        return start, min((p for p in range(width - reach, width) if odd[p]), default=width)

    levels = np.unique(middle)
    if len(levels) > FEW_VALUES:
        first, last = inside()
        # States are normalised once the other columns are gone. Of those that hold, drop fewest.
        for left, right in sorted(
            product(range(first, reach + 1), range(width - reach, last + 1)),
            key=lambda ends: ends[0] - ends[1],
        ):
            if normalisations(values[:, left:right]):
                return list(range(left, right))
    labels = [pd.factorize(rows.iloc[:, position])[0] for position in known]
    for position in edges:
        column = values[:, position]
        odd[position] |= _is_unlike(column, middle, levels) or any(
            _follows(column, label) and not any(_follows(other, label) for other in middle.T[:50])
            for label in labels
        )
    return list(range(*inside()))


def _is_unlike(column: np.ndarray, middle: np.ndarray, levels: np.ndarray) -> bool:
    # Labels and parameters come in long runs, and counters only ever rise.
    changes = np.count_nonzero(np.diff(column))
    in_runs = 4 * changes + 8 < np.count_nonzero(np.diff(middle, axis=0), axis=0).min()
    if len(levels) <= FEW_VALUES:
        # An occupation may be rare enough to turn up in one column only.
        return bool(in_runs or np.mean(~np.isin(column, levels)) > 0.02)
    repeats = 2 * len(np.unique(column)) < min(len(np.unique(other)) for other in middle.T[:50])
    summaries = [(f(column), f(middle, axis=0)) for f in (np.mean, np.std)]
    apart = any(
        abs(own - rest.mean()) > 8 * rest.std() + middle.std() / 4 for own, rest in summaries
    )
    return bool(in_runs or repeats or apart)


def _follows(column: np.ndarray, label: np.ndarray) -> bool:
    """Whether the column is the label under other names."""
    return len(set(zip(column, label, strict=True))) == len(set(label)) == len(set(column)) > 1
