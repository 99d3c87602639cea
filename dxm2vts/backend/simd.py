"""Steps of CPU kernels that Numba does not vectorise by itself, written in LLVM's vectors.

They rest on Numba's internals, so each has a plain twin, which says what it does and gives the same values.
`DXM2VTS_SIMD=0` runs the twins. Add one only if it makes a public call 1.5 times faster.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from dxm2vts.backend.cpu import SIMD, inline

GROUP, RUN = 8, 64  # values at once in `sample`, and in `sum_taps`
TWINS: dict[str, tuple[Any, Any]] = {}  # by name: in vectors, and plain

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_WORDS, _HALVES, _PRODUCTS = ir.VectorType(_I32, GROUP), ir.VectorType(_I16, 2 * GROUP), ir.VectorType(_I32, 2 * GROUP)
# Loaded in this order, left and right neighbours part without any crossing the middle of a register.
_ORDER, _LEFT = (0, 1, 4, 5, 2, 3, 6, 7), (0, 2, 8, 10, 4, 6, 12, 14)


def _vectorised_by(typer: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    def choose(plain: Callable[..., Any]) -> Any:
        TWINS[plain.__name__] = extending.intrinsic(typer), inline(plain)
        return TWINS[plain.__name__][not SIMD]

    return choose


def _repeated(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, count)([0] * count))


def _sample(typing: Any, packed: Any, width: Any, places: Any, out: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def every(kind: Any, number: int) -> Any:
            return ir.Constant(kind, [number] * kind.count)

        def address(argument: int, row: int, kind: Any, lane: int = 0) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            start = builder.add(builder.mul(builder.extract_value(array.shape, 1), _I64(row)), values[4])
            return builder.bitcast(builder.gep(array.data, [builder.add(start, _I64(lane))]), kind.as_pointer())

        def neighbours(start: Any) -> list[Any]:
            """The words at `offsets` from `start`, and those to their right: one load for each pair."""
            parts = [ir.VectorType(_I64, GROUP // 2)(ir.Undefined)] * 2
            for place, lane in enumerate(_ORDER):
                pair = builder.load(builder.bitcast(builder.gep(start, [offsets[lane]]), _I64.as_pointer()), align=4)
                parts[place // 4] = builder.insert_element(parts[place // 4], pair, _I32(place % 4))
            low, high = (builder.bitcast(part, _WORDS) for part in parts)
            orders = (ir.Constant(_WORDS, [word + side for word in _LEFT]) for side in (0, 1))
            return [builder.bitcast(builder.shuffle_vector(low, high, order), _HALVES) for order in orders]

        def across(pair: list[Any], byte: int) -> Any:
            left, right = (builder.and_(builder.lshr(n, every(_HALVES, 8 * byte)), every(_HALVES, 255)) for n in pair)
            return builder.add(builder.shl(left, every(_HALVES, 8)), builder.mul(builder.sub(right, left), share_x))

        def lower_share(halves: Any) -> Any:
            product = builder.mul(builder.zext(halves, _PRODUCTS), builder.zext(fine_share_y, _PRODUCTS))
            return builder.trunc(builder.lshr(product, every(_PRODUCTS, 16)), _HALVES)

        offsets = [builder.zext(builder.load(address(2, 0, _I32, lane)), _I64) for lane in range(GROUP)]
        share_x, share_y = (builder.load(address(2, row, _HALVES), align=4) for row in (1, 2))
        fine_share_y = builder.shl(share_y, every(_HALVES, 8))
        data = context.make_array(packed)(context, builder, values[0]).data
        above, below = neighbours(data), neighbours(builder.gep(data, [values[1]]))
        for byte in (0, 1):
            upper, lower = across(above, byte), across(below, byte)
            mixed = builder.add(builder.sub(upper, lower_share(upper)), lower_share(lower))
            for half in (0, 1):
                channel = builder.shuffle_vector(mixed, mixed, ir.Constant(_WORDS, [*range(half, 2 * GROUP, 2)]))
                builder.store(channel, address(3, byte + 2 * half, channel.type), align=2)

    return types.void(packed, types.intp, places, out, types.intp), emit


@_vectorised_by(_sample)
def sample(packed: np.ndarray, width: int, places: np.ndarray, out: np.ndarray, x: int) -> None:
    """Bilinear samples of the four bytes of `packed`, for columns `x` to `x + GROUP` of `places` and `out`.

    In uint32 `places` (3, n) are the upper left neighbour's index, then the 256ths of a pixel to go right and down,
    in both halves of their words. uint16 `out` (4, n) gets each channel in 256ths of a level.
    """
    for column in range(x, x + GROUP):
        at, right, down = places[0, column], places[1, column] & 255, places[2, column] & 255
        for channel in range(4):
            a, b = packed[at] >> 8 * channel & 255, packed[at + 1] >> 8 * channel & 255
            c, d = packed[at + width] >> 8 * channel & 255, packed[at + width + 1] >> 8 * channel & 255
            upper, lower = a * (256 - right) + b * right, c * (256 - right) + d * right
            out[channel, column] = upper - (upper * down >> 8) + (lower * down >> 8)


def _sum_taps(typing: Any, source: Any, starts: Any, weights: Any, start: Any, total: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1, 2, 4)]
        kind = ir.VectorType(context.get_data_type(source.dtype), RUN)
        words = ir.VectorType(ir.IntType(32), RUN)

        def run_at(array: Any, *offsets: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [reduce(builder.add, offsets)]), kind.as_pointer())

        held = cgutils.alloca_once_value(builder, _repeated(builder, values[3], RUN))
        with cgutils.for_range(builder, arrays[2].nitems) as loop:
            pair = builder.gep(arrays[1].data, [builder.add(loop.index, loop.index)])
            places = (builder.load(builder.gep(pair, [loop.index.type(side)])) for side in (0, 1))
            ahead, behind = (builder.load(run_at(arrays[0], place, values[5]), align=2) for place in places)
            weight = _repeated(builder, builder.load(builder.gep(arrays[2].data, [loop.index])), RUN)
            if source.dtype == types.float32:
                builder.store(builder.fadd(builder.load(held), builder.fmul(builder.fadd(ahead, behind), weight)), held)
            else:
                product = builder.mul(builder.zext(builder.add(ahead, behind), words), builder.zext(weight, words))
                upper = builder.trunc(builder.lshr(product, words([16] * RUN)), kind)
                builder.store(builder.add(builder.load(held), upper), held)
        builder.store(builder.load(held), run_at(arrays[3], values[5]), align=2)

    return types.void(source, starts, weights, source.dtype, total, types.intp), emit


@_vectorised_by(_sum_taps)
def sum_taps(
    source: np.ndarray, starts: np.ndarray, weights: np.ndarray, start: Any, total: np.ndarray, x: int
) -> None:
    """`total[x : x + RUN]` = `start` + the weighted pairs of `source` at `starts + x`; uint16 weights are 65536ths."""
    at = np.uint64(x)
    for i in range(np.uint64(RUN)):
        total[at + i] = start
    for tap in range(len(weights)):
        ahead, behind, weight = np.uint64(starts[tap, 0] + x), np.uint64(starts[tap, 1] + x), weights[tap]
        for i in range(np.uint64(RUN)):
            pair = source[ahead + i] + source[behind + i]
            if source.itemsize == 2:
                total[at + i] += np.uint16(np.uint32(np.uint32(np.uint16(pair)) * np.uint32(weight)) >> 16)
            else:
                total[at + i] += pair * weight
