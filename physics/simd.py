"""Processor instructions that numba does not offer: many numbers in one value, and prefetching.

A value of ``width`` lanes takes +, -, * and /, and a plain number stands for itself in every
lane. LLVM splits it into the registers of whatever processor it compiles for, and reorders no
arithmetic, so two loops with the same operations give the same bits.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, width: int, number: Any) -> None:
        self.width, self.number = width, number
        super().__init__(f"{number}x{width}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        number = manager.lookup(lanes.number).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, lanes.width))


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Zeros that start on a cache line, since a load that straddles two costs twice as much."""
    memory = np.zeros(rows * columns + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + rows * columns].reshape(rows, columns)


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())


def _shuffle(builder: Any, value: Any, order: Any) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(_INDEX, len(order))(list(order)))


def _spread(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, _INDEX(0))
    return _shuffle(builder, first, [0] * width)


def _lane_wise(arguments: tuple[Any, ...], build: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code, given how to build it from whole vectors."""
    lanes = next(kind for kind in arguments if isinstance(kind, _Lanes))

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return build(builder, *(_spread(builder, value, lanes.width) for value in values))

    return lanes(*(lanes if kind == lanes else lanes.number for kind in arguments)), emit


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lane_wise((a, b), lambda builder, *pair: getattr(builder, instruction)(*pair))

    @overload(operation)
    def _(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if isinstance(a, _Lanes) or isinstance(b, _Lanes):
            return lambda a, b: apply(a, b)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """``array.flat[start:start + width]`` of a contiguous array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature, args, kind)
        return builder.load(address, align=array.dtype.bitwidth // 8)

    return _Lanes(width.literal_value, array.dtype)(array, types.intp, width), emit


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """The reverse of :func:`load`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, args[2].type)
        builder.store(args[2], address, align=array.dtype.bitwidth // 8)

    return types.void(array, types.intp, value), emit


@intrinsic(prefer_literal=True)
def full(_: Any, width: Any, number: Any) -> Any:
    """The same number in every lane, as a double unless it is a single."""
    kind = number if number == types.float32 else types.float64

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _spread(builder, args[1], width.literal_value)

    return _Lanes(width.literal_value, kind)(width, kind), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, in one instruction where there is one."""
    return _lane_wise((a, b, c), lambda builder, *values: _call(builder, "fmuladd", *values))


@intrinsic
def magnitude(_: Any, a: Any) -> Any:
    """Lane-wise ``abs``."""
    return _lane_wise((a,), lambda builder, value: _call(builder, "fabs", value))


@intrinsic
def where_above(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``np.where(a > b, then, otherwise)``."""

    def build(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _lane_wise((a, b, then, otherwise), build)


@intrinsic
def where_opposite(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``np.where(np.signbit(a) != np.signbit(b), then, otherwise)``."""
    size = a.number.bitwidth

    def build(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        bits = ir.VectorType(ir.IntType(size), a.type.count)
        differences = builder.xor(builder.bitcast(a, bits), builder.bitcast(b, bits))
        return builder.select(builder.icmp_signed("<", differences, bits(None)), then, otherwise)

    return _lane_wise((a, b, then, otherwise), build)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        (sums,) = args
        while half := sums.type.count // 2:
            halves = (_shuffle(builder, sums, range(start, start + half)) for start in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, _INDEX(0))

    return value.number(value), emit


@intrinsic
def reverse(_: Any, value: Any) -> Any:
    """The lanes from last to first."""
    return _lane_wise((value,), lambda builder, x: _shuffle(builder, x, range(value.width)[::-1]))


@intrinsic
def sum_of_flips(_: Any, value: Any) -> Any:
    """Lane i gets the sum of all lanes whose number differs from i in one bit."""

    def build(builder: Any, lanes: Any) -> Any:
        sums, *others = (
            _shuffle(builder, lanes, [lane ^ (1 << bit) for lane in range(value.width)])
            for bit in range(value.width.bit_length() - 1)
        )
        for other in others:
            sums = builder.fadd(sums, other)
        return sums

    return _lane_wise((value,), build)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for ``array[index]`` to be brought into the cache. Harmless outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        # For reading, into the nearest cache, as data.
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, index), emit
