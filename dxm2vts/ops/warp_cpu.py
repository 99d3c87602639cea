"""The CPU's kernels for `ops.warp`."""

import numpy as np
from numpy import float32, int32, uint16, uint32

from dxm2vts.backend.cpu import inline, kernel
from dxm2vts.backend.simd import GROUP, sample
from dxm2vts.ops.framewise import clamp
from dxm2vts.ops.planar import pack

MARGIN_X, MARGIN_Y, SLOPE, CURVE = 6, 7, 8, 9
_HALF = float32(0.5)


@inline
def _high_product(first: int, second: int) -> uint16:
    """The upper half of the product of two 16-bit numbers, which processors take for many at a time."""
    return uint16(uint32(uint32(uint16(first)) * uint32(uint16(second))) >> 16)


@inline
def packed_length(height: int, width: int) -> int:
    """A sample on the last row or column also loads, with no weight, what follows it."""
    return (height + 1) * width + 1


@inline
def _workspace(width: int) -> tuple:
    """For `sample`: a row's places and samples."""
    stride = (width + GROUP - 1) // GROUP * GROUP
    return np.zeros((3, stride), uint32), np.zeros((2, 4, stride), uint16)


@kernel
def _sample_row(
    packed: np.ndarray, view: np.ndarray, y: int, columns: tuple, size: tuple, places: np.ndarray, out: np.ndarray
) -> None:
    """Samples for the `columns` (start, stop) of row `y`, into the start of `out`."""
    (start, stop), (height, width) = columns, size
    step_x, start_x = view[0], view[1] * float32(y) + view[2]
    step_y, start_y = view[3], view[4] * float32(y) + view[5]
    left, top, slope, curve = view[MARGIN_X], view[MARGIN_Y], view[SLOPE], view[CURVE]
    right, bottom = float32(width - 1) - left, float32(height - 1) - top
    for x in range((stop - start + GROUP - 1) // GROUP * GROUP):
        column = float32(int32(start + x))
        wanted = step_x * column + start_x
        at_x = clamp(wanted, left, right)
        at_y = step_y * column + start_y
        if slope:
            past = abs(wanted - at_x)
            at_y -= past * (slope + past * curve)
        at_y = clamp(at_y, top, bottom)
        fine_x, fine_y = uint32(int32(at_x * float32(256) + _HALF)), uint32(int32(at_y * float32(256) + _HALF))
        places[0, x] = (fine_y >> 8) * uint32(width) + (fine_x >> 8)
        places[1, x], places[2, x] = (fine_x & 255) * 0x10001, (fine_y & 255) * 0x10001
    for x in range(0, stop - start, GROUP):
        sample(packed, width, places, out, x)
    if slope and min(step_y * start, step_y * stop) + start_y < top:
        top_row = packed[int(top) * width :]
        for x in range(stop - start):
            column = float32(start + x)
            above = top - (step_y * column + start_y)
            if above > 0 and out[3, x]:
                at_x = clamp(step_x * column + start_x, left, right)
                narrowing = above * (float32(2) * slope + float32(6) * above * curve)
                before, after = max(at_x - narrowing, left), min(at_x + narrowing, right)
                kept = min(top_row[int(before + _HALF)] >> 24, top_row[int(after + _HALF)] >> 24)
                for channel in range(4):
                    out[channel, x] = out[channel, x] * kept // 255


@kernel
def warp_bytes(frames: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    count, _, height, width = frames.shape
    packed = np.zeros(packed_length(height, width), uint32)
    for n in range(count):
        pack(frames[n], frames[n, 0], packed, (np.int64(0), height))
        warp_rows(frames[n], packed, table[n], out[n], np.int64(0), height)


@kernel
def warp_rows(frame: np.ndarray, packed: np.ndarray, views: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    channels, height, width = frame.shape
    places, sampled = _workspace(width)
    for y in range(start, stop):
        for number in range(len(views)):
            _sample_row(packed, views[number], y, (0, width), (height, width), places, sampled[number])
        for channel in range(channels):
            own, result = frame[channel, y], out[channel, y]
            first, second = sampled[0, channel], sampled[1, channel]
            if len(views) == 1:
                for x in range(width):
                    result[x] = uint16(first[x] + 128) >> 8
            else:
                for x in range(width):
                    in_64ths = (first[x] >> 2) + (second[x] >> 2) + (uint16(own[x]) << 6)
                    result[x] = _high_product(in_64ths + 96, 0x5556) >> 6


@kernel
def _outline(alpha: np.ndarray, extents: np.ndarray) -> None:
    """Fill `extents` (H, 2) with the first and last column in which there is a person, in each row or any above it."""
    height, width = alpha.shape
    first, last = width, -1
    for y in range(height):
        before, after = alpha[y, :first], alpha[y, last + 1 :]
        if _any(before):
            first = 0
            while not before[first]:
                first += 1
        if _any(after):
            last = width - 1
            while not alpha[y, last]:
                last -= 1
        extents[y, 0], extents[y, 1] = first, last


@inline
def _any(levels: np.ndarray) -> bool:
    found = np.uint8(0)
    for x in range(len(levels)):
        found = max(found, levels[x])
    return bool(found)


@inline
def _covered(view: np.ndarray, y: int, extents: np.ndarray, width: int) -> tuple[int, int]:
    """Columns of row `y` outside which the person cannot be."""
    lowest = max(view[3] * width, 0) + view[4] * y + view[5]
    row = min(int(clamp(lowest, view[MARGIN_Y], len(extents))) + 2, len(extents) - 1)
    first, last, origin = extents[row, 0] - 2, extents[row, 1] + 2, view[1] * y + view[2]
    if view[0] < 0.01:
        return 0, width
    start = 0 if first < view[MARGIN_X] else int(clamp((first - origin) / view[0], 0, width))
    stop = width if last > width - 1 - view[MARGIN_X] else int(clamp((last - origin) / view[0] + 1, 0, width))
    return start, max(start, stop)


@kernel
def place_bytes(
    person: np.ndarray, alpha: np.ndarray, background: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    count, _, height, width = person.shape
    packed, (places, both) = np.zeros(packed_length(height, width), uint32), _workspace(width)
    sampled, seen, extents = both[0], both[1, 0], np.empty((height, 2), np.int64)
    for n in range(count):
        pack(person[n], alpha[n, 0], packed, (np.int64(0), height))
        _outline(alpha[n, 0], extents)
        view = table[n]
        for y in range(height):
            for channel in range(3):
                for x in range(width):
                    out[n, channel, y, x] = background[n, channel, y, x]
            start, stop = _covered(view, y, extents, width)
            stop = min(width, start + (stop - start + 15) // 16 * 16)  # Whole registers leave no slow remainder.
            _sample_row(packed, view, y, (start, stop), (height, width), places, sampled)
            for x in range(stop - start):
                seen[x] = 0xFFFF - sampled[3, x] - (sampled[3, x] >> 8)
            for channel in range(3):
                front, result = sampled[channel], out[n, channel, y, start:]
                for x in range(stop - start):
                    in_128ths = uint16((front[x] >> 1) + _high_product(uint16(result[x]) << 7, seen[x]) + 64)
                    result[x] = min(uint16(in_128ths >> 7), uint16(255))
