"""Eight floats at once, for Numba kernels whose runs of pixels are too short for the compiler to vectorise.

`+ - * /`, `min` and `max` work on lanes, and mix them with numbers. LLVM maps them to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from dxm2vts.ops.vectors import address, intrinsic

WIDTH = 8
Lanes = Any

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS, _BYTES, _INTS = (ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), ir.IntType(8), _I32))
_FLAGS = ("nnan", "ninf", "nsz", "contract")


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTS, order))


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    first = builder.insert_element(_FLOATS(ir.Undefined), context.cast(builder, value, kind, types.float32), _I32(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(function)
    def _(context: Any) -> Any:
        return lambda left, right: _LANES if _LANES in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widened(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *kinds)(lower)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b, flags=_FLAGS))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Eight elements of a contiguous float32 or uint8 array, from a flat offset. Bytes past its end read as 0."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(address(context, builder, array, values[0], values[1], _FLOATS), align=4)
        last = builder.sub(context.make_array(array)(context, builder, values[0]).nitems, _I64(WIDTH))
        word = cgutils.alloca_once(builder, _I64)
        with builder.if_else(builder.icmp_signed("<=", values[1], last), likely=True) as (inside, at_end):
            with inside:
                builder.store(builder.load(address(context, builder, array, values[0], values[1], _I64), align=1), word)
            with at_end:
                tail = builder.load(address(context, builder, array, values[0], last, _I64), align=1)
                builder.store(builder.lshr(tail, builder.shl(builder.sub(values[1], last), _I64(3))), word)
        return builder.sitofp(builder.zext(builder.bitcast(builder.load(word), _BYTES), _INTS), _FLOATS)

    return _LANES(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write eight elements at a flat offset, unchecked. For uint8 they must lie in [0, 256), and are rounded down."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = values[2]
        if array.dtype == types.uint8:
            vector = builder.trunc(builder.fptosi(vector, _INTS), _BYTES)
        builder.store(vector, address(context, builder, array, values[0], values[1], vector.type), align=1)

    return types.void(array, types.intp, lanes), emit
