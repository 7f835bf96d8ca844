"""Text tables, as people and spreadsheets save them.

The first lines show the separator and the header. pandas then reads the rest in one call.
"""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phaselens.physics.checks import format_bytes, require_memory
from phaselens.physics.reading.formats.content import Content
from phaselens.physics.reading.names import GROUPS, LABELS, SHOTS, WEIGHTS
from phaselens.physics.reading.strings import NUMBER, as_numbers, is_shot, plain_bits, tidied

MAX_BYTES = 2 * 10**9
_SEPARATORS = (",", ";", "\t", "|", " ")
# A spreadsheet's error value, such as #DIV/0! or #N/A, starts no comment.
_COMMENT = re.compile(rb"\n[ \t]*(?:%|#(?!N/A|[A-Z/0]+[!?]))([^\n]*)")
_SUMMARY = re.compile(
    rb'\n[ \t,;|"]*(?:grand )?(?:totals?|sum|mean|average)(?: \(.*?\))?:?"?(?=[ \t,;|]|$)', re.I
)
# A whole sample as Python, Julia or Mathematica prints it. What is in quotes is passed over.
_LIST = re.compile(
    rb'"[^"\n]*"|(?<!\w)(?:U?Int\d+|Float\d+|Bool)?'
    rb"(\[[-+\d\s,.eEj]*\]|\{[-+\d\s,.]*\}|\((?:[-+\d\s.]+,){2,}[-+\d\s.]*\))"
)
_MISSING = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A"]
_NAMES = {*LABELS[:-1], *GROUPS, *SHOTS, *WEIGHTS}


def load(path: Path, verbatim: Collection[str] = ()) -> Content:
    """The file's one table."""
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise ValueError(
            f"{path} has {format_bytes(size)}, past the limit of {format_bytes(MAX_BYTES)} "
            "for a text table. Save it as .npy or HDF5."
        )
    require_memory(10 * size, f"Reading {path}", "Save it as .npy or HDF5.")
    notes: list[str] = []
    try:
        return Content({"": parse(path.read_bytes(), path, verbatim, notes)}, notes=notes)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is neither UTF-8 text nor a binary format that docs/datasets.md lists. From a"
            ' spreadsheet, save it as .xlsx or "CSV UTF-8".'
        ) from error
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}") from error


def parse(text: bytes, where: object, verbatim: Collection[str], notes: list[str]) -> pd.DataFrame:
    """A table whose index is each row's line. Without a header its columns count from 0."""
    text = text.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    comments = _COMMENT.findall(b"\n" + text[: 2**22])
    if comments:  # they become empty lines, so that the lines keep their numbers
        text = _COMMENT.sub(b"\n", b"\n" + text)[1:]
    text = _without_summaries(text, where, notes)
    if any(match[1] for match in _LIST.finditer(text[: 2**14])) or text.startswith(b"["):
        text = _LIST.sub(lambda m: b'"%s"' % b" ".join(m[1].split()) if m[1] else m[0], text)

    head = _head(text)
    if not any(line.strip(' \t\n,;|"') for line in head):
        raise ValueError(f"{where} holds no data.")
    separator = _separator([line for line in head if line.strip(' \t\n,;|"')])
    rows = {line: cells for line, cells in _records(head, separator) if any(cells)}
    typical = list(rows.values())[len(rows) // 2 :][:20]
    width = Counter(map(_filled, typical)).most_common(1)[0][0]
    header, end = _header(rows, typical, width)
    if not header:  # numpy.savetxt writes it as a comment
        above = [comment.decode().lstrip("#% ") for comment in comments[: min(rows) - 1][::-1]]
        header = _commented_header([cells for _, cells in _records(above, separator)], typical)
    rows = {line: cells for line, cells in rows.items() if line > end}
    if not rows:
        raise ValueError(f"{where} holds a header and no data.")
    start = len("".join(head[:end]).encode())
    if header and end and text.find(again := f"\n{head[end - 1]}".encode(), start) > 0:
        text = text[:start] + text[start:].replace(again, b"\n\n")  # files joined end to end

    width = len(header) or width
    kept = {name.casefold() for name in (*LABELS[:-1], *SHOTS, *WEIGHTS, *verbatim)}
    as_text = [
        n
        for n, cells in enumerate(zip(*(r for r in rows.values() if len(r) >= width), strict=False))
        if n < width and ((header and header[n].casefold() in kept) or _are_digit_strings(cells))
    ]
    table = _body(text, start, end, separator, width, list(rows.values()), as_text, where)
    table.columns = pd.Index(header or range(width))
    # An empty column is a margin, unless it has a name.
    unnamed = [
        n for n, cell in enumerate(typical[0][:width]) if not cell and not any(header[n : n + 1])
    ]
    margin = [n for n in unnamed if table.iloc[:, n].isna().all()]
    return table.iloc[:, np.delete(np.arange(width), margin)] if margin else table


def _body(
    text: bytes,
    start: int,
    lines_above: int,
    separator: str,
    width: int,
    first_rows: list[list[str]],
    as_text: list[int],
    where: object,
) -> pd.DataFrame:
    def require_even_rows(offset: int = start) -> None:
        lines, quoted = text[offset:].decode().split("\n"), text.find(b'"', offset) >= 0
        if not quoted:  # and so only the lines with another number of separators need a look
            cut = None if separator == " " else separator
            lines = [s * ((s.count(cut) + 1 if cut else len(s.split())) != width) for s in lines]
        for line, cells in _records(lines, separator):
            if any(cells) and not _filled(cells) <= width <= len(cells):
                line += text.count(b"\n", 0, offset)
                raise ValueError(
                    f"Line {line} of {where} has {_filled(cells)} values, and the table has {width}"
                    f" columns: {separator.join(cells)[:40]!r}"
                )

    last = max(start, text.rfind(b"\n", 0, _end(text)) + 1)
    if text.find(b'"', last) < 0 and text.count(b'"', max(start, last - 2**16)) % 2 == 0:
        require_even_rows(last)  # a file that was cut short is refused unread
    commas = any("," in c and NUMBER.fullmatch(c) for row in first_rows[:3] for c in row[:1000])
    columns = range(max(width, *map(len, first_rows)))
    missing = {n: [""] if n in as_text else _MISSING for n in columns}

    def read(text_type: dict[int, Any]) -> pd.DataFrame:
        file = io.BytesIO(text)
        file.seek(start)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                file,
                sep=r"\s+" if separator == " " else separator,
                header=None,
                names=list(missing),
                index_col=False,
                decimal="," if commas and separator != "," else ".",
                dtype=dict.fromkeys(as_text, object) | text_type,
                skipinitialspace=b" " in text,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=missing if as_text else _MISSING,
            )

    # Long bitstrings stay bytes, at a quarter of the time. The spare byte shows a longer one.
    bits = {
        n: size for n in as_text if (size := _bits_in_each([row[n : n + 1] for row in first_rows]))
    }
    try:
        table = read({n: f"S{size + 1}" for n, size in bits.items()})
        if any(plain_bits(table[n].to_numpy(), size) is None for n, size in bits.items()):
            table, bits = read({}), {}
    except pd.errors.ParserError as error:
        require_even_rows()
        raise ValueError(f"{where} is not a table: {error}") from error
    table.index += lines_above + 1
    kinds = [dtype.kind for dtype in table.dtypes]
    if len(kinds) > width or table[width - 1].hasnans:
        require_even_rows()
    for n in (n for n, kind in enumerate(kinds) if kind not in "biuf" and n not in bits):
        table[n] = tidied(table[n]) if n in as_text else as_numbers(table[n])
    if "i" not in kinds:  # which no column is if there is an empty line
        table = table.dropna(how="all") if table[0].isna().any() else table
    return table.iloc[:, :width] if len(kinds) > width else table


def _bits_in_each(cells: list[list[str]]) -> int:
    """The length of these cells, if they are long bitstrings of one length; else 0."""
    texts = ["".join(cell) for cell in cells]
    return len(texts[0]) * (len(texts[0]) > 15 and plain_bits(np.array(texts), None) is not None)


def _head(text: bytes) -> list[str]:
    """The first lines: up to 100 that are not empty, and fewer if they are long."""
    lines, filled, size = [], 0, 0
    for line in io.BytesIO(text):
        lines.append(line.decode())
        filled, size = filled + bool(line.strip()), size + len(line)
        if filled >= 100 or (filled >= 12 and size > 20_000) or (filled >= 5 and size > 200_000):
            break
    return lines


def _end(text: bytes) -> int:
    """Where the last cell ends."""
    tail = text[-(2**16) :]
    return len(text) - len(tail) + len(tail.rstrip(b" \t\n,;|"))


def _without_summaries(text: bytes, where: object, notes: list[str]) -> bytes:
    """Cut off last rows of totals. A word that starts several rows is a label."""
    while True:
        last = max(0, text.rfind(b"\n", 0, _end(text)))
        match = _SUMMARY.match(text, last)
        if not last or not match or match[0] in b"\n" + text[:last]:
            return text
        notes.append(f"The last row of {where}, {match[0].decode().strip()}, was left out.")
        text = text[:last]


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line, and its cells."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    csv.field_size_limit(2**30)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, list(map(str.strip, cells))


def _filled(cells: list[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def _values(cells: list[str]) -> int:
    """How many of the first cells are data, and no names."""
    return sum(bool(NUMBER.fullmatch(cell) or is_shot(cell)) for cell in cells[:200])


def _separator(lines: list[str]) -> str:
    lines = [re.sub(r'"[\[({][^"]*"', "1", line) for line in lines]  # a list is one value
    middle = [line[:20_000] for line in lines[len(lines) // 2 :][:3]]

    def fitness(separator: str) -> tuple[bool, bool, int, int]:
        rows = [cells for _, cells in _records(middle, separator)]
        cells = [cell for row in rows for cell in row[:200]]
        others = [cell for cell in cells if not NUMBER.fullmatch(cell)]
        above = [row for _, row in _records(lines[: min(5, len(lines) // 2)], separator)]
        return (
            not any(re.match(r"[-+\d.]+[,;|\t]", cell) for cell in others),
            any(_filled(row) == _filled(rows[0]) > 1 and not _values(row) for row in above),
            len(cells) - len(others),
            len(cells) * (separator != " "),  # spaces also occur inside names
        )

    return max((each for each in _SEPARATORS if each in "".join(middle)), key=fitness, default=",")


def _header(
    rows: dict[int, list[str]], typical: list[list[str]], width: int
) -> tuple[list[str], int]:
    """The columns' names or [], and the last line of titles and header."""
    values = min(map(_values, typical[-3:]))
    header: list[str] = []
    end = 0
    for line, row in rows.items():
        cells = [" ".join(cell.split()) for cell in row[: _filled(row)]]
        if len(cells) >= max(width - 1, min(width, 2)) and _is_header(cells, values):
            full = len(cells) >= width > 3 and _values(cells) < values / 2
            if header and (full or (_has_usual_name(header) and not _has_usual_name(cells))):
                raise ValueError(f"Line {line} is a second header: {cells[:4]}. Keep only one.")
            header = cells
        elif len(cells) >= width or _values(cells) > 3 or (header and _values(cells)):
            break
        end = line
    # R leaves the column of row names without a name.
    return [""] * (width - len(header)) + header if header else [], end


def _commented_header(comments: list[list[str]], typical: list[list[str]]) -> list[str]:
    for cells in comments:
        telling = len(cells) > 3 or _has_usual_name(cells)
        if len(cells) == _filled(typical[0]) and telling and _is_header(cells, _values(typical[0])):
            return cells
    return []


def _has_usual_name(cells: list[str]) -> bool:
    return any(cell.casefold() in _NAMES for cell in cells)


def _is_header(cells: list[str], values_in_a_row: int) -> bool:
    if _has_usual_name(cells):
        return True
    # pandas names unnamed columns 0, 1, 2, ...
    digits = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    counts = len(digits) > max(3, len(cells) / 2) and digits[0] <= 1
    steps = all(b == a + 1 for a, b in pairwise(digits))
    return (counts and steps) or _values(cells) < values_in_a_row / 2


def _are_digit_strings(cells: tuple[str, ...]) -> bool:
    """Whether a column would lose something as numbers: the zeros of 0011, or a long one's end."""
    longest = max(map(len, cells))
    digits = "".join(cells)
    return (
        longest > 1
        and digits.isdecimal()
        and (
            longest > 15
            or (longest > 2 and not digits.strip("01"))
            or any(len(cell) > 1 and cell[0] == "0" for cell in cells)
        )
    )
