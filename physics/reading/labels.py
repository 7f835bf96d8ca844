"""Values that come one per sample, tidied: labels, groups, counts and parameters."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from phaselens.physics.dataset import Columns, phase_names
from phaselens.physics.reading.strings import NUMBER, as_numbers

_MISSING = ("na", "n/a", "#n/a", "<na>", "none", "null")


def role_variables(given: Columns, notes: list[str]) -> Columns:
    """The dataset's variables for those of the labels, groups, weights and bases that are given."""
    readers: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
        "labels": ("phase", lambda labels: tidy_labels(labels, notes)),
        "groups": ("group", group_column),
        "weights": ("weight", _count_column),
        "measurement_basis": ("measurement_basis", _basis_column),
    }
    return {name: read(given[role]) for role, (name, read) in readers.items() if role in given}


def without_one_hot(labels: np.ndarray) -> np.ndarray:
    """Labels with one 1 in each row become that 1's position."""
    if labels.ndim == 2 and min(labels.shape) > 1 and labels.dtype.kind in "biuf":
        tall = labels if len(labels) > labels.shape[1] else labels.T
        if np.isin(tall, (0, 1)).all() and np.all(tall.sum(axis=1) == 1):
            return tall.argmax(axis=1)
    return labels


def per_sample(values: Any) -> np.ndarray:
    """An array from a list, a column, a row or one-hot labels."""
    array = without_one_hot(np.asarray(values))
    return array.ravel() if array.size == max(array.shape, default=1) else array


def tidy_labels(labels: np.ndarray, notes: list[str]) -> np.ndarray:
    """Names, with "" for a missing one. Those that differ only in letter case are one name.

    NA and its like are names where that leaves only one other, as in NA against AF.
    """
    codes, distinct = pd.factorize(phase_names(labels))
    distinct = [unicodedata.normalize("NFC", name) for name in distinct]  # macOS splits é in two
    names = [re.sub(r"^(-?\d+)[.,]0*$|(?i:^nan$)", r"\1", name) for name in distinct]
    numbers = {
        n: as_numbers(pd.Series([n]))[0]
        for n in names[:100]
        if NUMBER.fullmatch(n) and not n.isalpha()
    }
    if len(set(numbers.values())) == len(numbers):  # else only the spelling tells 1.1 from 1.10
        names = [
            phase_names([numbers[n]])[0] if n in numbers and not n.isdecimal() else n for n in names
        ]
    counts = Counter(dict(zip(names, np.bincount(codes), strict=False)))
    usual = {name.casefold(): name for name, _ in counts.most_common()[::-1]}
    blank = usual.keys() & set(_MISSING) - {"none"}
    if blank and len(usual.keys() - {"", *_MISSING}) > 1:
        notes.append(f"The label {usual[min(blank)]} was taken to mean that there is none.")
        usual |= dict.fromkeys(blank, "")
    return np.array([usual[n.casefold()] if len(n) > 1 else n for n in names], dtype=object)[codes]


def _basis_column(bases: np.ndarray) -> np.ndarray:
    """Each shot's measurement basis by name, where X and x are one."""
    codes, distinct = pd.factorize(phase_names(bases))
    if "" in distinct:
        raise ValueError(f"Sample {np.argmax(distinct[codes] == '')} has no measurement basis.")
    if len(distinct) > 27:
        raise ValueError(
            f"There are {len(distinct):,} measurement bases, and each needs a finding of its own."
            " Keep a few; randomised measurements cannot be read."
        )
    spelling = {name.casefold(): name for name in distinct[::-1]}
    return np.array([spelling[name.casefold()] for name in distinct], dtype=object)[codes]


def group_column(groups: np.ndarray) -> np.ndarray:
    """Groups as whole numbers or as names."""
    if (missing := phase_names(groups) == "").any():
        raise ValueError(f"Sample {missing.argmax()} has no group.")
    if groups.dtype.kind == "f" and np.all((groups == groups.round()) & (abs(groups) < 2**53)):
        return groups.astype(np.int64)
    return groups if groups.dtype.kind in "iu" else phase_names(groups)


def can_be_split(groups: Any, phases: Any) -> bool:
    """Whether each phase has a group to train on and another to test on."""
    per_phase = pd.Series(np.asarray(groups)).groupby(np.asarray(phases)).nunique()
    return bool((per_phase.drop("", errors="ignore") > 1).all())


def number_column(name: str, values: np.ndarray) -> np.ndarray:
    """Real numbers, or a message that names the first value that is none."""
    numbers = pd.to_numeric(values, errors="coerce")
    if (wrong := pd.isna(numbers) & pd.notna(values)).any() or numbers.dtype.kind == "c":
        raise ValueError(
            f"{name} must hold real numbers, but sample {wrong.argmax()} has"
            f" {values[wrong.argmax()]!r}."
        )
    # By way of the shortest decimal, so that 2.6 in single precision is 2.6 again.
    return (numbers.astype(str) if numbers.dtype == np.float32 else numbers).astype(float)


def _count_column(weights: np.ndarray) -> np.ndarray:
    """How often each outcome was measured."""
    counts = number_column("The counts", weights)
    wrong = ~((counts >= 0) & (counts < 2**53)) | (np.abs(counts - counts.round()) > 1e-6)
    if wrong.any():
        raise ValueError(
            f"Counts must be whole numbers of shots, but sample {wrong.argmax()} has"
            f" {counts[wrong.argmax()]:g}. Multiply frequencies by the number of shots, or rename"
            " the column if it holds no counts."
        )
    return counts.round().astype(np.int64)
