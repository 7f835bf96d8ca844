"""Exact facts about the values at the sites, and the site type that they leave."""

import numpy as np
import pandas as pd

MAX_LEVELS = 64
SITE_TYPE_OPTION = "--site-type (site_type= in Python)"


def levels_of(values: np.ndarray) -> np.ndarray | None:
    """The distinct values in ascending order, if there are only a few."""
    flat = values.ravel()
    if flat.dtype.kind in "iu" and (high := int(flat.max())) - (low := int(flat.min())) < 8:
        inner = [level for level in range(low + 1, high) if (flat == level).any()]
        return np.unique(np.array([low, *inner, high], flat.dtype))
    if len(np.unique(flat[:: 1 + len(flat) // 4096])) > MAX_LEVELS:
        return None
    levels = np.sort(pd.unique(flat))
    return levels if len(levels) <= MAX_LEVELS else None


def in_words(values: np.ndarray) -> str:
    """What the values are, for a message."""
    levels, each = levels_of(values), values.shape[-1]
    body = (
        f"the values {', '.join(f'{level:g}' for level in levels)}"
        if levels is not None and len(levels) <= 8
        else f"values from {values.min():.4g} to {values.max():.4g}"
    )
    return body + f", with {each} at each site" * (each > 1)


def is_one_hot(values: np.ndarray) -> bool:
    """Whether the last axis holds a single 1 among zeros."""
    if values.shape[-1] < 2:
        return False
    return all(
        np.all((part == 0) | (part == 1)) and np.all(part.sum(axis=-1) == 1)
        for part in (values[:1], values)
    )


def has_equal_lengths(values: np.ndarray) -> bool:
    """Whether the last axis holds the components of spins that all have one length."""
    if values.shape[-1] not in (2, 3):
        return False
    some = values[:: 1 + values.size // 2**18].astype(float)
    lengths = (some**2).sum(axis=-1)
    return bool(len(np.unique(np.abs(some))) > 1 and np.ptp(lengths) < 0.03 * lengths.max())


def full_turn(values: np.ndarray) -> tuple[float, float] | None:
    """The start and the length of the circle that the values go round, if they do."""
    low, high, levels = float(values.min()), float(values.max()), levels_of(values)
    for turn in (2 * np.pi, 360.0):
        for start in (0.0, -turn / 2):
            if low < start - 1e-3 * turn or high > start + 1.001 * turn:
                continue
            if levels is None:
                # Angles are common at both ends, where a field has only its tails.
                some = (values[:: 1 + values.size // 2**20] - start) / turn
                filled = min(np.mean(some < 0.1), np.mean(some > 0.9)) > 0.005
            else:  # the hands of a clock
                gaps = np.diff(levels)
                filled = len(gaps) > 1 and np.allclose(gaps, turn / len(levels), rtol=2e-3)
            if filled:
                return start, turn
    return None


def recognise(values: np.ndarray) -> str:
    """The one site type that fits values of shape (sample, site, component)."""
    if values.shape[-1] > 1:
        return "potts" if is_one_hot(values) else "vector"
    levels = levels_of(values)
    if levels is not None and len(levels) == 2:
        return "ising"
    if full_turn(values):
        return "angle"
    if values.min() < 0:
        return "field"
    if levels is not None and len(levels) > 2 and np.all(levels == np.round(levels)):
        raise ValueError(
            f"The sites hold {in_words(values)}. They could be colours or numbers of particles, and"
            f" the finding depends on which. Say potts or occupation with {SITE_TYPE_OPTION}."
        )
    return "occupation"
