"""Damp the flicker that noise leaves in soft alpha."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, kernel
from dxm2vts.ops.lanes import WIDTH, load, store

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
    """Each block's changes wait for a frame, since the next frame's must be worked out from the values before them."""
    pixels = alpha.shape[1]
    soft, damped = np.zeros(_BLOCK, np.uint8), np.empty((2, _BLOCK), np.uint8)
    groups, places = soft.view(np.uint64), np.empty((2, _BLOCK // WIDTH), np.int64)
    for first in range(start * _BLOCK, stop * _BLOCK, _BLOCK):
        waiting = 0
        for t in range(1, len(alpha)):
            found, turn = 0, t & 1
            if t < len(alpha) - 1:
                row = alpha[t, first : first + _BLOCK]
                for i in range(len(row)):
                    soft[i] = np.uint8(row[i] + 1) >> 1
                for group in range(-(-len(row) // WIDTH)):
                    places[turn, found] = first + group * WIDTH
                    found += groups[group] != 0
            for index in range(found):
                at = t * pixels + places[turn, index]
                level = load(alpha, at)
                back, ahead = load(alpha, at - pixels) - level, load(alpha, at + pixels) - level
                trust = max(_MOTION**2 - max(back * back, ahead * ahead), 0) * min(level * (255 - level), 1)
                store(
                    damped, turn * _BLOCK + index * WIDTH, level + 0.5 + trust * (back + ahead) * (1 / 3 / _MOTION**2)
                )
            for index in range(waiting):
                place = places[1 - turn, index]
                if place + WIDTH <= pixels:
                    store(alpha, (t - 1) * pixels + place, load(damped, (1 - turn) * _BLOCK + index * WIDTH))
                else:
                    for lane in range(pixels - place):
                        alpha[t - 1, place + lane] = damped[1 - turn, index * WIDTH + lane]
            waiting = found
