"""Find the samples that cannot be used: shots that lost an atom, and rows never written."""

from typing import Any

import numpy as np

from phaselens.physics.reading import kinds
from phaselens.physics.reading.names import ambiguity, option


def usable_rows(
    array: np.ndarray,
    weights: np.ndarray | None,
    lost: Any,
    site_type: str | None,
    notes: list[str],
) -> np.ndarray:
    """The rows that were measured at least once, and hold neither the value ``lost`` nor a NaN.

    By default an atom is lost where there is a NaN among 0s and 1s. A -1 may be a spin 1's value,
    so it is taken for a lost atom only where the site type has no room for it.
    """
    rows = array.reshape(len(array), -1)
    counts = np.ones(len(rows), int) if weights is None else weights
    mark = _usual_mark(rows, counts, site_type) if lost is None else str(lost).casefold()
    try:
        bad = counts < 0 if mark == "none" else (np.isnan(rows) | (rows == float(mark))).any(axis=1)
    except ValueError:
        raise ValueError(f"lost must be a number, nan or none, not {lost!r}.") from None
    if not counts[~bad].any():
        raise ValueError(f"None of the {counts.sum():,} shots is complete: each has lost an atom.")
    if bad.any():
        notes.append(
            f"{counts[bad].sum():,} of {counts.sum():,} shots have lost an atom, and were left out;"
            f" {option('lost')} changes that."
        )
    return np.flatnonzero(~bad & (counts > 0))


def _usual_mark(rows: np.ndarray, counts: np.ndarray, site_type: str | None) -> str:
    some = np.nan_to_num(kinds.probe(rows))
    if rows.dtype.kind == "c" or not np.isin(some, (-1, 0, 1)).all() or some.all():
        return "none"
    minus, zero, one = (np.count_nonzero(rows == value) for value in (-1, 0, 1))
    blank = np.count_nonzero(np.isnan(rows)) if rows.dtype.kind == "f" else 0
    if minus + zero + one + blank < rows.size or not zero:
        return "none"
    if not minus:
        return "nan" if blank else "none"
    if site_type == "occupation":
        return "-1"
    if site_type in (None, "ising") and 2 * minus < min(zero, one):
        raise ambiguity(
            f"Among 0s and 1s, {counts[(rows == -1).any(axis=1)].sum():,} of {counts.sum():,} shots"
            " hold a -1.",
            [
                ("lost", -1, "it marks a lost atom"),
                ("lost", "none", "it is a value, as of a spin 1"),
            ],
        )
    return "none"


def require_written(rows: np.ndarray) -> None:
    """Samples of nothing but zeros, where no other has one, are an array's unfilled end."""
    if rows.shape[1] > 3 and not rows[-1].any():
        empty = ~rows.any(axis=1)
        if not empty.all() and rows[~empty].all() and len(np.unique(kinds.probe(rows[~empty]))) > 1:
            raise ambiguity(
                f"{empty.sum():,} samples, from sample {empty.argmax():,} on, are all zeros, and no"
                " other holds a zero, as if they were never written.",
                [("lost", 0, "leave them out"), ("lost", "none", "they are data")],
            )
