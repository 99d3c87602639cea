"""Exposure, white balance and shading."""

import numpy as np
from numpy import float32, int32, uint8, uint16
from torch import Tensor

from dxm2vts.backend.cpu import kernel
from dxm2vts.ops import framewise

GAMMA, SIDE = 3, 4
_FALLOFF = 0.15  # Side light changes over about this share of the width: across a face.


def grade(frames: Tensor, table: np.ndarray | Tensor) -> Tensor:
    """`min(value * gain * (1 + side * ramp), 1) ** gamma`, with a ramp from -1 at the left to 1 at the right.

    `table` is float32 (N, 5): three gains, gamma and side. A grey frame takes the gain of green.
    """
    return framewise.run("colour", "grade", _grade_bytes if frames.element_size() == 1 else _grade, frames, table)


@kernel
def _shade(gain: float32, side: float32, gains: np.ndarray) -> None:
    for x in range(len(gains)):
        across = (float32(int32(x)) + float32(0.5)) / float32(len(gains)) - float32(0.5)
        gains[x] = gain * (float32(1) + side * across / np.sqrt(across * across + float32(_FALLOFF**2)))


@kernel
def _grade(frames: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    count, channels, height, width = frames.shape
    gains = np.empty(width, float32)
    for n in range(count):
        gamma = table[n, GAMMA]
        for channel in range(channels):
            _shade(table[n, channel if channels == 3 else 1], table[n, SIDE], gains)
            for y in range(height):
                source, result = frames[n, channel, y], out[n, channel, y]
                for x in range(width):
                    result[x] = min(source[x] * gains[x], float32(1))
                for x in range(width if gamma != 1 else 0):
                    result[x] = max(result[x], float32(0)) ** gamma


@kernel
def _grade_bytes(frames: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    count, channels, height, width = frames.shape
    gains, digits = np.empty(width, float32), np.empty((3, width), uint16)  # A gain in base 256, for 16-bit lanes.
    curve = np.empty(256, uint8)
    prepared = (float32(-1), float32(0), float32(0))
    for channel in range(channels):
        for n in range(count):
            gain, gamma, side = wanted = table[n, channel if channels == 3 else 1], table[n, GAMMA], table[n, SIDE]
            if wanted != prepared:
                prepared = wanted
                _shade(gain, side, gains)
                for x in range(width):
                    fixed = int32(min(gains[x], float32(255)) * float32(1 << 16) + float32(0.5))
                    digits[0, x], digits[1, x], digits[2, x] = fixed >> 16, fixed >> 8 & 255, fixed & 255
                for entry in range(256 if gamma != 1 else 0):
                    curve[entry] = 255 * min(entry * (1 if side else gain) / 255, 1) ** gamma + 0.5
            source, result = frames[n, channel], out[n, channel]
            if gamma == 1 or side:
                for y in range(height):
                    for x in range(width):
                        level = source[y, x]
                        part = uint16(level * digits[1, x] + (uint16(level * digits[2, x]) >> 8) + 128) >> 8
                        result[y, x] = min(uint16(level * digits[0, x] + part), uint16(255))
            if gamma != 1:
                before, after = (result if side else source).ravel(), result.ravel()
                for i in range(len(after)):
                    after[i] = curve[before[i]]
