"""Numbers and shots that were written as text, or packed into integers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from phaselens.physics.checks import require_memory
from phaselens.physics.reading.names import option

BIT_ORDERS = ("left", "qiskit")

_REAL = r"(\d+([.,]\d*)?|[.,]\d+)([ed][-+]?\d+)?"
_COMPLEX = rf"[-+−]?{_REAL}([-+]{_REAL})?[ij]"
NUMBER = re.compile(rf"[-+−]?({_REAL}|nan|inf)|{_COMPLEX}|\({_COMPLEX}\)|true|false", re.IGNORECASE)

# Each alphabet's values, and the site type that it implies.
_ALPHABETS: list[tuple[dict[str, int], str | None]] = [
    ({str(digit): digit for digit in range(10)}, None),
    ({"g": 0, "r": 1}, "occupation"),
    ({"d": -1, "u": 1}, "ising"),
    ({"-": -1, "+": 1}, "ising"),
]
_LOST = "x?*_-"
_PLAIN = str.maketrans("↓↑", "du", " ")
_KET = re.compile(r"^[|'\"]|^0b|[>⟩'\"]$")
_LIST = re.compile(r"[\[({].*[\])}]|(-?\d[\s,]+)+-?\d", re.DOTALL)
_SHOT = re.compile(
    r"0x[\da-f]+|[\[({][-+\d\s,.ej\[\]]{3,}[\])}]|(-?\d[ ,]+){2,}-?\d|[|']?(0b)?("
    + "|".join(
        f"(?=.*[{letters}])[{letters}{re.escape(_LOST)} ]{{2,}}"
        for letters in ("01", "gr", "du", "↓↑", "+-")
    )
    + r"|\d{2,})[>⟩']?",
    re.IGNORECASE,
)


def is_shot(text: str) -> bool:
    """Whether this reads as a whole sample, such as 0101, grrg, 0x5 or [1, -1, 1]."""
    return _SHOT.fullmatch(text) is not None


def holds_shots(array: Any) -> bool:
    """Whether an array or a column has a whole sample in each cell, as text or as a list."""
    if array.dtype.kind not in "OUST" or not array.size:
        return False
    cells = np.asarray(array).ravel()[:20]
    shots = sum(isinstance(cell, list | np.ndarray) or is_shot(_text(cell)) for cell in cells)
    return 2 * shots > len(cells)


def _text(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def tidied(column: pd.Series) -> pd.Series:
    """Text with single spaces, and NaN for an empty cell."""
    with suppress(TypeError):  # where every cell is a word, there is nothing to do
        if all(words := column.to_list()) and "".join(words).encode().isalnum():
            return column.astype(object)
    codes, distinct = pd.factorize(column.to_numpy(object))
    cells = np.array(
        [*(" ".join(_text(cell).split()) or np.nan for cell in distinct), np.nan], object
    )
    return pd.Series(cells[codes], column.index, dtype=object)


def as_numbers(column: pd.Series) -> pd.Series:
    """Numbers in any spelling, such as 1,5 or 1D-3 or (1+2j). Other text is only tidied."""
    codes, distinct = pd.factorize((text := tidied(column)).to_numpy())
    cells = [unicodedata.normalize("NFKC", cell) for cell in distinct]
    if not all(map(NUMBER.fullmatch, cells)):
        return text
    return pd.Series(np.array([*map(_number, cells), np.nan])[codes], column.index)


def as_counts(column: np.ndarray) -> np.ndarray:
    """Counts from text, where 2,951 and 2 951 are whole numbers, and so is 2.951 beside 37."""
    codes, distinct = pd.factorize(column)
    marks = ",.' " if any(str(cell).isdecimal() for cell in distinct) else "' "
    grouped = re.compile(rf"[1-9]\d?\d?([{marks}]\d\d\d)+")
    cells = [re.sub(r"\D", "", c) if grouped.fullmatch(str(c)) else c for c in distinct]
    return as_numbers(pd.Series([*cells, None], dtype=object)).to_numpy()[codes]


def is_mostly_numbers(column: np.ndarray) -> bool:
    """Whether a column of text is one of numbers with a few slips."""
    some = column[:: 1 + len(column) // 200]
    return 2 * sum(NUMBER.fullmatch(_text(cell)) is not None for cell in some) > len(some)


def _number(cell: str) -> complex:
    plain = cell.lower().replace("true", "1").replace("false", "0")
    plain = plain.translate(str.maketrans("−,d", "-.e"))
    return complex(re.sub("i(?!nf)", "j", plain)) if re.search("j|i(?!nf)", plain) else float(plain)


def encoded_axes(array: np.ndarray, sites: int | None) -> tuple[int, ...]:
    """The sample axes of shots that are text, integers or numpy.packbits' bytes; else none."""
    if holds_shots(array) or (
        sites and array.dtype.kind in "iu" and array.ndim == 1 and array.size
    ):
        return tuple(range(array.ndim))
    packed = sites and array.dtype == np.uint8 and array.shape[-1:] == (-(-sites // 8),)
    return tuple(range(array.ndim - 1)) if packed and array.size else ()


def decode(
    shots: np.ndarray, sites: int | None, bit_order: str, notes: list[str]
) -> tuple[np.ndarray, str | None]:
    """Shots with a last axis for the sites, with NaN for a lost atom; and their site type.

    Examples
    --------
    >>> decode(np.array(["grr", "ggr"]), None, "left", [])[0].tolist()
    [[0, 1, 1], [0, 0, 1]]
    >>> decode(np.array([3, 1]), 3, "qiskit", [])[0].tolist()
    [[1, 1, 0], [1, 0, 0]]
    """
    if bit_order not in BIT_ORDERS:
        raise ValueError(f"bit_order must be one of {', '.join(BIT_ORDERS)}, not {bit_order!r}.")
    site_type = None
    if isinstance(shots.flat[0], list | np.ndarray):
        rows = [np.ravel(np.asarray(cell).tolist()) for cell in shots.flat]
        _require_one_length(rows, lambda index, reason: ValueError(f"Sample {index} {reason}"))
        return np.reshape(rows, (*shots.shape, -1)), None
    if shots.dtype == np.uint8 and shots.ndim > 1:
        values = np.unpackbits(shots, axis=-1, count=sites)
    elif (plain := plain_bits(shots, sites)) is not None:
        values = plain
    else:
        texts = (shots if shots.dtype == object else shots.astype(str)).ravel().tolist()
        if set(map(type, texts)) != {str}:
            texts = ["" if pd.isna(cell) else _text(cell) for cell in texts]
        require_memory(12 * len(texts) * (sites or len(texts[0])), "The shots", "Pass fewer.")

        def refusal(index: int, reason: str) -> ValueError:
            return ValueError(f"Sample {index}, {texts[index][:40]!r}, {reason}")

        if _LIST.fullmatch(texts[0]):
            return _lists(texts, refusal).reshape(*shots.shape, -1), None
        values, site_type = _letters(_bits(texts, sites, refusal), refusal)
        values = values.reshape(*shots.shape, -1)
    end = (
        "rightmost character, or lowest"
        if bit_order == "qiskit"
        else "leftmost character, or highest"
    )
    notes.append(f"Site 0 is a shot's {end} bit; {option('bit_order')} changes that.")
    return values[..., ::-1] if bit_order == "qiskit" else values, site_type


def plain_bits(shots: np.ndarray, sites: int | None) -> np.ndarray | None:
    """Strings of 0s and 1s of one length, by far the commonest shots, decoded in one pass."""
    first = shots.flat[0]
    if not isinstance(first, str | bytes) or not first or sites not in (None, len(first)):
        return None
    if shots.dtype == object and len(set(map(len, map(str, shots.flat)))) > 1:
        return None  # and one long cell must not set the width of all
    try:
        lines = np.ascontiguousarray(shots, "S").reshape(-1, 1).view(np.uint8)
    except ValueError:  # they are not ASCII
        return None
    bits = lines[:, : len(first)] - np.uint8(ord("0"))
    if bits.max() > 1 or lines[:, len(first) :].any():
        return None
    return bits.view(np.int8).reshape(*shots.shape, -1)


def _bits(texts: list[str], sites: int | None, refusal: Callable[..., Exception]) -> list[str]:
    """The shots with one character for each site."""
    if not (joined := "".join(texts).encode()).isalnum() or b"0b" in joined:
        texts = [_KET.sub("", text.strip()).translate(_PLAIN) for text in texts]
        joined = "".join(texts).encode()
    lengths, binary = set(map(len, texts)), not joined.translate(None, b"01")
    if joined.isdigit():
        if lengths == {sites} or any(len(text) > 1 and text[0] == "0" for text in texts):
            return texts
    elif not all(text.startswith("0x") for text in texts):
        return texts
    if sites is None:
        if len(lengths) == 1 and binary:
            return texts
        raise ValueError(
            f"Shots such as {texts[0][:40]} are packed into integers, or have lost their first"
            f" zeros. Give the number of sites with {option('sites')}."
        )
    if binary and max(lengths) > len(str(2**sites)):
        return [text.zfill(sites) for text in texts]
    for index, text in enumerate(texts):
        if not re.fullmatch(r"0x[\da-fA-F]+|\d+", text) or int(text, 0) >> sites:
            raise refusal(index, f"is no number of {sites} bits.")
    return [f"{int(text, 0):0{sites}b}" for text in texts]


def _require_one_length(rows: list[Any], refusal: Callable[..., Exception]) -> None:
    lengths = np.fromiter(map(len, rows), int)
    usual = np.bincount(lengths).argmax()
    if (odd := lengths != usual).any():
        raise refusal(odd.argmax(), f"has {lengths[odd.argmax()]} sites, and others {usual}.")


def _letters(texts: list[str], refusal: Callable[..., Exception]) -> tuple[np.ndarray, str | None]:
    _require_one_length(texts, refusal)
    joined = "".join(texts).encode("ascii", "backslashreplace").lower()
    some = Counter(joined[:: 1 + len(joined) // 5003].decode())
    letters, site_type = max(_ALPHABETS, key=lambda each: sum(some[c] for c in each[0]))
    if "+" in letters and b"+" not in joined:
        letters, site_type = _ALPHABETS[0]
    others = joined.translate(None, "".join(letters).encode())
    if others.translate(None, _LOST.encode()):
        first = next(n for n, text in enumerate(texts) if set(text.lower()) - {*letters, *_LOST})
        raise refusal(first, "is not in digits, g and r, u and d, ↑ and ↓, or + and -.")
    table = bytes(letters.get(chr(point), 127) % 256 for point in range(256))
    values = np.frombuffer(bytearray(joined.translate(table)), np.int8)
    return np.where(values == 127, np.float32("nan"), values) if others else values, site_type


def _lists(texts: list[str], refusal: Callable[..., Exception]) -> np.ndarray:
    rows = [re.findall(r"[^\s,\[\](){}]+", text) for text in texts]
    _require_one_length(rows, refusal)
    values = as_numbers(pd.Series([cell for row in rows for cell in row], dtype=object)).to_numpy()
    if values.dtype == object:
        first = next(n for n, row in enumerate(rows) if not all(map(NUMBER.fullmatch, row)))
        raise refusal(first, "is not a list of numbers.")
    return values.reshape(len(rows), -1)
