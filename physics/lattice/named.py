"""The lattices that have names. docs/lattices.md draws their site order and their bonds."""

from typing import NamedTuple

Vectors = tuple[tuple[float, ...], ...]


class Crystal(NamedTuple):
    """Primitive vectors a1, a2, ..., and the positions of the sites in one cell."""

    vectors: Vectors
    cell: Vectors


_HEIGHT = 0.75**0.5
_SIXTY_DEGREES = ((1.0, 0.0), (0.5, _HEIGHT))

NAMED = {
    "chain": Crystal(((1.0,),), ((0.0,),)),
    "square": Crystal(((1.0, 0.0), (0.0, 1.0)), ((0.0, 0.0),)),
    "cubic": Crystal(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)), ((0.0, 0.0, 0.0),)),
    "triangular": Crystal(_SIXTY_DEGREES, ((0.0, 0.0),)),
    "triangular-120": Crystal(((1.0, 0.0), (-0.5, _HEIGHT)), ((0.0, 0.0),)),
    "honeycomb": Crystal(_SIXTY_DEGREES, ((0.0, 0.0), (0.5, _HEIGHT / 3))),
    "kagome": Crystal(_SIXTY_DEGREES, ((0.0, 0.0), (0.5, 0.0), (0.25, _HEIGHT / 2))),
}
HYPERCUBIC = {1: "chain", 2: "square", 3: "cubic"}
