"""Hard alpha, from labels or from colour bounds."""

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, kernel

_BLOCK, _PER_BLOCK = 256, 4096


def look_up(labels: Tensor, values: Tensor) -> Tensor:
    """`values[t, labels[t]]` for uint8 `labels` (T, N) and uint8 `values` (T, K)."""
    labels, values = labels.contiguous(), torch.nn.functional.pad(values, (0, 256 - values.shape[1]))
    count, length = labels.shape
    result = torch.empty_like(labels)
    if cuda.uses_cuda(labels):
        grid = (count, cuda.blocks(length, _PER_BLOCK))
        cuda.launch("hard_key", "look_up", grid, _BLOCK, labels, values, length, result)
    elif length:
        source, tables, target = labels.numpy()[:, None], values.numpy(), result.numpy()[:, None]
        in_parallel(lambda start, stop: [cv2.LUT(source[t], tables[t], target[t]) for t in range(start, stop)], count)
    return result


def outside_bounds(frames: Tensor, low: tuple[int, ...], high: tuple[int, ...]) -> Tensor:
    """255 where a channel of uint8 (T, 3, H, W) lies outside its inclusive bounds, and 0 elsewhere."""
    pixels = frames.contiguous().flatten(2)
    count, _, length = pixels.shape
    result = pixels.new_empty((count, length))
    if cuda.uses_cuda(frames):
        grid = (count, cuda.blocks(length, _PER_BLOCK))
        cuda.launch("hard_key", "outside_bounds", grid, _BLOCK, pixels, *low, *high, length, result)
    else:
        source, target, bounds = pixels.numpy(), result.numpy(), np.array([low, high], np.uint8)
        in_parallel(lambda start, stop: _outside_bounds(source[start:stop], bounds, target[start:stop]), count)
    return result.view(count, *frames.shape[2:])


@kernel
def _outside_bounds(frames: np.ndarray, bounds: np.ndarray, result: np.ndarray) -> None:
    (red_low, green_low, blue_low), (red_high, green_high, blue_high) = bounds
    for t in range(len(frames)):
        for i in range(frames.shape[2]):
            red, green, blue = frames[t, 0, i], frames[t, 1, i], frames[t, 2, i]
            below = (red < red_low) | (green < green_low) | (blue < blue_low)
            result[t, i] = 255 * (below | (red > red_high) | (green > green_high) | (blue > blue_high))
