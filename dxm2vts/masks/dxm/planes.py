"""Lossless coding of grey pictures that are flat nearly everywhere.

A flat stretch costs one symbol. Only pixels next to a change are coded one by one, under a model that their
neighbours choose.
"""

from functools import cache

import numpy as np

from dxm2vts.masks.dxm.lanes import LANES, count_equal
from dxm2vts.masks.dxm.range_coder import LOOKAHEAD, begin, code_bits, code_symbol, end, models
from dxm2vts.ops.cpu import inline, kernel

_MARGIN = 2
_MOST_BYTES_A_PIXEL = 8

# A number is coded as its class and then plain bits. Classes begin at 0, 1, 2, 3, 4, 6, 8, 12, 16, 24...
_CLASS_BITS = np.maximum(np.arange(LANES) // 2 - 1, 0)
_CLASS_START = np.cumsum(1 << _CLASS_BITS) - (1 << _CLASS_BITS)
_CLASS_OF = (np.searchsorted(_CLASS_START, np.arange(2**14 + 1), "right") - 1).astype(np.uint8)

# Symbols of a soft pixel: 0 and 1 are the nearer and the farther of 0 and 255; the rest, the error's class and sign.
_NEAR, _FAR = 0, 1
_ACTIVITIES = 16
_ZONES = 4
_ZONE_OF = np.searchsorted([1, 6, 40], np.arange(128), "right").astype(np.uint8)
_RUN_MODELS = 8


def encode(pictures: np.ndarray) -> tuple[bytes, bool]:
    """Code uint8 (N, H, W); also tell whether they were hard, all 0 and 255."""
    pictures = np.ascontiguousarray(pictures)
    hard = _is_hard(pictures.reshape(-1, pictures.shape[2]))
    room = pictures.size // 8 + longest(pictures.shape[2])
    while True:
        stream = np.empty(room, np.uint8)
        if (length := _code(pictures, 0, stream, _first_models(hard).copy(), hard, False)) >= 0:
            return stream[:length].tobytes(), hard
        room *= 10


def decode(data: bytes, hard: bool, pictures: np.ndarray, skipped: int = 0) -> bool:
    """Fill `pictures` with those in `data` after the first `skipped`; False if it ends too soon."""
    stream = np.zeros(len(data) + LOOKAHEAD + 8 + longest(pictures.shape[2]), np.uint8)
    stream[: len(data)] = np.frombuffer(data, np.uint8)
    return 0 <= _code(pictures, skipped, stream, _first_models(hard).copy(), hard, True) <= len(data)


def longest(pixels: int) -> int:
    """The most bytes that so many pixels can take."""
    return _MOST_BYTES_A_PIXEL * (pixels + 1)


@cache
def _first_models(hard: bool) -> np.ndarray:
    runs = np.tile(np.maximum(256 >> np.arange(LANES), 2), (_RUN_MODELS, 1))
    runs[:, 0] = 2048
    if hard:
        pattern = np.arange(1024)
        votes = (pattern & 1) + (pattern >> 1 & 1) + (pattern >> 2 & 1)
        pixels = np.zeros((1024, LANES), np.int64)
        pixels[:, 1] = np.array([1, 4, 12, 15])[votes]
        pixels[:, 0] = 16 - pixels[:, 1]
        return np.concatenate([models(runs, 7), models(pixels, 2)])
    classes = (np.arange(LANES) - 1) // 2
    scale = _CLASS_START[np.arange(_ACTIVITIES * _ZONES) // _ZONES, None] + 2
    pixels = (scale**3 << (_CLASS_BITS[classes] + 12)) // (scale + 2 * _CLASS_START[classes]) ** 3
    total = pixels[:, 2:].sum(axis=1)
    pixels[:, _NEAR] = 4 * total >> 3 * (np.arange(len(pixels)) % _ZONES)
    pixels[:, _FAR] = total >> 7
    return np.concatenate([models(runs, 7), models(pixels, 23)])


@kernel
def _is_hard(rows: np.ndarray) -> bool:
    for row in rows:
        largest = np.uint8(0)
        for x in range(len(row)):
            largest = max(largest, np.uint8(row[x] + np.uint8(1)))
        if largest > 1:
            return False
    return True


@inline
def _run_end(rows: np.ndarray, start: int, stop: int, value: int) -> int:
    while start < stop:
        count = count_equal(rows, start, value)
        if count < LANES:
            return min(start + count, stop)
        start += LANES
    return stop


@inline
def _get(rows: np.ndarray, index: int) -> int:
    return np.int64(rows[np.uint64(index)])


@kernel
def _code(pictures: np.ndarray, skipped: int, stream: np.ndarray, table: np.ndarray, hard: bool, decoding: bool) -> int:
    """Each direction gets a copy of the walk in which the other's branches are compiled away."""
    if decoding:
        return _walk(pictures, skipped, stream, table, hard, np.bool_(True))
    return _walk(pictures, 0 * skipped, stream, table, hard, np.bool_(False))


@inline
def _walk(pictures: np.ndarray, skipped: int, stream: np.ndarray, table: np.ndarray, hard: bool, decoding: bool) -> int:
    """Write `pictures` to `stream`, or read them from it. Gives the bytes used, or -1 if `stream` is too short."""
    count, height, width = pictures.shape
    pixels = pictures.reshape(-1)
    stride = width + 2 * _MARGIN + LANES
    rows = np.empty(3 * stride, np.uint8)  # This row and the two above it, in turn, with margins.
    coder = begin(stream, decoding)
    here, above, higher = _MARGIN, stride + _MARGIN, 2 * stride + _MARGIN
    for line in range(-skipped * height, count * height):
        if coder[2] + _MOST_BYTES_A_PIXEL * (width + 1) > len(stream):
            return -1
        if line % height == 0:
            rows[:] = 0
        here, above, higher = higher, here, above
        if not decoding:
            for x in range(width):
                rows[np.uint64(here + x)] = pixels[np.uint64(line * width + x)]
        w = ww = _get(rows, above)
        x, missed = 0, 0
        while x < width:
            n, nw, ne = _get(rows, above + x), _get(rows, above + x - 1), _get(rows, above + x + 1)
            if (w ^ n) | (nw ^ n) | (ne ^ n) == 0:
                stop = _run_end(rows, above + x, above + width + 1, n) - above - 1
                short = 0 if decoding else here + stop - _run_end(rows, here + x, here + stop, n)
                model = min(_get(_CLASS_OF, stop - x) >> 1, 3) + (4 if stop == width else 0)
                coder, size = code_symbol(coder, stream, decoding, table, model, _get(_CLASS_OF, short))
                if size:
                    coder, bits = code_bits(coder, stream, decoding, _CLASS_BITS[size], short - _CLASS_START[size])
                    short = min(_CLASS_START[size] + bits, stop - x)
                if decoding:
                    for place in range(here + x, here + stop - short):
                        rows[np.uint64(place)] = n
                x, ww, missed = stop - short, n, 0
                if x == width:
                    break
                ne = _get(rows, above + x + 1)
            value, nn = _get(rows, here + x), _get(rows, higher + x)
            nne = _get(rows, higher + x + 1)
            if hard:
                pattern = w & 1 | n & 2 | ne & 4 | nw & 8 | ww & 16 | nn & 32 | nne & 64
                pattern |= _get(rows, higher + x - 1) & 128
                pattern |= (_get(rows, above + x + 2) & 1) << 8 | (_get(rows, above + x - 2) & 1) << 9
                coder, symbol = code_symbol(coder, stream, decoding, table, _RUN_MODELS + pattern, value & 1)
                value = 255 if symbol else 0
            else:
                guess = min(max((15 * w + 9 * n - 7 * nw + 6 * ne - 3 * ww - 4 * nne + 8) >> 4, 0), 255)
                flip = 255 * (guess >> 7)  # The two ends of the scale share their models.
                activity = (abs(w - nw) + abs(n - nw) + abs(ne - n) + abs(n - nn) + 4 * missed + 7) >> 3
                model = _get(_CLASS_OF, min(activity, 255)) * _ZONES + _get(_ZONE_OF, guess ^ flip)
                error = (value ^ flip) - (guess ^ flip)
                size = _get(_CLASS_OF, abs(error))
                symbol = 2 * size + 1 + (error <= 0)
                symbol = _NEAR if value == flip else _FAR if value ^ flip == 255 else symbol
                coder, symbol = code_symbol(coder, stream, decoding, table, _RUN_MODELS + model, symbol)
                size = np.uint64(max(symbol - 1, 0) >> 1)
                bits = (abs(error) - _CLASS_START[size]) & ((1 << _CLASS_BITS[size]) - 1)
                coder, bits = code_bits(coder, stream, decoding, _CLASS_BITS[size], bits)
                if decoding:
                    error = _CLASS_START[size] + bits
                    value = (guess ^ flip) + (error if symbol & 1 else -error)
                    value = (value & 255 if symbol > _FAR else 255 * symbol) ^ flip
                missed = abs(value - guess)
            rows[np.uint64(here + x)] = value
            x, ww, w = x + 1, w, value
        for offset in range(1, _MARGIN + 1):
            rows[here - offset], rows[here + width - 1 + offset] = rows[here], rows[here + width - 1]
        if decoding and line >= 0:
            for x in range(width):
                pixels[np.uint64(line * width + x)] = rows[np.uint64(here + x)]
    return end(coder, stream, decoding)
