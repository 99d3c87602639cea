"""Lossless coding of grey pictures that are flat nearly everywhere.

A flat stretch costs one symbol. Only pixels next to a change are coded one by one, under a model that their
neighbours choose.
"""

from functools import cache

import numpy as np

from dxm2vts.backend.cpu import inline, kernel
from dxm2vts.masks.dxm.range_coder import SYMBOLS, begin, end, learn, models, step

_MARGIN = 2
_MOST_WORDS_A_PIXEL = 2

# A number is coded as its class and then plain bits. Classes begin at 0, 1, 2, 3, 4, 6, 8, 12, 16, 24...
_SYMBOLS = np.arange(SYMBOLS)
_CLASS_BITS = np.maximum(_SYMBOLS // 2 - 1, 0)
_CLASS_START = np.cumsum(1 << _CLASS_BITS) - (1 << _CLASS_BITS)
_CLASS_OF = (np.searchsorted(_CLASS_START, np.arange(2**14 + 1), "right") - 1).astype(np.uint8)
_RUN_BITS = np.minimum(_CLASS_BITS, 12)
_RUN_MODELS = 8

# Symbols of a soft pixel: 0 and 1 are the nearer and the farther of 0 and 255; the rest, the error's class and sign.
_NEAR, _FAR = 0, 1
_ERROR_CLASS = np.maximum(_SYMBOLS - 1, 0) // 2
_ERROR_BITS, _ERROR_START = _CLASS_BITS[_ERROR_CLASS], _CLASS_START[_ERROR_CLASS]
_NO_BITS = 0 * _SYMBOLS
_ACTIVITIES, _ZONES = 16, 4
_ZONE_OF = np.searchsorted([1, 6, 40], np.minimum(np.arange(256), np.arange(256)[::-1]), "right").astype(np.uint8)
_MODEL_OF_ACTIVITY = _RUN_MODELS + _ZONES * _CLASS_OF[(np.arange(5 * 255 + 1) + 5) // 6]


def _error_codes() -> np.ndarray:
    """The code of each value under each guess. Above the middle the scale is flipped, so both ends share models."""
    guess, value = np.arange(128)[:, None], np.arange(256)
    size = _CLASS_OF[abs(value - guess)]
    codes = 2 * size + 1 + (value <= guess) | (abs(value - guess) - _CLASS_START[size]) << 5
    codes[:, 0], codes[:, 255] = _NEAR, _FAR
    return np.concatenate([codes, codes[::-1, ::-1]]).astype(np.uint16).ravel()


_CODE_OF = _error_codes()


def encode(pictures: np.ndarray) -> tuple[bytes, bool]:
    """Code uint8 (N, H, W); also tell whether they were hard, all 0 and 255."""
    pictures = np.ascontiguousarray(pictures)
    hard = _is_hard(pictures.reshape(-1, pictures.shape[2]))
    room = pictures.size // 64 + _room(pictures.shape[2])
    while True:
        words = np.empty(room, np.int64)
        if (count := _code(pictures, 0, words, _first_models(hard).copy(), hard, False)) >= 0:
            return words[:count].astype(">u4").tobytes(), hard
        room *= 5


def decode(data: bytes, hard: bool, pictures: np.ndarray, skipped: int = 0) -> bool:
    """Fill `pictures` with those in `data` after the first `skipped`; False if it ends too soon."""
    count = len(data) // 4
    words = np.zeros(count + _room(pictures.shape[2]), np.int64)
    words[:count] = np.frombuffer(data, ">u4", count)
    return 0 <= _code(pictures, skipped, words, _first_models(hard).copy(), hard, True) <= count


def longest(pixels: int) -> int:
    """The most bytes that so many pixels can take."""
    return 4 * _room(pixels)


@cache
def _first_models(hard: bool) -> np.ndarray:
    runs = np.tile(np.maximum(256 >> _SYMBOLS, 2), (_RUN_MODELS, 1))
    runs[:, 0] = 2048
    if hard:
        pattern = np.arange(1024)
        votes = (pattern & 1) + (pattern >> 1 & 1) + (pattern >> 2 & 1)
        pixels = np.zeros((1024, SYMBOLS), np.int64)
        pixels[:, 1] = np.array([1, 4, 12, 15])[votes]
        pixels[:, 0] = 16 - pixels[:, 1]
        return np.concatenate([models(runs, 7), models(pixels, 2)])
    scale = _CLASS_START[np.arange(_ACTIVITIES * _ZONES) // _ZONES, None] + 2
    pixels = (scale**3 << (_ERROR_BITS + 12)) // (scale + 2 * _ERROR_START) ** 3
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


@kernel
def _code(pictures: np.ndarray, skipped: int, words: np.ndarray, table: np.ndarray, hard: bool, decoding: bool) -> int:
    """Each direction gets a copy of the walk in which the other's branches are compiled away."""
    if decoding:
        return _walk(pictures, skipped, words, table, hard, np.bool_(True))
    return _walk(pictures, skipped, words, table, hard, np.bool_(False))


@inline
def _walk(pictures: np.ndarray, skipped: int, words: np.ndarray, table: np.ndarray, hard: bool, decoding: bool) -> int:
    """Write `pictures` to `words`, or read them from it. Gives the words used, or -1 if there are too few."""
    count, height, width = pictures.shape
    pixels = pictures.reshape(-1)
    stride = width + 2 * _MARGIN
    rows = np.empty(3 * stride, np.uint8)  # This row and the two above it, in turn, with margins.
    here, above, higher = _MARGIN, stride + _MARGIN, 2 * stride + _MARGIN
    coder = begin(words, decoding)
    for line in range((skipped + count) * height):
        if coder[2] + _MOST_WORDS_A_PIXEL * (width + 2) > len(words):
            return -1
        if line % height == 0:
            rows[:] = 0
        here, above, higher = higher, here, above
        first = (line - skipped * height) * width
        if not decoding:
            for x in range(width):
                rows[np.uint64(here + x)] = pixels[np.uint64(first + x)]
        learning = line < height or line % 4 == 0  # Later pictures are like the first, and learning is slow.
        w = ww = _get(rows, above)
        x, missed = 0, 0
        while x < width:
            n, nw, ne = _get(rows, above + x), _get(rows, above + x - 1), _get(rows, above + x + 1)
            if (w ^ n) | (nw ^ n) | (ne ^ n) == 0:
                stop = _run_end(rows, above + x, above + width + 1, n) - above - 1
                short = 0 if decoding else here + stop - _run_end(rows, here + x, here + stop, n)
                model = min(_get(_CLASS_OF, stop - x) >> 1, 3) + (4 if stop == width else 0)
                size = _get(_CLASS_OF, short)
                code = size | (short - _get(_CLASS_START, size)) << 5
                coder, code = step(coder, words, decoding, table, model, _RUN_BITS, code)
                if learning:
                    learn(table, model, code)
                if decoding:
                    short = min(_get(_CLASS_START, code & 31) + (code >> 5), stop - x)
                    for place in range(here + x, here + stop - short):
                        rows[np.uint64(place)] = n
                x, ww, missed = stop - short, n, 0
                if x == width:
                    break
                ne = _get(rows, above + x + 1)
            value, nne = _get(rows, here + x), _get(rows, higher + x + 1)
            if hard:
                pattern = w & 1 | n & 2 | ne & 4 | nw & 8 | ww & 16 | _get(rows, higher + x) & 32 | nne & 64
                pattern |= _get(rows, higher + x - 1) & 128
                pattern |= (_get(rows, above + x + 2) & 1) << 8 | (_get(rows, above + x - 2) & 1) << 9
                model = _RUN_MODELS + pattern
                coder, code = step(coder, words, decoding, table, model, _NO_BITS, value & 1)
                if decoding:
                    value = 255 if code else 0
            else:
                guess = min(max((14 * w + 10 * n - 7 * nw + 6 * ne - 3 * ww - 4 * nne + 8) >> 4, 0), 255)
                model = _get(_MODEL_OF_ACTIVITY, abs(w - nw) + abs(ne - nw) + 3 * missed) + _get(_ZONE_OF, guess)
                coder, code = step(
                    coder, words, decoding, table, model, _ERROR_BITS, _get(_CODE_OF, guess << 8 | value)
                )
                if decoding:
                    value = _decoded(guess, code)
                missed = abs(value - guess)
            if learning:
                learn(table, model, code)
            if decoding:
                rows[np.uint64(here + x)] = value
            x, ww, w = x + 1, w, value
        for offset in range(1, _MARGIN + 1):
            rows[here - offset], rows[here + width - 1 + offset] = rows[here], rows[here + width - 1]
        if decoding and first >= 0:
            for x in range(width):
                pixels[np.uint64(first + x)] = rows[np.uint64(here + x)]
    return end(coder, words, decoding)


@inline
def _decoded(guess: int, code: int) -> int:
    symbol, flip = code & 31, 255 * (guess >> 7)
    error = _get(_ERROR_START, symbol) + (code >> 5)
    value = (guess ^ flip) + error * (2 * (symbol & 1) - 1)
    is_error = (_FAR - symbol) >> 8
    return (value & is_error | -symbol & ~is_error) & 255 ^ flip


@inline
def _run_end(rows: np.ndarray, start: int, stop: int, value: int) -> int:
    while start + 64 <= stop:  # A loop with no way out vectorises.
        other = np.uint8(0)
        for place in range(np.uint64(64)):
            other = np.uint8(other | rows[np.uint64(start) + place] ^ np.uint8(value))
        if other:
            break
        start += 64
    while start < stop and _get(rows, start) == value:
        start += 1
    return start


@inline
def _get(values: np.ndarray, index: int) -> int:
    """An unsigned index spares the test for a negative one, and a signed result keeps the arithmetic whole."""
    return np.int64(values[np.uint64(index)])  # type: ignore[return-value]


def _room(pixels: int) -> int:
    return _MOST_WORDS_A_PIXEL * (pixels + 2)
