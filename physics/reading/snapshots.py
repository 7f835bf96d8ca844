"""Put snapshots on their lattice."""

import math
from typing import Any

import numpy as np

from phaselens.physics.reading import kinds
from phaselens.physics.reading.names import option


def snapshot_variables(
    array: np.ndarray, shape: tuple[int, ...] | None, attrs: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], axis=-1)
    array = array.reshape(len(array), *(n for n in array.shape[1:] if n > 1))
    scalar = shape is not None and math.prod(shape) == array[0].size
    vectors = None if scalar else kinds.as_vectors(array)
    if vectors is not None:
        array = vectors
    elif shape is not None:
        if array[0].size % math.prod(shape):
            raise ValueError(
                f"A sample of {array[0].size:,} values does not fit {math.prod(shape):,} sites."
            )
        array = array.reshape(len(array), math.prod(shape), -1)
    elif array.ndim == 2 or array.shape[-1] > 3 or len(np.unique(kinds.probe(array))) <= 3:
        array = array[..., None]
    if shape is None and array.ndim == 3:
        side = kinds.square_side(array)
        shape = (side, side) if side else array.shape[1:2]
        words = f"a {side} x {side} lattice" if side else f"a chain of {shape[0]} sites"
        attrs["notes"].append(f"Each row was read as {words}; {option('lattice')} changes that.")
    shape = shape or array.shape[1:-1]
    if math.prod(shape) != math.prod(array.shape[1:-1]) or len(shape) > 3 or array.shape[-1] > 3:
        raise ValueError(
            f"A sample of shape {array.shape[1:]} does not fit a lattice of {shape} sites, in up to"
            " 3 dimensions."
        )
    components = array.shape[-1:] if array.shape[-1] > 1 else ()
    array = array.reshape(len(array), *shape, *components)
    if array.dtype.kind in "iu" and array.min() >= -128 and array.max() <= 127:
        array = array.astype(np.int8)
    dims = (*"zyx"[-len(shape) :], *["component"] * len(components))
    return {"configuration": np.ascontiguousarray(array)}, {"configuration_dims": dims}
