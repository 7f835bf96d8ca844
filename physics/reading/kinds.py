"""Recognise what an array of samples holds, in any units."""

import math
from typing import Any

import numpy as np

from phaselens.physics.reading.names import ambiguity
from phaselens.physics.sites.recognition import has_equal_lengths, is_one_hot

KINDS = ("snapshots", "probabilities", "amplitudes", "world-lines", "frames", "features")
FEW_VALUES = 16


def probe(array: Any, limit: int = 400) -> np.ndarray:
    """Some evenly spaced samples."""
    count = min(limit, max(8, 2**22 // max(1, math.prod(array.shape[1:]))))
    return np.asarray(array[:: max(1, len(array) // count)])


def is_discrete(values: np.ndarray) -> bool:
    """Whether there are few different values, as for spins and occupations."""
    return len(np.unique(values)) <= FEW_VALUES


def is_square(count: int) -> bool:
    """Whether so many sites make an L x L lattice."""
    return count > 0 and math.isqrt(count) ** 2 == count


def is_setting(column: np.ndarray) -> bool:
    """Whether a column was set and not measured: it runs over a grid, or stays put for long."""
    codes = np.unique(column, return_inverse=True)[1]
    counts, changes = np.bincount(codes), np.flatnonzero(np.diff(codes, append=-1))
    runs = np.diff(changes, prepend=-1)
    return bool(counts.min() == counts.max() > 1 or runs.min() >= 5)


def counts_atoms(column: np.ndarray, shots: np.ndarray) -> bool:
    """Whether a column holds each shot's sum, or its number of positive sites."""
    rows = shots.reshape(len(shots), -1)
    return any(np.array_equal(column, each.sum(axis=1)) for each in (rows, rows > 0))


def _norms(rows: np.ndarray) -> dict[str, np.ndarray]:
    flat = rows.reshape(len(rows), -1)
    norms = {"amplitudes": (np.abs(flat).astype(float) ** 2).sum(axis=1)}
    if flat.dtype.kind != "c" and flat.min() >= -1e-9 * flat.max():
        norms["probabilities"] = flat.sum(axis=1, dtype=float)
    return norms


def has_unit_norm(rows: np.ndarray) -> list[str]:
    """The kinds of state for which these rows have the norm 1, to a few digits."""
    return [kind for kind, norm in _norms(rows).items() if np.abs(norm - 1).max() < 5e-3]


def normalisations(rows: np.ndarray) -> list[str]:
    """The kinds of state whose norm these rows have: 1, or any exact constant."""
    return has_unit_norm(rows) or [
        kind for kind, n in _norms(rows).items() if len(n) > 3 and np.ptp(n) < 1e-5 * n.max()
    ]


def are_vectors(some: np.ndarray) -> bool:
    """Whether these are spins of one length, however their components are laid out."""
    layouts = [some, np.moveaxis(some, 1, -1)] if some.ndim > 2 else []
    for count in (3, 2) if some.ndim == 2 else ():
        if some.shape[1] % count == 0:
            layouts += [some.reshape(len(some), -1, count), some.reshape(len(some), count, -1).mT]
    return any(map(has_equal_lengths, layouts))


def are_colours(some: np.ndarray) -> bool:
    """Whether the last or the first axis of a sample gives each site's colour as a single 1."""
    layouts = (some, np.moveaxis(some, 1, -1)) if some.ndim > 2 else ()
    return any(each.shape[-1] <= FEW_VALUES and is_one_hot(each) for each in layouts)


def complex_from_pairs(array: np.ndarray, kind: str | None) -> np.ndarray | None:
    """Amplitudes from an axis of (real, imaginary), if the pairs have the norm 1 together."""
    shape = array.shape[1:]
    if len(shape) != 2 or array.dtype.kind != "f" or not min(shape) == 2 < max(shape):
        return None
    if kind != "amplitudes" and (kind or "amplitudes" not in has_unit_norm(probe(array))):
        return None
    real, imaginary = np.moveaxis(array, 1 + shape.index(2), 0)
    return real + 1j * imaginary


def conserved_totals(some: np.ndarray) -> np.ndarray | None:
    """Each sample's particles, if every slice holds as many, as world lines do; 0 for frames."""
    if some.ndim not in (3, 4) or some.shape[1] < 3 or some.dtype.kind not in "biuf":
        return None
    links = some.shape[-1] <= 3 and some.shape[-1] != some.shape[-2]
    if links or not is_discrete(some) or np.any(some != np.round(some)) or are_colours(some):
        return None
    # A square of spins is a snapshot. So is a crystal, though its rows hold equal numbers too.
    spins, square = some.min() < 0 and some.all(), len(set(some.shape[1:])) == 1
    if (spins and square) or ((spins or square or some.ndim == 3) and _are_crystals(some)):
        return None
    totals = some.reshape(*some.shape[:2], -1).sum(axis=-1, dtype=float)
    if _are_frames(some):
        return np.zeros(len(some))
    # Spins count from their lower value, so that no magnetization is not taken for no particles.
    return (
        None
        if np.ptp(totals, axis=1).any()
        else totals[:, 0] - min(some.min(), 0) * some[0, 0].size
    )


def _are_crystals(some: np.ndarray) -> bool:
    """Whether every sample repeats itself after a few rows, which moving particles never do."""
    rows = some.reshape(*some.shape[:2], -1)
    periods = range(1, min(4, rows.shape[1] // 2) + 1)
    repeats = [(rows == np.roll(rows, period, axis=1)).all(axis=(1, 2)) for period in periods]
    return bool(np.any(repeats, axis=0).all())


def _are_frames(some: np.ndarray) -> bool:
    changes = some[:, 1:].astype(float)
    return some.ndim == 4 and not changes.sum(axis=(2, 3)).any() and not changes.sum(axis=1).any()


def infer_kind(inputs: np.ndarray) -> str:
    """One of ``KINDS``, from the values alone."""
    some = probe(inputs)
    if some.dtype.kind == "c":
        return "snapshots" if np.ptp(np.abs(some)) < 1e-3 * np.abs(some).max() else "amplitudes"
    if are_vectors(some) or are_colours(some):
        return "snapshots"
    fitting = normalisations(some)
    one_hot = len(fitting) == 2 and np.all(
        np.count_nonzero(some.reshape(len(some), -1), axis=1) == 1
    )
    if is_discrete(some) and not one_hot:
        # Spins have a constant norm too, but only a state's norm is 1.
        if fitting and np.any(some != np.round(some)) and len(np.unique(np.abs(some))) > 2:
            return fitting[0]
        if conserved_totals(some) is None:
            return "snapshots"
        return "frames" if _are_frames(some) else "world-lines"
    if len(fitting) == 2:
        raise ambiguity(
            "Both the values and their squares add up to a constant.",
            [("kind", kind, f"they are {kind}") for kind in (*fitting, "snapshots")],
        )
    return fitting[0] if fitting else "snapshots"


def full_basis(size: int) -> tuple[np.ndarray, int, str] | None:
    """The patterns and the number of sites, if ``size`` is that of a usual basis; and its name."""
    from phaselens.physics.spins.hamiltonians import MAX_SITES, sector_basis

    for sites in range(2, MAX_SITES + 1):
        if size == 2**sites:
            return np.arange(size), sites, f"all patterns of {sites} sites"
        if sites % 2 == 0 and size == math.comb(sites, sites // 2):
            return (
                sector_basis(sites, sites // 2).copy(),
                sites,
                f"the half-filled patterns of {sites} sites",
            )
    return None
