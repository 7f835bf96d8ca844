"""Tell a table's features from its other columns, and put them in the order of their numbers."""

import math
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from phaselens.physics.reading import kinds, names
from phaselens.physics.reading.layout import Layout, Part
from phaselens.physics.reading.names import ambiguity, find, listed, option
from phaselens.physics.reading.strings import NUMBER, as_numbers, holds_shots

_MAX_EXTRA = 6  # columns on each side of the features, where none has a name
_CORRELATOR = re.compile(
    r"(c|g|cor+[a-z]*|chi|s_?\(?[qk]|(s?[xyz]){2})_?[xyz]{0,2}[\W_]*[rd]?=?#|[<⟨]|s?[xyz]_?#_?s?[xyz]"
)


def split_tables(parts: list[Part], layout: Layout) -> None:
    """Replace tables with the same columns by their features, and store the other columns."""
    header = list(parts[0].inputs.columns)
    labels = [str(name) for name in header]
    tables = [p.inputs if list(p.inputs.columns) == header else p.inputs[header] for p in parts]
    some = tables[:: -(-len(tables) // 50)]
    aliases = {_column(name, labels): name for name in layout.taken}
    known = [n for n, name in enumerate(labels) if name in aliases]
    if len(labels) == 1:
        chosen = [0]
    elif layout.features is not None:
        chosen = [n for n in _selected(labels, layout.features) if n not in known]
    else:
        chosen = _features(some, labels, known)
    if not chosen:
        raise ValueError(f"{parts[0].origin} has no columns of features, only {listed(labels)}.")
    others = np.delete(np.arange(len(labels)), chosen)
    if twice := [labels[n] for n in others if labels[n] and labels.count(labels[n]) > 1]:
        raise ValueError(f"{parts[0].origin} has two columns named {twice[0]}.")

    first = labels[chosen[0]]
    letters = len(chosen) > 1 and set(tables[0].iloc[0, chosen].dropna()) <= set("gr")
    shots = letters or all(holds_shots(tables[0].iloc[:, n]) for n in chosen)
    roles = {name.casefold() for name in labels} & {*names.LABELS, *names.WEIGHTS}
    across = bool(names.SAMPLE_WORDS.search(first)) and len(chosen) > 1 and not known and not roles
    named = not first.isdecimal() or any(labels[n] for n in others)
    for part, table in zip(parts, tables, strict=True):
        features = table.iloc[:, chosen]
        part.inputs = (
            features.to_numpy(None if len(chosen) == 1 else object)
            if shots
            else _numbers(features, part.origin, "lost" in layout.options)
        )
        if len(chosen) == 1:
            part.inputs = part.inputs.ravel()
        elif shots and letters:
            part.inputs = np.array(
                ["".join(map(str, row)) for row in features.fillna("?").values], object
            )
        elif not (shots or named or len(others)) and _is_in_square_blocks(table):
            part.inputs = part.inputs.reshape(-1, len(chosen), len(chosen))
        if across:
            part.axes = (-1,)
            continue
        part.stored |= {
            aliases.get(labels[n], labels[n]): table.iloc[:, n].to_numpy() for n in others
        }
        part.axes = (0,) if len(others) or (len(chosen) > 1 and (named or shots)) else None
        if isinstance(header[0], str) and len(chosen) > 1 and not shots:
            part.columns = [labels[n] for n in chosen]


def _is_in_square_blocks(table: pd.DataFrame) -> bool:
    """Whether it is L x L snapshots, one below the other, with empty lines between them."""
    ends = np.flatnonzero(np.diff(table.index, append=np.inf) > 1)
    return len(ends) > 1 and set(np.diff(ends, prepend=-1)) == {table.shape[1]}


def _column(name: str, labels: list[str]) -> str | None:
    """Find a column by its name or by its position, which may count from the end."""
    found = find(name, labels)
    if found is None and re.fullmatch(r"-?\d+", name) and -len(labels) <= int(name) < len(labels):
        return labels[int(name)]
    return found


def _selected(labels: list[str], features: str) -> list[int]:
    ends = [_column(end.strip(), labels) for end in features.split(":")]
    if len(ends) <= 2 and None not in ends:
        return list(range(labels.index(str(ends[0])), labels.index(str(ends[-1])) + 1))
    patterns = [pattern.strip().casefold() for pattern in features.split(",")]
    chosen = [
        n for n, s in enumerate(labels) if any(fnmatchcase(s.casefold(), p) for p in patterns)
    ]
    if not chosen:
        raise ValueError(
            f"No column matches the features {features!r}. There are {listed(labels)}."
        )
    return chosen


def _families(labels: list[str], positions: list[int]) -> dict[str, list[int]]:
    families = defaultdict(list)
    for n in positions:
        families[re.sub(r"\d+", "#", labels[n].casefold())].append(n)
    return families


def _are_components(stems: list[str]) -> bool:
    """Whether families differ only as x, y and z, or as real and imaginary parts, do."""
    return len(stems) <= 3 and len({re.sub("real|imag|re|im|[xyz]", "?", s) for s in stems}) == 1


def _features(tables: list[pd.DataFrame], labels: list[str], known: list[int]) -> list[int]:
    """The column of shots, the largest family of numbered columns, or all that have no role."""
    free = [n for n in range(len(labels)) if n not in known]
    rows = pd.concat([t.iloc[:: -(-len(t) * len(tables) // 1000)] for t in tables])
    text = [
        n for n, dtype in enumerate(rows.dtypes) if dtype.kind not in "biufc" and n not in known
    ]
    shots = [
        n
        for n in text
        if labels[n].casefold() not in ("", *names.NO_SHOTS) and holds_shots(rows.iloc[:, n])
    ]
    families = {s: f for s, f in _families(labels, free).items() if "#" in s and len(f) > 1}
    size = max(map(len, families.values()), default=0)
    largest = [stem for stem, members in families.items() if len(members) == size]
    if shots and (size < 4 or (largest == ["#"] and size - len(shots) < 4)):
        shots = [n for n in shots if labels[n].casefold() in names.SHOTS] or shots
        if len(shots) > 1 and not set(shots) <= set(families.get("".join(largest), ())):
            choices = [("features", labels[n], "that column") for n in shots]
            raise ambiguity("Several columns could hold the shots.", choices)
        return shots
    if largest == ["#"]:
        return _between_edges(tables, rows, families["#"], known)
    numbered = sorted(n for stem in largest for n in families[stem])
    discrete = size > 0 and kinds.is_discrete(_coerced(rows.iloc[:, numbered]))
    correlators = not discrete and any(map(_CORRELATOR.match, largest))
    if _are_components(largest) and (discrete or size > 3):
        return (
            sorted(n for f in families.values() for n in f)
            if correlators and not kinds.normalisations(_coerced(rows.iloc[:, numbered]))
            else numbered
        )
    if discrete:
        choices = [
            ("features", re.sub(r"\d+", "[0-9]*", labels[families[s][0]]), "those columns")
            for s in largest
        ]
        both = ("features", ",".join(choice[1] for choice in choices), "all of them")
        raise ambiguity("Several families of columns could be the features.", [*choices, both])
    return [
        n
        for n in free
        if labels[n].casefold() not in names.USUAL and not labels[n].startswith("Unnamed")
        if n in numbered
        or (n not in text and not kinds.is_setting(np.concatenate([t.iloc[:, n] for t in tables])))
    ]


def _coerced(table: pd.DataFrame) -> np.ndarray:
    """A stray word among the features must reach the error that names its line."""
    plain = all(dtype.kind in "biufc" for dtype in table.dtypes)
    table = table if plain else table.apply(pd.to_numeric, errors="coerce")
    return table.to_numpy(np.result_type(float, *set(table.dtypes)))


def _between_edges(
    tables: list[pd.DataFrame], rows: pd.DataFrame, numbered: list[int], known: list[int]
) -> list[int]:
    """Where columns have no names, those that cannot be sites are at the edges."""
    positions = sorted({*numbered, *(n for n in known if str(rows.columns[n]).isdecimal())})
    values, width = _coerced(rows.iloc[:, positions]), len(positions)
    reach = min(_MAX_EXTRA, width // 3)
    edges = {*range(reach), *range(width - reach, width)}
    # A column of words is none. One such as "[1" is a site, and is refused as no number.
    words = {n for n in edges if np.isnan(values[:, n]).mean() > 0.5}
    words -= {
        n for n in words if re.search(r"[\[({]-?\d|\d[\])}]", str(rows.iloc[0, positions[n]]))
    }
    odd = words | {n for n in edges if positions[n] in known}
    centre = [n for n in range(reach, width - reach) if positions[n] not in known][:200]
    edges -= {n for n in edges - odd if np.isnan(values[:, n]).mean() > 0.5}
    values = np.nan_to_num(values)

    def inside() -> range:
        start = max((n + 1 for n in odd if n < reach), default=0)
        return range(start, min((n for n in odd if n >= reach), default=width))

    def kept(span: range) -> list[int]:
        return [positions[n] for n in span if positions[n] not in known]

    if not centre:
        return kept(inside())
    if not (discrete := kinds.is_discrete(values[:, centre])):
        # States are normalised once the other columns are gone. Of those that hold, drop fewest.
        ends = product(range(inside().start, reach + 1), range(width - reach, inside().stop + 1))
        for left, right in sorted(ends, key=lambda pair: pair[0] - pair[1]):
            if kinds.normalisations(values[:, left:right]):
                return kept(range(left, right))
    odd |= {n for n in edges if _has_other_values(values[:, n], values[:, centre], discrete)}
    if discrete:
        # A label of 0s and 1s has a site's values. But it is sorted, or follows another column.
        others = [pd.factorize(rows.iloc[:, positions[n]])[0] for n in odd]
        facts = [partial(_follows, other=other) for other in others]
        odd |= {
            n
            for n in edges
            for fact in facts
            if fact(values[:, n]) and not any(fact(values[:, m]) for m in centre[:10])
        }
        in_order = [
            n for n in (*edges, *centre[:10]) if _is_sorted(tables, positions[n], values[:, n])
        ]
        if in_order and set(in_order) <= edges and not _are_outcomes(values[:, inside()]):
            odd |= set(in_order)
    span = inside()
    if (
        odd
        and not discrete
        and not kinds.is_square(len(span))
        and not kinds.are_vectors(values[:, span])
    ):
        # Nothing tells a measured energy from an angle, but the rest would make a square.
        for extra in (n for n in (1, 2, 3) if kinds.is_square(len(span) - n) and len(span) > 16):
            spans = (*(span[n : len(span) - extra + n] for n in range(extra + 1)), span)
            raise ambiguity(
                "The columns have no names, and some at the edges may be no sites.",
                [
                    ("features", f"{positions[s[0]]}:{positions[s[-1]]}", f"{len(s)} sites")
                    for s in spans
                ],
            )
    return kept(span)


def _has_other_values(column: np.ndarray, sites: np.ndarray, discrete: bool) -> bool:
    """Whether a column holds values that the sites cannot, or repeats where they do not."""
    if discrete:
        levels = np.unique(sites)
        strange = column[~np.isin(column, levels)]
        # A high occupation, or a lost atom, may turn up in one column only.
        return (
            50 * len(strange) > len(column)
            or not np.isin(strange, (levels[0] - 1, levels[-1] + 1)).all()
        )
    repeats = 2 * len(np.unique(column)) < min(len(np.unique(site)) for site in sites.T[:20])
    return bool(repeats or ((sites.real % 1).any() and not (column.real % 1).any()))


def _follows(column: np.ndarray, other: np.ndarray) -> bool:
    """Whether the column varies, and is fixed by another that has few values."""
    pairs = set(zip(column, other, strict=True))
    return len(set(column)) > 1 and len(pairs) == len(set(other)) < len(other) / 8


def _is_sorted(tables: list[pd.DataFrame], position: int, some: np.ndarray) -> bool:
    """Whether a column varies, and each table has each of its values in one long run."""
    counts = np.unique(some, return_counts=True)[1]
    codes = (pd.factorize(table.iloc[:, position])[0] for table in tables)
    return (
        len(counts) > 1 and counts.min() >= 8 and all(np.all(np.diff(each) >= 0) for each in codes)
    )


def _are_outcomes(rows: np.ndarray) -> bool:
    """Whether these rows are distinct and in order, as in a histogram."""
    return np.array_equal(np.unique(rows, axis=0), rows)


def _numbers(table: pd.DataFrame, origin: str, gaps_allowed: bool) -> np.ndarray:
    """The table's values, or a message that names the first cell that is not a finite number."""
    if not all(dtype.kind in "biufc" for dtype in set(table.dtypes)):
        table = table.apply(lambda c: c if c.dtype.kind in "biufc" else as_numbers(c))
        for name, column in table.select_dtypes(object).items():
            line = next(n for n, c in column.dropna().items() if not NUMBER.fullmatch(str(c)))
            raise ValueError(
                f"Line {line} of {origin} has {column[line]!r} in column {name}, not a number."
            )
    dtype = np.result_type(*{getattr(each, "numpy_dtype", each) for each in table.dtypes})
    if dtype.kind == "i" and len(table) > 1000:  # spare a copy of eight bytes for each spin
        columns = [column.to_numpy() for _, column in table.items()]
        if all(column.min() >= -128 and column.max() <= 127 for column in columns):
            return np.stack(columns, dtype=np.int8, casting="unsafe").T
    values = table.to_numpy(dtype)
    if values.dtype.kind == "f" and not np.any(values[:100] % 1):
        with np.errstate(invalid="ignore"):  # one empty line is enough to make pandas use floats
            values = small if np.array_equal(small := values.astype(np.int8), values) else values
    finite = np.isfinite(values) if values.dtype.kind in "fc" else np.True_
    # Among 0s and 1s, an empty cell is a lost atom.
    if finite.all() or (
        (gaps_allowed or np.isin(values[finite], (0, 1)).all()) and not np.isinf(values).any()
    ):
        return values
    row, position = np.unravel_index(finite.argmin(), finite.shape)
    raise ValueError(
        f"Line {table.index[row]} of {origin} has an empty cell, a NaN or an infinity in column"
        f" {table.columns[position]}. To leave out such samples, set {option('lost')} to nan."
    )


def arranged(
    rows: np.ndarray, labels: list[str], on_lattice: bool
) -> tuple[np.ndarray, list[str], bool]:
    """Samples from named columns, the name of each value, and whether they are no sites at all.

    Sites follow their numbers, even in a table that was sorted as s1, s10, s2.
    """
    families = _families(labels, list(range(len(labels))))
    numbers = [tuple(map(int, re.findall(r"\d+", label))) for label in labels]
    stems = sorted(families, key=lambda stem: re.sub("im", "z", stem))
    order = [sorted(families[stem], key=numbers.__getitem__) for stem in stems]
    indices = [[numbers[n] for n in members] for members in order]
    some = np.nan_to_num(kinds.probe(rows))
    plain = not (on_lattice or kinds.is_discrete(some) or kinds.normalisations(some))
    if not (
        _are_components(stems) and all(each == indices[0] for each in indices) and indices[0][0]
    ):
        return rows, labels, plain
    if plain and (len(labels) < 4 or _CORRELATOR.match(stems[0])):
        return rows, labels, True
    extent = [n for n in map(len, map(set, zip(*indices[0], strict=True))) if n > 1]
    shape = extent if math.prod(extent) == len(order[0]) else [len(order[0])]
    flat = [n for site in zip(*order, strict=True) for n in site]
    rows = rows if flat == sorted(flat) else rows[:, flat]
    return (
        rows.reshape(len(rows), *shape, *[len(stems)] * (len(stems) > 1)),
        [labels[n] for n in flat],
        False,
    )
