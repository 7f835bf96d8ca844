"""Text tables, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from phaselens.physics.checks import format_bytes, require_memory
from phaselens.physics.reading.names import GROUPS, LABELS

MAX_TABLE_BYTES = 2 * 10**9
_SEPARATORS = (",", ";", "\t", "|", " ")
_REAL = r"(\d+[.,]?\d*|[.,]\d+)([ed][-+]?\d+)?"
_COMPLEX = rf"[-+−]?{_REAL}([-+]{_REAL})?[ij]"
_NUMBER = re.compile(
    rf"[-+−]?({_REAL}|nan|inf)|{_COMPLEX}|\({_COMPLEX}\)|true|false", re.IGNORECASE
)
# A spreadsheet's error value, such as #DIV/0! or #N/A, starts no comment.
_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))")
_SUMMARY = re.compile(r"\W*(totals?|sum|mean|average)\b", re.IGNORECASE)
_OPEN_CELL = re.compile(rf"""(^|[{"".join(_SEPARATORS)}])"[^"]*$""")
_MISSING = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A"]


def read_table(path: Path) -> pd.DataFrame:
    """Read a table. Its index is each row's line number, and without a header its columns count
    from 0.
    """
    size = path.stat().st_size
    if size > MAX_TABLE_BYTES:
        raise ValueError(
            f"{path} has {format_bytes(size)}, past the limit of {format_bytes(MAX_TABLE_BYTES)} "
            "for a text table. Save it as .npy or HDF5."
        )
    require_memory(10 * size, f"Reading {path}", "Save it as .npy or HDF5.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text, netCDF, HDF5, .npy or .npz. From a spreadsheet, save it as "
            '"CSV UTF-8".'
        ) from error
    lines = {n: line for n, line in _records(text).items() if line.strip(' \t,;|"\x1a')}
    del text
    comments = {n: lines.pop(n).lstrip("#% ") for n in list(lines) if _COMMENT.match(lines[n])}
    _drop_summaries(lines)
    if not lines:
        raise ValueError(f"{path} holds no data.")

    probe = list(lines.values())[len(lines) // 2 :][:20]
    separator = max(_SEPARATORS, key=lambda each: _fitness(probe[:3], each))
    typical = [_cells(line, separator) for line in probe]
    width = Counter(map(len, map(_trimmed, typical))).most_common(1)[0][0]
    header = _take_header(lines, comments, separator, typical, width)
    if not lines:
        raise ValueError(f"{path} holds a header and no data.")
    widths = {n: _widths(line, separator) for n, line in lines.items()}
    width = len(header) if header else width
    for number, (filled, present) in widths.items():
        if not filled <= width <= present:
            raise ValueError(
                f"Line {number} of {path} has {filled} values, and "
                f"{'the header' if header else 'other lines'} {width}: {lines[number][:40]!r}"
            )

    commas = any("," in cell and _NUMBER.fullmatch(cell) for row in typical for cell in row)
    table = pd.read_csv(
        io.BytesIO("\n".join(lines.values()).encode()),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        usecols=range(width),
        index_col=False,
        decimal="," if commas else ".",
        skipinitialspace=True,
        keep_default_na=False,
        na_values=_MISSING,
        low_memory=False,
    )
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = _as_numbers(table[column])
    table = table.set_axis(list(lines)).set_axis(header or range(width), axis=1)
    # An empty column is a margin, unless it has a name.
    margin = table.isna().all().to_numpy() & [
        not isinstance(name, str) or not name for name in table
    ]
    return table.loc[:, ~margin] if margin.any() else table


def _records(text: str) -> dict[int, str]:
    """The lines by number. A line break inside a quoted cell becomes a space."""
    lines = dict(enumerate(text.split("\n"), 1))
    unpaired = [n for n, line in lines.items() if line.count('"') % 2 and not _COMMENT.match(line)]
    for first, last in zip(unpaired[::2], unpaired[1::2], strict=False):
        if _OPEN_CELL.search(lines[first].replace('""', "")):
            lines[first] += "".join(f" {lines.pop(n)}" for n in range(first + 1, last + 1))
    return lines


def _drop_summaries(lines: dict[int, str]) -> None:
    """Remove last rows of totals. A word that starts several rows is a label, as in mean-field."""
    if not lines or not _SUMMARY.match(next(reversed(lines.values()))):
        return
    words = {n: m[1].casefold() for n, line in lines.items() if (m := _SUMMARY.match(line))}
    counts = Counter(words.values())
    while len(lines) > 1 and counts[words.get(next(reversed(lines)), "")] == 1:
        lines.popitem()


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        cells = line.split(None if separator == " " else separator)
    else:
        line = line.strip().replace("\t", " ") if separator == " " else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return cells


def _widths(line: str, separator: str) -> tuple[int, int]:
    """The number of cells without, and with, the empty ones at the end."""
    if '"' in line:
        cells = _cells(line, separator)
        return len(_trimmed(cells)), len(cells)
    if separator == " ":
        return (len(line.split()),) * 2
    return line.rstrip(f"{separator} ").count(separator) + 1, line.count(separator) + 1


def _numbers(cells: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def _fitness(lines: list[str], separator: str) -> tuple[int, int]:
    """Spaces also occur inside names, so they separate only where that uncovers more numbers."""
    cells = [cell for line in lines for cell in _cells(line[:20_000], separator)]
    return _numbers(cells), len(cells) * (separator != " ")


def _take_header(
    lines: dict[int, str],
    comments: dict[int, str],
    separator: str,
    typical: list[list[str]],
    width: int,
) -> list[str]:
    """Remove the titles and the header from ``lines``. Returns the header, or []."""
    numbers = min(map(_numbers, typical[-3:]))
    header: list[str] = []
    text = None
    for number, line in list(lines.items())[:100]:
        cells = _trimmed(_cells(line, separator))
        if len(cells) >= max(width - 1, min(width, 2)) and _is_header(cells, numbers):
            if header and len(cells) >= width and _numbers(cells) < numbers / 2 and width > 3:
                raise ValueError(f"Line {number} is a second header: {line[:40]!r}. Keep only one.")
            header, text = cells, line
        elif len(cells) >= width or _numbers(cells) > 3 or (header and _numbers(cells)):
            break
        del lines[number]
    if header:
        for number in [number for number, line in lines.items() if line == text]:
            del lines[number]  # files that were joined end to end
        # R leaves the column of row names without a name.
        return [""] * (width - len(header)) + header
    # numpy.savetxt writes its header as a comment.
    above = [_cells(line, separator) for n, line in comments.items() if n < min(lines, default=0)]
    return next((c for c in above[::-1] if len(c) == width > 3 and _is_header(c, numbers)), [])


def _is_header(cells: list[str], numbers_in_a_row: int) -> bool:
    if any(cell.casefold() in (*LABELS[:-1], *GROUPS) for cell in cells):
        return True
    # pandas names unnamed columns 0, 1, 2, ...
    digits = [int(cell) for cell in cells if cell.isdecimal()]
    counts = len(digits) > max(3, len(cells) / 2) and digits[0] <= 1 and set(np.diff(digits)) == {1}
    return counts or _numbers(cells) < numbers_in_a_row / 2


def _as_numbers(column: pd.Series) -> pd.Series:
    """Numbers in a spelling that pandas leaves as text; other text is only stripped."""
    text = column.astype(object).map(lambda cell: str(cell).strip() or np.nan, na_action="ignore")
    if not all(map(_NUMBER.fullmatch, text.dropna())):
        return text
    plain = text.fillna("nan").str.lower()
    for old, new in (("−", "-"), (",", "."), ("d", "e"), ("true", "1"), ("false", "0")):
        plain = plain.str.replace(old, new)
    with suppress(ValueError):
        return plain.astype(float)
    return plain.map(lambda cell: complex(re.sub(r"i(?!nf)", "j", cell)))


def require_numbers(table: pd.DataFrame, path: Path) -> np.ndarray:
    """The table's values, or a message that names the first cell that is not a finite number."""
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        for line, cell in column.items():
            if not _NUMBER.fullmatch(str(cell)):
                raise ValueError(
                    f"Line {line} of {path} has {cell!r} in column {name}, not a number."
                )
    values = table.to_numpy(np.result_type(*set(table.dtypes)))
    if values.dtype.kind in "fc" and not (finite := np.isfinite(values)).all():
        row, position = np.unravel_index(finite.argmin(), finite.shape)
        raise ValueError(
            f"Line {table.index[row]} of {path} has an empty cell, a NaN or an infinity in column "
            f"{table.columns[position]}."
        )
    return values
