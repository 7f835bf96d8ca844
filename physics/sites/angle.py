"""Angles, which are spins in a plane."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phaselens.physics.sites.recognition import full_turn, levels_of
from phaselens.physics.sites.vector import Vector


@dataclass(frozen=True)
class Angle(Vector):
    """An angle from ``start`` to ``start + turn`` or, on a clock, one of its ``hands``."""

    start: float
    turn: float
    hands: tuple[float, ...]
    name = "angle"

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        levels, circle = levels_of(values), full_turn(values)
        whole = levels is not None and np.all(levels == np.round(levels))
        if values.shape[-1] != 1 or (whole and circle is None):
            cls.refuse("one angle at each site, in radians or in degrees", values)
        start, turn = circle or (0.0 if values.min() >= 0 else -np.pi, 2 * np.pi)
        hands = () if levels is None or circle is None else tuple(levels.tolist())
        return cls(2, 1.0, True, start, turn, hands)

    @property
    def legend(self) -> str:
        return "s = (cos θ, sin θ)" + ", with θ in degrees" * (self.turn == 360)

    @property
    def affine(self) -> None:
        return None

    def encode(self, values: np.ndarray) -> np.ndarray:
        angles = (values * (2 * np.pi / self.turn)).astype(np.float32)
        return np.concatenate([np.cos(angles), np.sin(angles)], axis=-1)

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        angles = np.arctan2(noise[..., 1:], noise[..., :1]) * (self.turn / (2 * np.pi))
        if not self.hands:
            return (angles - self.start) % self.turn + self.start
        steps = np.round((angles - self.hands[0]) / self.turn * len(self.hands)).astype(int)
        return np.take(self.hands, steps, mode="wrap")
