"""An explicit SIMD type for Numba. Left to itself, LLVM uses half the register width and little register blocking.

A `Vector` is a fixed number of machine registers of float32. It takes + - * / min max with another of its size or
with a float32. Python floats are refused, because they would silently turn scalar code into float64.
"""

from __future__ import annotations

import operator
from typing import Any, Callable

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
REGISTER_COUNT = 16 if "+sse2" in _FEATURES and LANES < 16 else 32
_REGISTER_CLASS = "v" if "+sse2" in _FEATURES else "w"

INT = ir.IntType(32)
REGISTER = ir.VectorType(ir.FloatType(), LANES)
_FUSABLE = ("contract", "nsz")


class Vector(types.Type):
    def __init__(self, registers: int) -> None:
        self.registers = registers
        super().__init__(f"Vector{registers}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(REGISTER, vector.registers))


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT, len(lanes)), lanes))


def filled(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count)


def splat(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, INT(0))
    return shuffle(builder, single, single, [0] * lanes)


def _registers(builder: Any, kind: Any, value: Any, count: int) -> list[Any]:
    return cgutils.unpack_tuple(builder, value, count) if isinstance(kind, Vector) else [splat(builder, value)] * count


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(function)
    def infer(_typing: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            kinds = {left, right} - {types.float32}
            return kinds.pop() if len(kinds) == 1 and isinstance(next(iter(kinds)), Vector) else None

        return result

    def generate(_context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = signature.return_type.registers
        left, right = (_registers(builder, kind, value, count) for kind, value in zip(signature.args, arguments))
        return cgutils.pack_array(builder, [emit(builder, *pair) for pair in zip(left, right)])

    for operands in ((Vector, Vector), (Vector, types.float32), (types.float32, Vector)):
        lower_builtin(function, *operands)(generate)


def _choose(comparison: str) -> Callable[[Any, Any, Any], Any]:
    flags = ("nnan", "nsz")  # On both steps, or x86 gets two more instructions that look for NaN.
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b, flags=flags), a, b, flags=flags)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSABLE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSABLE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSABLE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(min, _choose("<"))
_define(max, _choose(">"))


def _is_floats(array: Any) -> bool:
    # Loads and stores are unchecked, so a strided or float64 array must not get through typing.
    return isinstance(array, types.Array) and (array.dtype, array.ndim, array.layout) == (types.float32, 1, "C")


def _address(context: Any, builder: Any, kind: Any, array: Any, *offsets: Any) -> Any:
    address = context.make_array(kind)(context, builder, array).data
    for offset in offsets:
        address = builder.gep(address, [offset])
    return address


def _register_at(builder: Any, address: Any) -> Any:
    return builder.bitcast(address, REGISTER.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, starts: Any, shift: Any) -> Any:
    """One register from `array[start + shift]` onward, for each of the tuple `starts`."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        addresses = [
            _address(context, builder, array, arguments[0], start, arguments[2])
            for start in cgutils.unpack_tuple(builder, arguments[1])
        ]
        return cgutils.pack_array(builder, [builder.load(_register_at(builder, at), align=4) for at in addresses])

    if _is_floats(array):
        return Vector(len(starts))(array, types.UniTuple(types.int64, len(starts)), types.int64), generate
    return None


@intrinsic
def store(_typing: Any, array: Any, starts: Any, shift: Any, value: Any, pitch: Any) -> Any:
    """The reverse of `load`. With more registers than `starts`, each further round goes `pitch` further on."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        positions = cgutils.unpack_tuple(builder, arguments[1])
        for index, register in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            turn, start = divmod(index, len(positions))
            further = builder.mul(arguments[4], arguments[4].type(turn))
            address = _address(context, builder, array, arguments[0], positions[start], arguments[2], further)
            builder.store(register, _register_at(builder, address), align=4)

    if _is_floats(array) and isinstance(value, Vector):
        return types.none(array, types.UniTuple(types.int64, len(starts)), types.int64, value, types.int64), generate
    return None


@intrinsic
def spread(_typing: Any, scalars: Any) -> Any:
    """One register full of each of a tuple of float32."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, [splat(builder, one) for one in cgutils.unpack_tuple(builder, arguments[0])])

    return (Vector(len(scalars))(scalars), generate) if set(scalars) == {types.float32} else None


@intrinsic
def lane_numbers(_typing: Any) -> Any:
    """One register that holds 0, 1, 2 and so on."""

    def generate(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cgutils.pack_array(builder, [ir.Constant(REGISTER, list(range(LANES)))])

    return Vector(1)(), generate


@intrinsic
def outer(_typing: Any, array: Any, offsets: Any, shift: Any, value: Any) -> Any:
    """`value` times each `array[offset + shift]` in turn, joined into one vector."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        products = []
        for offset in cgutils.unpack_tuple(builder, arguments[1]):
            factor = splat(builder, builder.load(_address(context, builder, array, arguments[0], offset, arguments[2])))
            products += [
                builder.fmul(factor, one, flags=_FUSABLE) for one in cgutils.unpack_tuple(builder, arguments[3])
            ]
        return cgutils.pack_array(builder, products)

    if _is_floats(array) and isinstance(value, Vector):
        result = Vector(len(offsets) * value.registers)
        return result(array, types.UniTuple(types.int64, len(offsets)), types.int64, value), generate
    return None


@intrinsic
def in_order(_typing: Any, value: Any) -> Any:
    """`value`, computed at this point in the program.

    LLVM would finish one register's chain of dependent steps before it starts the next, and the processor then idles
    on their latency. An empty assembly statement on each register keeps the chains interleaved as they were written.
    """

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        if not isinstance(value, Vector):
            return arguments[0]
        kind, tied = ir.FunctionType(REGISTER, [REGISTER]), f"={_REGISTER_CLASS},0"
        registers = cgutils.unpack_tuple(builder, arguments[0])
        return cgutils.pack_array(builder, [builder.asm(kind, "", tied, [one], True) for one in registers])

    return value(value), generate


@intrinsic
def pair_sums(_typing: Any, value: Any) -> Any:
    """One register with the sum of each two neighbouring lanes of two."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        registers = cgutils.unpack_tuple(builder, arguments[0])
        even, odd = (shuffle(builder, registers[0], registers[1], list(range(first, 2 * LANES, 2))) for first in (0, 1))
        return cgutils.pack_array(builder, [builder.fadd(even, odd)])

    return (Vector(1)(value), generate) if value == Vector(2) else None


@intrinsic
def halves(_typing: Any, value: Any) -> Any:
    """The first half of a vector's registers, and the second."""
    half = value.registers // 2

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        registers = cgutils.unpack_tuple(builder, arguments[0])
        return cgutils.pack_array(builder, [cgutils.pack_array(builder, registers[at : at + half]) for at in (0, half)])

    return types.UniTuple(Vector(half), 2)(value), generate


@intrinsic
def twice(_typing: Any, value: Any) -> Any:
    """A vector with `value` as both its halves."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, cgutils.unpack_tuple(builder, arguments[0]) * 2)

    return Vector(2 * value.registers)(value), generate


@intrinsic
def group_sums(_typing: Any, value: Any) -> Any:
    """Each lane becomes the sum of its group of four, which is the same at any register width."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        registers = cgutils.unpack_tuple(builder, arguments[0])
        for distance in (1, 2):
            partners = [lane ^ distance for lane in range(LANES)]
            registers = [builder.fadd(one, shuffle(builder, one, one, partners)) for one in registers]
        return cgutils.pack_array(builder, registers)

    return value(value), generate
