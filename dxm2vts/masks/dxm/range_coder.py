"""An adaptive range coder for 32 symbols. Each step serves both directions, so the two cannot drift apart.

A coder is (low, span, position in the stream); when decoding, `low` holds the stream's value less the low end.
"""

import numpy as np

from dxm2vts.masks.dxm.lanes import LANES, count_up_to, move_towards
from dxm2vts.ops.cpu import inline

Coder = tuple[int, int, int]

ROW = 48  # Of a table of models: 33 bounds, how often the model was used, and padding.
LOOKAHEAD = 3  # A decoder reads this many zeros past the end of the stream.
_USES = LANES + 1
_TOTAL = 1 << 15
_FINE = 8  # Bounds are kept with this many more bits than they are used with.
_WINDOW = 1 << 56
_LEAST_SPAN = 1 << 24

_SYMBOLS = np.arange(LANES)
_TARGETS = ((_SYMBOLS + (_SYMBOLS[:, None] < _SYMBOLS) * (_TOTAL - LANES)) << _FINE).astype(np.int32).ravel()
_MOST_USES = 255
_RATES = 512 // (np.arange(_MOST_USES + 1) + 1)


def models(weights: np.ndarray, uses: int) -> np.ndarray:
    """A flat table of models from (N, 32) integer weights, which count as `uses` observations."""
    sums = np.cumsum(weights, axis=1)
    table = np.zeros((len(weights), ROW), np.int32)
    table[:, 1:_USES] = (sums * (_TOTAL - LANES) // sums[:, -1:] + _SYMBOLS + 1) << _FINE
    table[:, _USES] = uses
    return table.ravel()


@inline
def begin(stream: np.ndarray, decoding: bool) -> Coder:
    low = 0
    for position in range(7 * decoding):
        low = low << 8 | stream[position]
    return low, _WINDOW - 1, 7 * decoding


@inline
def end(coder: Coder, stream: np.ndarray, decoding: bool) -> int:
    """The number of bytes written or read."""
    low, _, position = coder
    if decoding:
        return position - LOOKAHEAD
    return _narrowed(low + _LEAST_SPAN - 1, 1, position, stream, False)[2]


@inline
def code_symbol(
    coder: Coder, stream: np.ndarray, decoding: bool, table: np.ndarray, model: int, symbol: int
) -> tuple[Coder, int]:
    """Write `symbol`, or read it, under a model, which then learns it."""
    low, span, position = coder
    row, unit = model * ROW, span >> 15
    if decoding:
        value = min(np.int64(np.uint64(low) // np.uint64(unit)) & 0xFFFF, _TOTAL - 1)
        symbol = count_up_to(table, row, value << _FINE | 0xFF) - 1
    bottom, top = table[np.uint64(row + symbol)] >> _FINE, table[np.uint64(row + symbol + 1)] >> _FINE
    uses = table[np.uint64(row + _USES)]
    move_towards(table, row, _TARGETS, symbol * LANES, _RATES[np.uint64(uses)])
    table[np.uint64(row + _USES)] = min(uses + 1, _MOST_USES)
    low = low - unit * bottom if decoding else low + unit * bottom
    return _narrowed(low, unit * (top - bottom), position, stream, decoding), symbol


@inline
def code_bits(coder: Coder, stream: np.ndarray, decoding: bool, count: int, bits: int) -> tuple[Coder, int]:
    """Write `count` plain bits, or read them."""
    low, span, position = coder
    unit = span >> count
    if decoding:
        bits = np.int64(np.uint64(low) // np.uint64(unit)) & ((1 << count) - 1)
    low = low - unit * bits if decoding else low + unit * bits
    return _narrowed(low, unit, position, stream, decoding), bits


@inline
def _narrowed(low: int, span: int, position: int, stream: np.ndarray, decoding: bool) -> Coder:
    if span >= _LEAST_SPAN:
        return low, span, position
    if decoding:
        for offset in range(4):
            low = low << 8 | stream[np.uint64(position + offset)]
        return low, span << 32, position + 4
    carry, before = low >> 56, position
    while carry:
        before -= 1
        total = stream[np.uint64(before)] + carry
        stream[np.uint64(before)], carry = total & 0xFF, total >> 8
    for offset in range(4):
        stream[np.uint64(position + offset)] = low >> (48 - 8 * offset) & 0xFF
    return (low & (_LEAST_SPAN - 1)) << 32, span << 32, position + 4
