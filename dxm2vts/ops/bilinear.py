"""Eight bilinear samples of four channels at once: the inner step of the CPU's warps, which no compiler vectorises."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import uint32

from dxm2vts.backend.cpu import kernel

GROUP = 8
_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_WORDS, _HALVES, _PRODUCTS = ir.VectorType(_I32, GROUP), ir.VectorType(_I16, 2 * GROUP), ir.VectorType(_I32, 2 * GROUP)
# Loaded in this order, left and right neighbours part without any crossing the middle of a register.
_ORDER, _LEFT = (0, 1, 4, 5, 2, 3, 6, 7), (0, 2, 8, 10, 4, 6, 12, 14)


@kernel
def pack(frame: np.ndarray, fourth: np.ndarray, packed: np.ndarray, rows: tuple[int, int]) -> None:
    """Put each pixel in `rows` (start, stop) of `frame` (1 or 3, H, W) and of a `fourth` plane in one word."""
    red, green, blue, last = frame[0].ravel(), frame[len(frame) // 2].ravel(), frame[-1].ravel(), fourth.ravel()
    for i in range(np.uint64(rows[0] * frame.shape[2]), np.uint64(rows[1] * frame.shape[2])):
        packed[i] = uint32(red[i]) | uint32(green[i]) << 8 | uint32(blue[i]) << 16 | uint32(last[i]) << 24


@intrinsic
def sample(typing: Any, packed: Any, width: Any, places: Any, out: Any, x: Any) -> Any:
    """Sample `packed` for columns `x` to `x + GROUP` of uint32 `places` (3, n) and uint16 `out` (4, n).

    A place is the upper left neighbour's index, then the 256ths of a pixel to go right and down, in both halves of
    their words. The channels come out in 256ths of a level.
    """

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
