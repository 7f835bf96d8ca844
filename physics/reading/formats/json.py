"""JSON and JSON Lines: counts such as {"0101": 37}, lists of records, and named lists."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phaselens.physics.reading.formats.content import Content, require_room
from phaselens.physics.reading.strings import is_shot


def is_json(path: Path, start: bytes) -> bool:
    """By its suffix, or because it opens an object."""
    opens = re.match(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"', start)
    return path.suffix.lower() in (".json", ".jsonl") or bool(opens)


def load(path: Path) -> Content:
    """Objects are groups, and lists are arrays."""
    require_room(10 * path.stat().st_size, path)
    documents, end, decoder, space = [], 0, json.JSONDecoder(), re.compile(r"\s*")
    try:
        text = path.read_text(encoding="utf-8-sig").rstrip()
        while end < len(text):
            document, end = decoder.raw_decode(text, space.match(text, end).end())  # type: ignore[union-attr]
            documents.append(document)
        if not documents:
            raise ValueError(f"{path} holds no data.")
        return Content(dict(_flattened("", documents[0] if len(documents) == 1 else documents)))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error


def _is_counts(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and bool(value)
        and all(
            (type(count) in (int, float) or str(count).isdecimal()) and is_shot(key)
            for key, count in value.items()
        )
    )


def _holds_many_shots(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_counts(value) or any(map(_holds_many_shots, value.values()))
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, list | dict) or (isinstance(first, str) and is_shot(first))


def _as_table(value: Any) -> pd.DataFrame | None:
    """Records of single values, or a table as pandas saves it."""
    if isinstance(value, dict) and {"columns", "data"} <= value.keys():
        return pd.DataFrame(value["data"], columns=list(map(str, value["columns"])))
    members = list(value.values()) if isinstance(value, dict) else value
    if not (isinstance(members, list) and members and all(isinstance(m, dict) for m in members)):
        return None
    if _is_counts(members[0]) or any(isinstance(v, list | dict) for v in members[0].values()):
        return None
    by_row = isinstance(value, list) or all(list(m)[:3] == ["0", "1", "2"] for m in members)
    return pd.DataFrame(value) if by_row else None


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if (table := _as_table(value)) is not None:
        yield name, table.set_axis(range(1, len(table) + 1))
        return
    if _is_counts(value):
        value = {"bitstring": list(value), "count": list(value.values())}
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        # A record holds one sample, or a whole setting.
        grouped = _holds_many_shots(value[0]) and len(value) <= 10_000
        value = dict(enumerate(value)) if grouped else _by_key(value)
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flattened(f"{name}/{key}".lstrip("/"), member)
    elif value is not None:
        yield name, _array(value)


def _by_key(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: [record.get(key) for record in records] for key in keys}


def _array(value: Any) -> np.ndarray:
    try:
        array = np.array(value)
    except ValueError:  # lists of several lengths
        return pd.Series(value, dtype=object).to_numpy()
    numbers = array.dtype == object and all(type(x) in (int, float, type(None)) for x in array.flat)
    return array.astype(float) if numbers and None in array else array
