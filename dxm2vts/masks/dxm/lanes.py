"""Three steps of the coder that work on 32 values at once. Numba does not vectorise loops this short by itself."""

from typing import Any

from llvmlite import ir
from numba import types

from dxm2vts.ops.vectors import address, intrinsic

LANES = 32
_BYTE, _INT, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_INTS = ir.VectorType(_INT, LANES)


def _at(context: Any, builder: Any, signature: Any, arguments: Any, element: ir.IntType) -> Any:
    """The vector that begins at `array[index]`, these being the first two arguments."""
    return address(context, builder, signature.args[0], arguments[0], arguments[1], ir.VectorType(element, LANES))


def _repeated(builder: Any, value: Any, element: ir.IntType) -> Any:
    vector = ir.VectorType(element, LANES)(ir.Undefined)
    first = builder.insert_element(vector, builder.trunc(value, element), _INT(0))
    return builder.shuffle_vector(first, vector, _INTS([0] * LANES))


def _count_until(comparison: str, element: ir.IntType) -> Any:
    """Code that counts the elements from `array[start]` up to the first that compares so with `value`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        found = builder.load(_at(context, builder, signature, arguments, element), align=element.width // 8)
        flags = builder.icmp_signed(comparison, found, _repeated(builder, arguments[2], element))
        bits = builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _LONG)
        return builder.cttz(builder.or_(bits, _LONG(1 << LANES)), ir.IntType(1)(1))

    return build


@intrinsic
def count_equal(_: Any, pixels: Any, start: Any, value: Any) -> Any:
    """How many of the 32 bytes from `start` equal `value` before the first that does not."""
    return types.int64(pixels, types.int64, types.int64), _count_until("!=", _BYTE)


@intrinsic
def count_up_to(_: Any, bounds: Any, start: Any, value: Any) -> Any:
    """How many of the 32 rising int32 from `start` are at most `value`."""
    return types.int64(bounds, types.int64, types.int64), _count_until(">", _INT)


@intrinsic
def move_towards(_: Any, bounds: Any, start: Any, targets: Any, target_start: Any, rate: Any) -> Any:
    """For 32 int32 from each start: `bounds += (targets - bounds) * rate >> 9`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _at(context, builder, signature, arguments, _INT)
        target = builder.load(_at(context, builder, types.void(targets), arguments[2:], _INT), align=4)
        old = builder.load(place, align=4)
        change = builder.mul(builder.sub(target, old), _repeated(builder, arguments[4], _INT))
        builder.store(builder.add(old, builder.ashr(change, _INTS([9] * LANES))), place, align=4)
        return context.get_dummy_value()

    return types.void(bounds, types.int64, targets, types.int64, types.int64), build
