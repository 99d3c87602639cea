"""Exposure, white balance and shading."""

import math

import numpy as np
from numpy import float32, int32
from torch import Tensor

from dxm2vts.ops import framewise
from dxm2vts.ops.cpu import kernel
from dxm2vts.ops.framewise import clamp, levels

GAMMA, SIDE, GRADE_LENGTH = 3, 4, 5
_FALLOFF = 0.15  # Side light changes over about this share of the width: across a face.


def grade(frames: Tensor, table: np.ndarray | Tensor) -> Tensor:
    """`min(value * gain, white) ** gamma * (1 + side * ramp)`, where the ramp goes from -1 at the left to 1.

    `table` is float32 (N, 5): three gains, gamma and side. A grey frame takes the gain of green.
    """
    return framewise.run("colour", "grade", _grade, frames, table)


@kernel
def _grade(frames: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    count, channels, height, width = frames.shape
    white, half = levels(frames)
    shading, curve = np.empty(width, float32), np.empty(256, frames.dtype)
    for n in range(count):
        gamma, side = table[n, GAMMA], table[n, SIDE]
        for x in range(width):
            across = (x + 0.5) / width - 0.5
            shading[x] = 1 + side * across / math.sqrt(across**2 + _FALLOFF**2)
        for channel in range(channels):
            gain, plane, result = table[n, channel if channels == 3 else 1], frames[n, channel], out[n, channel]
            if gamma == 1:
                for y in range(height):
                    for x in range(width):
                        value = min(float32(plane[y, x]) * gain, white)
                        result[y, x] = min(value * shading[x], white) + half
            elif frames.itemsize == 1 and side == 0:
                for level in range(256):
                    curve[level] = white * min(level * gain / white, 1) ** gamma + half
                for y in range(height):
                    for x in range(width):
                        result[y, x] = curve[int32(plane[y, x])]
            else:
                for y in range(height):
                    for x in range(width):
                        value = white * clamp(float32(plane[y, x]) * gain / white, float32(0), float32(1)) ** gamma
                        result[y, x] = min(value * shading[x], white) + half
