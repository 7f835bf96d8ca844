"""Find the axis that runs over the samples. Julia and MATLAB files have it last."""

import math

import numpy as np

from phaselens.physics.reading.kinds import FEW_VALUES, normalisations, probe
from phaselens.physics.reading.names import option

ORIENTATIONS = ("rows", "columns", "files")


def samples_first(array: np.ndarray, samples: str) -> np.ndarray:
    """Put the samples on the first axis. With "files", the array is one sample."""
    if samples not in ORIENTATIONS:
        raise ValueError(f"samples must be one of {', '.join(ORIENTATIONS)}, not {samples!r}.")
    return {"rows": array, "columns": array.T, "files": array[None]}[samples]


def orientation(arrays: list[np.ndarray], count: int | None, size: int | None) -> str:
    """How one or more like arrays hold their samples.

    ``count`` is the number of samples in the first, and ``size`` the number of sites or basis
    states in a sample, where they are known.
    """
    first, alone = arrays[0], len(arrays) == 1

    def fits(samples: str) -> bool:
        views = [samples_first(array, samples) for array in arrays]
        values = math.prod(views[0].shape[1:])
        return (
            len({view.shape[1:] for view in views}) == 1
            and values > 1
            and count in (None, len(views[0]))
            and (
                size is None
                or values in (size, 2 * size, 3 * size)
                or (views[0].ndim > 2 and math.prod(views[0].shape[2:]) == size)
            )
        )

    possible = [each for each in ORIENTATIONS[: 2 if alone else 3] if fits(each)]
    if size is not None:
        possible = [
            each for each in possible if samples_first(first, each)[0].size == size
        ] or possible
    if not possible:
        wanted = [
            f"{count:,} samples" if count else "",
            f"{size:,} sites or basis states in each" if size else "",
        ]
        shapes = " and ".join(map(str, list(dict.fromkeys(array.shape for array in arrays))[:3]))
        raise ValueError(
            f"Data of shape {shapes} do not hold"
            f" {' with '.join(filter(None, wanted)) or 'samples of one shape'}."
        )
    if len(possible) > 1 and len(np.unique(probe(first))) > FEW_VALUES:
        stacks = {
            each: np.concatenate([probe(samples_first(a, each)) for a in arrays[:8]])
            for each in possible
        }
        possible = [each for each in possible if normalisations(stacks[each])] or possible
    if len(possible) > 1 and count is None and (usual := _by_shape(arrays)) in possible:
        return str(usual)
    if len(possible) > 1:
        raise ValueError(
            f"In data of shape {first.shape} the samples could be the {' or the '.join(possible)}. "
            f"Say which with {option('samples')}."
        )
    return possible[0]


def _by_shape(arrays: list[np.ndarray]) -> str | None:
    shape = arrays[0].shape
    if len(set(shape)) == 1:
        return None
    if len(shape) > 2:
        return (
            "columns"
            if shape[0] == shape[1]
            or (shape[1:-1] == (shape[2],) * (len(shape) - 2) and len(shape) > 3 and shape[0] <= 3)
            else "rows"
        )
    # Rows are the custom. Doubt it where they are more alike than neighbouring sites are.
    blocks = [
        np.real(array[:200, :2000]).astype(float) for array in arrays[:: -(-len(arrays) // 20)]
    ]
    centred = [b - b.mean(axis=0) - b.mean(axis=1, keepdims=True) + b.mean() for b in blocks]
    total, cells = sum((c**2).sum() for c in centred) or 1.0, sum(c.size for c in centred)
    down = abs(sum((c[1:] * c[:-1]).sum() for c in centred) / total + 1 / len(blocks[0]))
    along = abs(sum((c[:, 1:] * c[:, :-1]).sum() for c in centred) / total + 1 / blocks[0].shape[1])
    return None if down > along + 5 / math.sqrt(cells) else "rows"
