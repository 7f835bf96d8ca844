"""Processor instructions that numba does not offer: eight doubles in one value, and prefetching.

LLVM splits the vectors to fit whatever processor it compiles for.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_LANES = ir.VectorType(ir.IntType(32), WIDTH)


class _VectorType(types.Type):
    pass


_vector = _VectorType("float64x8")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """``array[start:start + 8]`` of a contiguous array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """``array[start:start + 8] = value``, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, _vector), emit


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    """Lane-wise sum."""
    return _vector(_vector, _vector), lambda _, builder, __, args: builder.fadd(*args)


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    """Lane-wise product."""
    return _vector(_vector, _vector), lambda _, builder, __, args: builder.fmul(*args)


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _LANES([0] * WIDTH))

    return _vector(types.float64), emit


@intrinsic(prefer_literal=True)
def flip(_: Any, value: Any, mask: Any) -> Any:
    """Lane ``i`` takes lane ``i ^ mask``, for a constant mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = _LANES([lane ^ mask.literal_value for lane in range(WIDTH)])
        return builder.shuffle_vector(args[0], args[0], order)

    return _vector(_vector, mask), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for ``array[index]`` to be brought into the cache. Harmless outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, flag = _address(context, builder, signature, args), ir.IntType(32)
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        # For reading, into the nearest cache, as data.
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, index), emit
