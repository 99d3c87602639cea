"""Gaussian smoothing in whole numbers, so that every device gives the same bytes."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, inline, kernel
from dxm2vts.ops.framewise import upload

MAX_SIZE = 31  # one short of a power of two; kernels/smooth.cu sizes its tiles for it
_TILE = (128, 32)


def smooth(frames: Tensor, size: int, sigma: float) -> Tensor:
    """Filter uint8 (..., H, W) with a `size` x `size` Gaussian, repeating the edge pixels."""
    frames = frames.contiguous()
    if size == 1:
        return frames
    height, width = frames.shape[-2:]
    planes = frames.view(-1, height, width)
    result = torch.empty_like(planes)
    if cuda.uses_cuda(frames):
        grid = (len(planes), cuda.blocks(width, _TILE[0]), cuda.blocks(height, _TILE[1]))
        weights = upload(np.array(_weights(size, sigma), np.int32), frames.device)
        cuda.launch("smooth", "smooth", grid, (_TILE[0], 2), planes, weights, size, height, width, result)
    else:
        source, target, taps = planes.numpy(), result.numpy(), tuple(map(np.uint16, _weights(size, sigma)))
        in_parallel(lambda start, stop: _smooth(source[start:stop], taps, target[start:stop]), len(planes))
    return result.view(frames.shape)


@cache
def _weights(size: int, sigma: float) -> tuple[int, ...]:
    """In 65536ths."""
    curve = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2)
    return tuple(np.rint(65536 * curve / curve.sum()).clip(max=65535).astype(int).tolist())


@inline
def _add_weighted(total: np.uint16, value: np.uint16, weight: np.uint16) -> np.uint16:
    """The upper half of a 16-bit product is one vector instruction."""
    return np.uint16(total + np.uint16(np.uint32(np.uint32(value) * np.uint32(weight)) >> np.uint32(16)))


@kernel
def _smooth(planes: np.ndarray, weights: tuple[np.uint16, ...], result: np.ndarray) -> None:
    """Down, then across, in 256ths of a level. Sums start at `radius` to make up for the truncated products.

    As a tuple, the weights' count is known to the compiler, which unrolls the taps and vectorises the columns.
    """
    count, height, width = planes.shape
    radius = len(weights) // 2
    line = np.empty(width + 2 * radius, np.uint16)
    widened = np.empty((MAX_SIZE + 1, width), np.uint16)  # a ring of the latest rows
    for index in range(count):
        for y in range(-2 * radius, height):
            source, newest = planes[index, min(max(y + radius, 0), height - 1)], widened[(y + 2 * radius) & MAX_SIZE]
            for x in range(width):
                newest[x] = source[x] << 8
            if y < 0:
                continue
            for x in range(width):
                total = np.uint16(radius)
                for tap in range(len(weights)):
                    total = _add_weighted(total, widened[np.uint64((y + tap) & MAX_SIZE), x], weights[tap])
                line[np.uint64(radius + x)] = total
            for x in range(radius):
                line[x], line[radius + width + x] = line[radius], line[radius + width - 1]
            target = result[index, y]
            for x in range(width):
                total = np.uint16(radius + 128)
                for tap in range(len(weights)):
                    total = _add_weighted(total, line[np.uint64(x + tap)], weights[tap])
                target[x] = total >> 8
