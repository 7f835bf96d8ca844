"""Excel workbooks and Parquet tables, which need the extra "tables"."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from phaselens.physics.reading.formats import text
from phaselens.physics.reading.formats.content import Content, require_room


def is_excel(path: Path) -> bool:
    """A workbook is a zip archive."""
    return zipfile.is_zipfile(path) and zipfile.Path(path, "xl/workbook.xml").exists()


def load_excel(path: Path) -> Content:
    """A table for each sheet. Titles, headers and totals are found as in a text file."""
    with zipfile.ZipFile(path) as archive:
        require_room(5 * sum(member.file_size for member in archive.infolist()), path)
    with _extra(path), path.open("rb") as file:
        sheets = pd.read_excel(
            file, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    content = Content()
    for name, sheet in sheets.items():
        if not sheet.empty:
            cells = sheet.to_csv(index=False, header=False, sep="\t").encode()
            content.arrays[name] = text.parse(cells, f"{path} ({name})", (), content.notes)
    return content


def load_parquet(path: Path) -> Content:
    """The table, with a named index as a column."""
    with _extra(path):
        from pyarrow import ArrowInvalid, parquet

    try:
        sizes = parquet.read_metadata(path)
        require_room(8 * sizes.num_rows * sizes.num_columns, path)
        table = parquet.read_table(path, partitioning=None).to_pandas(ignore_metadata=True)
    except ArrowInvalid as error:
        raise OSError(error) from error
    table = table.drop(columns="__index_level_0__", errors="ignore")
    return Content({"": table.set_axis(range(1, len(table) + 1))})


@contextmanager
def _extra(path: Path) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(f"Reading {path} needs: pip install 'phaselens[tables]'") from error
