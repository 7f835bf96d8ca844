"""From what a model returns to scores of shape (sample, class), finite and in the same order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phaselens.physics.dataset import phase_names


@dataclass(frozen=True)
class Scores:
    """Values that are scores already. A single one favours the second class."""

    unit: str
    sign: int = 1

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        scores = self.sign * _finite(raw)
        return scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])


@dataclass(frozen=True)
class Probabilities:
    """Logarithms, which go on gently below ``floor``, above 1 - ``headroom``, and beyond."""

    floor: float
    headroom: float
    unit = "logit"

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        chances, floor = _finite(raw), np.array(self.floor)
        if chances.shape[1] == 1:
            chances, floor = np.hstack([1 - chances, chances]), np.array([self.headroom, floor])
        logarithms, least = np.log(chances.clip(1e-300)), np.log(floor)
        gentle = np.maximum(logarithms, least) + np.minimum(logarithms - least, 0) / 500
        return gentle + np.minimum(chances, 0)


@dataclass(frozen=True)
class Labels:
    """1 for the class that is named. Two numbers are the ``ends`` of a line, for any others."""

    classes: list[str]
    ends: tuple[float, float] | None = None
    unit = "label"

    @classmethod
    def of(cls, raw: np.ndarray, names: Any, phases: Sequence[str] | None) -> Self:
        """The classes that a model declares, or else those that it was seen to return."""
        if names is not None:
            return cls(list(phase_names(names)))
        seen = np.unique(raw)
        classes, numeric = list(phase_names(seen)), raw.dtype.kind in "biuf"
        if phases is not None and set(classes) < set(phases):
            return cls(list(phases))
        if numeric and len(seen) == 1:
            seen = np.array([0, 1]) if seen[0] in (0, 1) else np.sort([0, seen[0]])
            classes = list(phase_names(seen.astype(raw.dtype)))
        return cls(
            classes, (float(seen[0]), float(seen[1])) if numeric and len(seen) == 2 else None
        )

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        if self.ends is None:
            return (phase_names(raw)[:, None] == np.array(self.classes, dtype=object)).astype(float)
        second = (_finite(raw) - self.ends[0]) / (self.ends[1] - self.ends[0])
        return np.hstack([1 - second, second])


Scale = Scores | Probabilities | Labels


def probabilities(raw: np.ndarray) -> Probabilities | None:
    """The scale for these outputs, if they look like probabilities."""
    values = _finite(raw)
    # The tolerance allows for half precision.
    adds_up = values.shape[1] == 1 or np.allclose(values.sum(axis=1), 1, atol=1e-2)
    if values.min() < 0 or values.max() > 1 or not adds_up:
        return None
    both = np.hstack([values, 1 - values]) if values.shape[1] == 1 else values
    smallest = both.min(initial=1, where=both > 0)
    if smallest > 1e-4 and both.min() == 0:
        return Probabilities(1e-3, 1e-3)  # a forest's 0 means "no tree", not infinite certainty
    headroom = float(np.finfo(np.result_type(raw, np.float32)).epsneg) / 2
    # A column that is computed as 1 - p has no digits below the headroom.
    floor = headroom if values.min() == 0 and smallest >= headroom else min(smallest, 1e-16)
    return Probabilities(float(floor), headroom)


def _finite(raw: np.ndarray) -> np.ndarray:
    values = raw.astype(float)
    if not np.isfinite(values).all():
        raise ValueError("The model returned a NaN or an infinity.")
    return values
