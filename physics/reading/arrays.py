"""Find the samples among a file's named arrays. Groups that each hold some become parts."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.files import gap_error
from phaselens.physics.reading import names
from phaselens.physics.reading.formats.content import Content
from phaselens.physics.reading.labels import without_one_hot
from phaselens.physics.reading.layout import Layout, Part
from phaselens.physics.reading.names import ambiguity, find, listed, template
from phaselens.physics.reading.strings import holds_shots

_STEPS = ("draw", "step", "sweep", "iteration", "replica")
_KEYED = re.compile(r"=|\d[.p]\d|^T_?\d")  # the name of an array that holds one setting
_BEFORE_AND_AFTER = {
    "before": "after",
    "pre_sequence": "post_sequence",
    "preSequence": "postSequence",
}


def parts_of(content: Content, file: Path, layout: Layout) -> list[Part]:
    """A part for each array of samples, whose ``place`` is its path within the file."""
    arrays = _paired(content.arrays)
    chosen = sorted(_samples(arrays, file, layout), key=names.natural_order)
    one_name = len(set(map(_leaf, chosen))) == 1
    parts = []
    for index, (path, beside) in enumerate(
        zip(chosen, _beside(arrays, chosen, layout), strict=True)
    ):
        place = tuple(filter(None, path.split("/")[: -1 if one_name else None]))
        part = Part(file, f"{file} ({path})" if len(chosen) > 1 else str(file), place, arrays[path])
        used = [path]
        for name, each in beside.items():
            values, length = arrays[each], part.inputs.shape[:1]
            if values.shape == (len(chosen),) != length and (
                not one_name or _parent(each) != _parent(path)
            ):
                values = np.asarray(values)[index]  # one value for each part
            part.stored[name] = values
            used += [each] * (values.shape[:1] == length or _has_role(name, layout))
        for each in (each for each in used if each in content.gaps and not layout.accept_gaps):
            raise gap_error(file, each, content.gaps[each])
        if isinstance(part.inputs, xr.DataArray):
            _by_dimension(part, layout)
        for name, values in part.stored.items():
            is_label = name.casefold() in names.LABELS or name == layout.label
            part.stored[name] = (
                without_one_hot(np.asarray(values)) if is_label else np.asarray(values)
            )
        if (key := find("basis", part.stored)) and _lists_basis_states(part.stored[key], part):
            part.basis = part.stored.pop(key).ravel()
        parts.append(part)
    return parts


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _leaf(path: str) -> str:
    return path.rpartition("/")[2]


def _lineage(path: str) -> list[str]:
    steps = path.split("/")
    return ["/".join(steps[:count]) for count in range(len(steps) + 1)]


def _has_role(name: str, layout: Layout) -> bool:
    return name.casefold() in names.USUAL or find(name, layout.taken) is not None


def _lists_basis_states(basis: np.ndarray, part: Part) -> bool:
    """An array named basis may also hold each shot's measurement basis, but that repeats."""
    fits = basis.dtype.kind in "iuf" and basis.size in part.inputs.shape
    return fits and len(np.unique(basis)) == basis.size > 1


def _paired(arrays: dict[str, Any]) -> dict[str, Any]:
    """Join real and imaginary parts, and mark the atoms that were missing before a sequence."""
    arrays = dict(arrays)
    for name in list(arrays):
        for first, second in ({"real": "imag", "re": "im"} | _BEFORE_AND_AFTER).items():
            twin = name.removesuffix(first) + second
            if not (
                name.endswith(first) and twin in arrays and arrays[twin].shape == arrays[name].shape
            ):
                continue
            if first not in _BEFORE_AND_AFTER:
                arrays[name] = arrays[name] + 1j * arrays.pop(twin)
            elif np.isin(arrays[name], (0, 1)).all() and arrays[name].mean() > 0.8:
                arrays[twin] = np.where(arrays.pop(name), arrays[twin], np.nan)
    return arrays


def _samples(arrays: dict[str, Any], file: Path, layout: Layout) -> list[str]:
    """The largest array, and those with the same name in other groups or with other numbers."""
    tables = [path for path, array in arrays.items() if isinstance(array, pd.DataFrame)]
    sizes = {}
    for path, array in arrays.items():
        if path in tables or not array.ndim or not array.size or find(_leaf(path), layout.taken):
            continue
        if holds_shots(array) and _leaf(path).casefold() not in names.NO_SHOTS:
            sizes[path] = array.size * len(np.asarray(array).flat[0])
        elif array.dtype.kind in "biufc":
            is_column = array.size == max(array.shape) and _leaf(path)
            sizes |= {} if is_column and _has_role(_leaf(path), layout) else {path: array.size}
    if tables and max(arrays[path].size for path in tables) > max(sizes.values(), default=0):
        return tables
    holds = listed(f"{path} {array.shape}" for path, array in arrays.items() if array.ndim)
    if layout.features is not None:
        pattern = layout.features.casefold().strip("/")
        named = [path for path in sizes if layout.features in (path, _leaf(path))] or [
            path
            for path in sizes
            if any(fnmatchcase(n.casefold(), pattern) for n in (path, _leaf(path)))
        ]
        if not named:
            raise ValueError(f"{file} has no array of samples {layout.features!r}. It has {holds}.")
        return named
    if not sizes:
        raise ValueError(f"{file} has no array of numbers or of shots. It has {holds}.")
    largest = max(sizes, key=sizes.__getitem__)
    leaf, rest = _leaf(largest), arrays[largest].shape[1:]
    family = [path for path in sizes if template(_leaf(path)) == template(leaf)]
    if not (_KEYED.search(leaf) or (len(family) > 3 and not leaf.startswith("arr_"))):
        family = [path for path in family if _leaf(path) == leaf]
    rivals = [
        path
        for path in sorted(sizes.keys() - set(family))
        if sizes[path] == sizes[largest]
        or (arrays[path].shape[1:] == rest and (rest or holds_shots(arrays[path])))
    ]
    if rivals and layout.label != "name":
        choices = [
            ("features", n, "that array") for n in dict.fromkeys(map(_leaf, (largest, *rivals)))
        ]
        raise ambiguity(
            f"Several arrays in {file} could be the samples: it has {holds}.",
            [*choices[:6], ("label", "name", "all of them, each a phase")],
        )
    return family + rivals


def _beside(arrays: dict[str, Any], chosen: list[str], layout: Layout) -> list[dict[str, str]]:
    """For each chosen array, the paths of the others that go with it, by their short names.

    Those are in its own group, in the groups above it, and in groups that belong to no part.
    """
    members, aside = defaultdict(list), defaultdict(list)
    above, skipped = {group for path in chosen for group in _lineage(path)}, set(chosen)
    for path, array in arrays.items():
        if path in skipped or isinstance(array, pd.DataFrame):
            continue
        owner = next(group for group in _lineage(_parent(path))[::-1] if group in above)
        if owner == _parent(path):
            members[owner].append(path)
        elif array.ndim or not owner or _has_role(_leaf(path), layout):  # else it is a statistic
            aside[owner].append(path)
    return [
        {
            each if each in layout.taken else _leaf(each): each
            for group in dict.fromkeys(_lineage(path))
            for each in (*aside[group], *members[group])
        }
        for path in chosen
    ]


def _by_dimension(part: Part, layout: Layout) -> None:
    """Samples run along the dimensions of labels and parameters, and those named for them."""
    inputs = part.inputs
    variables: dict[str, Any] = {
        n: a for n, a in part.stored.items() if isinstance(a, xr.DataArray)
    }
    telling = set()
    for name, array in variables.items():
        usual = name.casefold() in (*names.LABELS, *names.GROUPS, *names.PARAMETERS)
        # A coordinate y, j or t may be the lattice's or the time's.
        of_sites = (
            array.dims == (name,)
            and len(name) == 1
            and not (name in "gh" and array.dtype.kind == "f")
        )
        if find(name, layout.taken) or (usual and not of_sites):
            telling |= set(array.dims)
    steps = [
        d
        for d in inputs.dims
        if d.casefold() in _STEPS or (names.SAMPLE_WORDS.search(d) and "_dim" not in d)
    ]
    along = [
        d for d in inputs.dims if d not in steps and (d in telling or names.is_outer_axis(d))
    ] + steps
    sizes = {dim: inputs.sizes[dim] for dim in along}
    for name, array in variables.items():
        if along and set(array.dims) <= set(along):
            part.stored[name] = array.variable.set_dims(sizes).transpose(*along).to_numpy()
        elif name in inputs.dims and name != "basis":
            del part.stored[name]
    if inputs.dims[-1] == "feature" and "feature" in inputs.coords:
        part.columns = list(map(str, inputs["feature"].to_numpy()))
    part.inputs = inputs.transpose(*along, ...).to_numpy()
    part.axes = tuple(range(len(along))) if steps or len(along) > 1 else None
