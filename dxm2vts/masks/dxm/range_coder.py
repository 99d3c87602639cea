"""An adaptive range coder for 32 symbols, each followed by plain bits. One step serves both directions.

A coder is (low, span, position among the stream's 32-bit words); when decoding, `low` is the stream's value less the
low end.
"""

import numpy as np

from dxm2vts.backend.cpu import inline

Coder = tuple[int, int, int]

SYMBOLS = 32
_ROW = 48  # Of a table of models: 33 bounds, how often the model has learnt, and padding.
_USES = SYMBOLS + 1
_TOTAL = 1 << 15
_FINE = 8  # Bounds are kept with this many more bits than they are used with.
_LEAST_SPAN = 1 << 28

_SYMBOLS = np.arange(SYMBOLS)
_TARGETS = ((_SYMBOLS + (_SYMBOLS[:, None] < _SYMBOLS) * (_TOTAL - SYMBOLS)) << _FINE).astype(np.int32).ravel()
_MOST_USES = 255
_RATES = (512 // (np.arange(_MOST_USES + 1) + 1)).astype(np.int32)


def models(weights: np.ndarray, uses: int) -> np.ndarray:
    """A flat table of models from (N, 32) integer weights, which count as `uses` observations."""
    sums = np.cumsum(weights, axis=1)
    table = np.zeros((len(weights), _ROW), np.int32)
    table[:, 1:_USES] = (sums * (_TOTAL - SYMBOLS) // sums[:, -1:] + _SYMBOLS + 1) << _FINE
    table[:, _USES] = uses
    return table.ravel()


@inline
def begin(words: np.ndarray, decoding: bool) -> Coder:
    return words[0] << 28 | words[1] >> 4 if decoding else 0, (_LEAST_SPAN << 32) - 1, 0


@inline
def end(coder: Coder, words: np.ndarray, decoding: bool) -> int:
    """The number of words written or read."""
    low, _, position = coder
    if not decoding:
        words[position] = (low + _LEAST_SPAN - 1) >> 28
        for later in range(position, 0, -1):
            words[later - 1] += words[later] >> 32
    return position + 1


@inline
def step(
    coder: Coder, words: np.ndarray, decoding: bool, table: np.ndarray, model: int, widths: np.ndarray, code: int
) -> tuple[Coder, int]:
    """Write `code`, or read it: a symbol in its five low bits, and `widths[symbol]` plain bits above them."""
    low, span, position = coder
    row, unit, symbol, bits = model * _ROW, span >> 15, code & 31, code >> 5
    if decoding:
        place, symbol = _quotient(low, unit, _TOTAL - 1) << _FINE | 0xFF, 0
        for half in (16, 8, 4, 2, 1):
            symbol += half if table[np.uint64(row + symbol + half)] <= place else 0
    bottom, top = table[np.uint64(row + symbol)] >> _FINE, table[np.uint64(row + symbol + 1)] >> _FINE
    width = widths[np.uint64(symbol)]
    span = unit * (top - bottom) >> width
    if decoding:
        bits = _quotient(low - unit * bottom, span, (1 << width) - 1)
    offset = unit * bottom + span * bits
    low = low - offset if decoding else low + offset
    if span < _LEAST_SPAN:
        if decoding:
            low = low << 32 | (words[position + 1] << 28 | words[position + 2] >> 4) & 0xFFFFFFFF
        else:
            words[np.uint64(position)] = low >> 28  # With its carry, which `end` passes on.
            low = (low & _LEAST_SPAN - 1) << 32
        span, position = span << 32, position + 1
    return (low, span, position), symbol | bits << 5


@inline
def learn(table: np.ndarray, model: int, code: int) -> None:
    uses = table[np.uint64(model * _ROW + _USES)]
    row, target, rate = np.uint64(model * _ROW), np.uint64((code & 31) * SYMBOLS), _RATES[np.uint64(uses)]
    for symbol in range(np.uint64(SYMBOLS)):
        bound = table[row + symbol]
        table[row + symbol] = bound + (np.int32(np.int32(_TARGETS[target + symbol] - bound) * rate) >> 9)
    table[np.uint64(model * _ROW + _USES)] = min(uses + 1, _MOST_USES)


@inline
def _quotient(dividend: int, divisor: int, most: int) -> int:
    """Within 0 to `most` whatever a damaged stream holds."""
    return np.int64(min(np.uint64(dividend) // np.uint64(divisor), np.uint64(most)))  # type: ignore[return-value]
