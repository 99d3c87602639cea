"""A table of 256 bytes applied to pixels, for Numba kernels: 32 at once where the processor has AVX2."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from dxm2vts.backend.cpu import kernel
from dxm2vts.ops.vectors import address, intrinsic

_WIDTH = 32
_BYTES = ir.VectorType(ir.IntType(8), _WIDTH)


@kernel
def look_up(curve: np.ndarray, source: np.ndarray, result: np.ndarray) -> None:
    """`result[:] = curve[source]` for flat, contiguous uint8 arrays, which may be the same."""
    # A shuffle reads a row of 16 entries. Each row holds its change from the one before, within its half of the curve.
    rows = np.empty((16, _WIDTH), np.uint8)
    for row in range(16):
        for lane in range(_WIDTH):
            entry = 16 * row + lane % 16
            rows[row, lane] = curve[entry] ^ (curve[entry - 16] if row % 8 else 0)
    done = 0
    while done + _WIDTH <= len(source) and _shuffle(rows, source, result, done):
        done += _WIDTH
    for i in range(np.uint64(done), np.uint64(len(source))):
        result[i] = curve[source[i]]


@intrinsic
def _shuffle(_: Any, rows: Any, source: Any, result: Any, start: Any) -> Any:
    """Look up 32 bytes from `start`, or return False where the processor cannot."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if "+avx2" not in context.codegen().magic_tuple()[2].split(","):
            return ir.IntType(1)(0)

        def place(array: int, offset: Any) -> Any:
            return address(context, builder, signature.args[array], arguments[array], offset, _BYTES)

        shuffle = builder.module.declare_intrinsic("llvm.x86.avx2.pshuf.b", fnty=ir.FunctionType(_BYTES, [_BYTES] * 2))
        pixels = builder.load(place(1, arguments[3]), align=1)
        index, halves = builder.and_(pixels, _BYTES([127] * _WIDTH)), [_BYTES(None), _BYTES(None)]
        for row in range(8):  # A negative index reads 0, so the changes add up as far as the pixel's own row.
            for half in (0, 1):
                changes = builder.load(place(0, ir.IntType(64)((8 * half + row) * _WIDTH)), align=1)
                halves[half] = builder.xor(halves[half], builder.call(shuffle, [changes, index]))
            index = builder.sub(index, _BYTES([16] * _WIDTH))
        found = builder.select(builder.icmp_signed("<", pixels, _BYTES(None)), halves[1], halves[0])
        builder.store(found, place(2, arguments[3]), align=1)
        return ir.IntType(1)(1)

    return types.boolean(rows, source, result, types.int64), build
