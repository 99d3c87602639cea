"""Damp the flicker that noise leaves in soft alpha."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, kernel

F = np.float32
_MOTION = 64  # A change of this many levels to either neighbour is motion, and is left alone.
_BLOCK = 4096  # pixels, whose three frames stay in the cache


def steady(alpha: Tensor) -> None:
    """In place, move each soft value of contiguous uint8 (T, H, W) towards the mean of it and its neighbours in time.

    Both neighbours count alike, so an edge in steady motion stays where it is.
    """
    count, pixels = len(alpha), alpha[0].numel()
    if cuda.uses_cuda(alpha):
        cuda.launch("steady", "steady", cuda.blocks(pixels, 4 * 256), 256, alpha, count, pixels, _MOTION)
    else:
        levels = alpha.numpy().reshape(count, pixels)
        in_parallel(lambda start, stop: _steady(levels, start, stop), cuda.blocks(pixels, _BLOCK))


@kernel
def _steady(alpha: NDArray[np.uint8], start: int, stop: int) -> None:
    before = np.empty(_BLOCK, np.uint8)  # The frame before, as it was.
    for first in range(start * _BLOCK, stop * _BLOCK, _BLOCK):
        for i, level in enumerate(alpha[0, first : first + _BLOCK]):
            before[i] = level
        for t in range(1, len(alpha) - 1):
            row, after = alpha[t, first : first + _BLOCK], alpha[t + 1, first : first + _BLOCK]
            for i in range(len(row)):
                level = F(row[i])
                back, ahead = F(before[i]) - level, F(after[i]) - level
                trust = max(F(_MOTION**2) - max(back * back, ahead * ahead), F(0)) * min(level * (F(255) - level), F(1))
                before[i], row[i] = row[i], np.int32(level + F(0.5) + trust * (back + ahead) * F(1 / 3 / _MOTION**2))
