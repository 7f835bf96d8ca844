"""A file, a folder or a glob, as parts that hold like samples."""

import glob
import os
import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from phaselens.physics.files import is_zarr
from phaselens.physics.reading import formats, names
from phaselens.physics.reading.arrays import parts_of
from phaselens.physics.reading.columns import split_tables
from phaselens.physics.reading.layout import Layout, Part
from phaselens.physics.reading.names import find, listed, place_fields

MAX_FILES = 200_000

_HIDDEN = re.compile(r"[._~]|readme|licen[cs]e|notes?\b", re.IGNORECASE)
_SUFFIX = re.compile(f"({'|'.join(map(re.escape, formats.SUFFIXES))})+$", re.IGNORECASE)
BASIS_WORD = re.compile(r"(?<![^\W_])(?:basis)?(x+|y+|z+)(?:basis)?(?![^\W_]|=)", re.IGNORECASE)


def basis_in_name(place: tuple[str, ...]) -> str | None:
    """The measurement basis in names such as shots_z or Xbasis."""
    found = {word.casefold(): word for word in BASIS_WORD.findall("/".join(place))}
    return found.popitem()[1] if len(found) == 1 else None


def data_files(path: Path, layout: Layout, notes: list[str]) -> tuple[Path, list[Path]]:
    """The folder that names are read from, and the files in it."""
    wild = [bool(re.search(r"[*?\[]", step)) for step in path.parts]
    if any(wild) and not path.exists():
        root, found = Path(*path.parts[: wild.index(True)]), glob.glob(str(path), recursive=True)  # noqa: PTH207
        if not found:
            raise FileNotFoundError(f"No file matches {path}.")
        files = [file for match in found for file in _within(Path(match), True, notes)]
    elif _is_folder(path):
        root, files = path, _within(path, layout.label == "folder", notes)
    else:
        return path.parent, [path]
    files = [f for f in files if not (layout.label_file and f.samefile(layout.label_file))]
    if not 1 <= len(files) <= MAX_FILES:
        raise ValueError(
            f"{path} holds {len(files):,} data files ({', '.join(formats.SUFFIXES[:-2])}); it must"
            f" hold 1 to {MAX_FILES:,}."
        )
    return root, sorted(set(files), key=lambda file: (names.natural_order(file), file))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def _within(path: Path, descend: bool, notes: list[str]) -> list[Path]:
    if not _is_folder(path):
        return [path]
    entries = sorted(entry for entry in path.iterdir() if not _HIDDEN.match(entry.name))
    folders = [
        entry
        for entry in entries
        if _is_folder(entry) and not path.resolve().is_relative_to(entry.resolve())
    ]
    files = [e for e in entries if _SUFFIX.search(e.name) and not _is_folder(e)]
    # Folders are one data set if their names differ only in numbers, or in the basis.
    kinds = {BASIS_WORD.sub("", names.template(folder.name)) for folder in folders}
    deeper = descend or (len(kinds) == 1 and (len(folders) > 1 or not files))
    if folders and not deeper and not files:
        raise names.ambiguity(
            f"{path} holds the folders {listed(f.name for f in folders)}, which may be separate"
            f" data sets. Pass one of them, or '{path / '*'}' to join them.",
            [("label", "folder", "each is a phase")],
        )
    if unread := sorted(set(entries) - {*files, *folders * deeper}):
        notes.append(f"In {path.name}, these were not read: {listed(e.name for e in unread)}.")
    return files + [file for folder in folders * deeper for file in _within(folder, descend, notes)]


def read_parts(root: Path, files: list[Path], layout: Layout, notes: list[str]) -> list[Part]:
    """The parts of all the files, but for companions."""
    parts, failures = [], dict[str, Exception]()
    for file in files:
        try:
            content = formats.load(file, [layout.label] if layout.label else [])
            found = parts_of(content, file, layout)
            notes += content.notes
        except (ValueError, ImportError) as error:
            found, failures[str(file)] = [Part(file, str(file), (), None)], error
        stem, folders = _SUFFIX.sub("", file.name), file.relative_to(root).parent.parts
        for part in found:
            part.place = (*folders, *[stem] * (len(files) > 1 or len(found) == 1), *part.place)
            part.folders, part.suffix = len(folders), file.name[len(stem) :]
        parts += found
    tables = defaultdict(list)
    for part in parts:
        if isinstance(part.inputs, pd.DataFrame):
            header = tuple(sorted(map(str, part.inputs.columns)))
            tables[header if len(header) > 1 else part.family, header].append(part)
    for alike in tables.values():
        try:
            split_tables(alike, layout)
        except ValueError as error:
            failures |= dict.fromkeys((part.origin for part in alike), error)
    skipped = _companions(parts, failures, layout)
    if skipped:
        notes.append(
            f"Skipped, as unlike the others in name and content: {listed(skipped.values())}."
        )
    return [part for part in parts if part.origin not in skipped]


def _companions(
    parts: list[Part], failures: dict[str, Exception], layout: Layout
) -> dict[str, str]:
    """Parts that are unlike the largest family in name and content. Others must not fail."""
    families = defaultdict(list)
    for part in parts:
        families[part.family].append(part)

    def rank(family: list[Part]) -> tuple[int, int]:
        return len(family), sum(part.inputs.size for part in family if part.origin not in failures)

    core = max(families.values(), key=rank)
    for part in (part for part in core if part.origin in failures):
        raise failures[part.origin]
    model, skipped = core[0], {}
    needed = [name for name in (*layout.taken, *names.LABELS[:-1]) if _has(model, name)]
    for part in (part for family in families.values() if family is not core for part in family):
        foreign = (
            part.suffix != model.suffix
            or part.folders < model.folders
            or not _keys(model) <= _keys(part)
        )
        if part.origin in failures and not foreign and part.file != model.file:
            raise failures[part.origin]
        if (
            part.origin in failures
            or part.inputs.ndim != model.inputs.ndim
            or (layout.label == "folder" and not part.folders)
            or (foreign and not (part.has_shape_of(model) and all(_has(part, n) for n in needed)))
        ):
            skipped[part.origin] = part.origin.removeprefix(f"{part.file.parent}{os.sep}")
    return skipped


def _keys(part: Part) -> set[str]:
    return {key for key in place_fields(part.place) if not key.startswith("unit of")}


def _has(part: Part, name: str) -> bool:
    return find(name, [*part.stored, *place_fields(part.place)]) is not None
