"""Find the axes that run over the samples, from shapes and exact facts. Else, ask."""

import math
from collections.abc import Sequence

import numpy as np

from phaselens.physics.reading import kinds
from phaselens.physics.reading.names import ambiguity

Axes = tuple[int, ...]
Shape = tuple[int, ...]

# Julia and MATLAB have the samples last. With "files", an array is one sample.
_ROWS, _COLUMNS = (0,), (-1,)
_NAMED: dict[str, Axes] = {"rows": _ROWS, "columns": _COLUMNS, "files": ()}
_SEVERAL: list[Axes] = [(0, 1), (-1, -2), (0, 1, 2)]
_ENOUGH = 24  # samples, below which no classifier can be tested


def parse_axes(samples: str | Sequence[int]) -> Axes:
    """Axes from "rows", "columns", "files", or their numbers such as "0,1"."""
    if isinstance(samples, str) and samples in _NAMED:
        return _NAMED[samples]
    try:
        return tuple(map(int, samples.split(",") if isinstance(samples, str) else samples))
    except (ValueError, TypeError):
        raise ValueError(
            f"samples must be rows, columns, files, or axes such as 0,1, not {samples!r}."
        ) from None


def grid_and_shape(shape: Shape, axes: Axes) -> tuple[Shape, Shape]:
    """The lengths of the sample axes, and the shape of one sample."""
    own = {axis % len(shape) for axis in axes if -len(shape) <= axis < len(shape)}
    if len(own) < len(axes):
        raise ValueError(f"Data of shape {shape} have no axes {', '.join(map(str, axes))}.")
    rest = tuple(n for axis, n in enumerate(shape) if axis not in own)
    return tuple(shape[axis] for axis in axes), rest[::-1] if axes[:1] == _COLUMNS else rest


def in_samples(shape: Shape, axes: Axes) -> str:
    """A reading in words, such as "640 samples of 8 x 8"."""
    grid, rest = grid_and_shape(shape, axes)
    return (
        f"{math.prod(grid):,} sample{'s' * (math.prod(grid) > 1)} of {' x '.join(map(str, rest))}"
    )


def samples_first(array: np.ndarray, axes: Axes) -> np.ndarray:
    """Join the sample axes into a first one. Samples that came last are transposed."""
    grid, shape = grid_and_shape(array.shape, axes)
    if axes[:1] == _COLUMNS:
        array, axes = array.T, tuple(-1 - axis for axis in axes)
    return np.moveaxis(array, axes, range(len(axes))).reshape(math.prod(grid), *shape)


def spread(values: np.ndarray, grid: Shape) -> np.ndarray | None:
    """A value for each sample, from one for each sample or for each step along an axis."""
    values, grid = values.squeeze(), tuple(n for n in grid if n != 1)
    if values.shape in (grid, (math.prod(grid),)):
        return values.ravel()
    if values.shape == grid[::-1]:
        return values.T.ravel()
    for start in range(len(grid) + 1):
        if values.shape == grid[start : start + values.ndim]:
            after = (1,) * (len(grid) - start - values.ndim)
            return np.broadcast_to(values.reshape((*values.shape, *after)), grid).ravel()
    return None


def sample_axes(
    arrays: list[np.ndarray],
    told: np.ndarray | None,
    sweep: bool,
    size: int | None,
    kind: str | None,
    in_memory: bool,
) -> Axes:
    """How one or more like arrays hold their samples.

    ``told`` is the labels, or a parameter, of the first array. ``sweep`` says that some parameter
    or group never repeats. ``size`` is the number of sites or basis states, where it is known.
    In memory, labelled shots and arrays of three axes have the samples first, if no fact objects.
    """
    first, shapes = arrays[0], list(dict.fromkeys(array.shape for array in arrays))
    in_time, labelled = kind in ("world-lines", "frames"), told is not None and not sweep

    colours = kinds.are_colours(kinds.probe(first, 50))

    def values(axes: Axes) -> int:
        return math.prod(grid_and_shape(first.shape, axes)[1])

    def stacked(axes: Axes) -> np.ndarray:
        some = arrays[:: -(-len(arrays) // 8)]
        return np.concatenate([kinds.probe(samples_first(array, axes), 50) for array in some])

    def fits(axes: Axes) -> bool:
        if any(len(axes) >= len(shape) for shape in shapes) or not (axes or len(arrays) > 1):
            return False
        grid = grid_and_shape(first.shape, axes)[0]
        # A short axis holds components, and a one-hot axis holds colours.
        if len(axes) > 1 and (
            in_time or colours or min(grid) < 2 or min(grid[-1], values(axes)) <= 3
        ):
            return False
        return (
            len({grid_and_shape(shape, axes)[1] for shape in shapes}) == 1
            and values(axes) > 1
            and (told is None or spread(told, grid) is not None)
        )

    possible = list(filter(fits, (*_NAMED.values(), *_SEVERAL)))
    # Chains at a fixed filling conserve their particles too, but all have the same number.
    totals = kinds.conserved_totals(stacked(_ROWS)) if _ROWS in possible and not kind else None
    if totals is not None:
        many = len(first) >= _ENOUGH and not sweep and (labelled or len(first) > first.shape[1])
        if many or np.ptp(totals) or not totals.any():
            return _ROWS
    if size and not in_time and totals is None:
        exact = [axes for axes in possible if values(axes) == size]
        possible = exact or [
            a for a in possible if values(a) % size == 0 and (a == _ROWS or values(a) <= 3 * size)
        ]
    if not possible:
        wanted = [f"{told.size:,} samples"] if told is not None else []
        wanted += [f"{size:,} sites or basis states in each"] if size else []
        raise ValueError(
            f"Data of shape {' and '.join(map(str, shapes[:3]))} do not hold"
            f" {' with '.join(wanted) or 'samples of one shape, with more than one value in each'}."
        )
    if len(possible) > 1 and not kinds.is_discrete(kinds.probe(first, 50)):
        possible = [axes for axes in possible if kinds.has_unit_norm(stacked(axes))] or possible
    if len(possible) == 1:
        return possible[0]
    usual = _customary(arrays, labelled, sweep, possible) if totals is None else None
    shots = labelled and kinds.is_discrete(kinds.probe(first, 50))
    if (in_time or in_memory) and (first.ndim > 2 or shots) and _ROWS in possible:
        doubt = (sweep and len(first) < first.shape[1]) or (totals is not None and first.ndim == 3)
        if in_time or not (doubt or (usual == _COLUMNS and told is None)):
            return _ROWS
    if usual in possible:
        return tuple(usual or ())
    names = {axes: name for name, axes in _NAMED.items()}
    if first.ndim > 2 and (sweep or len(first) < first.shape[1]):  # the likeliest comes first
        possible.sort(key=lambda axes: axes != (0, 1))
    choices = [
        ("samples", names.get(a, ",".join(map(str, a))), in_samples(first.shape, a))
        for a in possible
    ]
    choices += [("kind", "world-lines", "the second axis is imaginary time")] * (totals is not None)
    raise ambiguity(f"An array of shape {first.shape} can be read in several ways.", choices)


def _is_regular(shape: Shape) -> bool:
    """Whether all sides are equal, but for a short first or last one, as of components."""
    sides = [n for n in shape if n > 1]
    ends = [sides, sides[1:] * (sides[:1] <= [3]), sides[:-1] * (sides[-1:] <= [3])]
    return any(len(set(each)) == 1 for each in ends)


def _customary(
    arrays: list[np.ndarray], labelled: bool, sweep: bool, possible: list[Axes]
) -> Axes | None:
    """The usual reading of a shape, or None where there is none."""
    array = arrays[0]
    shape = count, *sides = (len(array), *(n for n in array.shape[1:] if n > 1))
    if len(set(shape)) == 1 and (len(shape) == 2 or _COLUMNS in possible):
        return None
    if len(shape) == 2:
        return None if _may_be_transposed(arrays, count, sides[0]) else _ROWS
    last = _is_regular(shape[:-1]) and shape[-1] > max(shape[:-1]) and _COLUMNS in possible
    if last and (len(shape) > 3 or count == sides[0]):
        return _COLUMNS
    regular = _is_regular(shape[1:]) or kinds.are_colours(kinds.probe(array, 50))
    many = (
        count >= sides[0] if labelled else len(sides) == 2 and not sweep and count >= 4 * max(sides)
    )
    if (regular or many) and _ROWS in possible:
        return _ROWS
    # Several sample axes, if they leave a square or a cube, and the first is too short alone.
    for axes in (axes for axes in _SEVERAL if axes in possible):
        rest = [n for n in grid_and_shape(array.shape, axes)[1] if n > 3]
        short = sweep or axes[0] < 0 or count < (_ENOUGH if labelled else sides[0])
        if len(rest) > 1 and len(set(rest)) == 1 and short:
            return axes
    return None


def _may_be_transposed(tables: list[np.ndarray], rows: int, columns: int) -> bool:
    """Whether to doubt that the rows are the samples. A doubt only ever leads to a question."""
    if rows <= 3 or (rows >= max(1000, columns) and not kinds.is_square(rows)):
        return False
    some = [t[:200].reshape(-1, t[0].size)[:, :2000] for t in tables[:: -(-len(tables) // 20)]]
    blocks = [block.real.astype(float) for block in some]
    centred = [b - b.mean(axis=0) - b.mean(axis=1, keepdims=True) + b.mean() for b in blocks]
    total = sum((c**2).sum() for c in centred) or 1.0
    noise = 5 / math.sqrt(sum(c.size for c in centred))
    # Neighbouring sites are alike. Taking the means away leaves -1/n among n independent values.
    down = abs(sum((c[1:] * c[:-1]).sum() for c in centred) / total + 1 / len(blocks[0]))
    along = abs(sum((c[:, 1:] * c[:, :-1]).sum() for c in centred) / total + 1 / len(blocks[0].T))
    if down > 3 * along + noise:
        return True
    if rows >= columns or down < noise < along:
        return False
    # People take a round number of samples, often of a square: 64 x 1000 may have them last.
    if kinds.is_square(columns):
        return columns % 50 == 0 and rows % 10 > 0
    return columns % 50 == 0 or (kinds.is_square(rows) and rows % 10 > 0)
