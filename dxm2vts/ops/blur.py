"""Blurs. Every kernel is symmetric about its centre and sums to one, so none moves or dims the picture."""

import math

import numpy as np
import torch
from numpy import float32, uint16, uint64
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import kernel
from dxm2vts.backend.simd import RUN, sum_taps
from dxm2vts.ops import framewise

_SAMPLES_PER_PIXEL = 16
_STRIP = 8192  # pixels


def convolve(frames: Tensor, taps: np.ndarray | Tensor) -> Tensor:
    """Sum `weight * (frame[p + d] + frame[p - d])` over each frame's `taps` (N, K, 3) of (dx, dy, weight).

    A weight of 0 ends a frame's taps. Edge pixels repeat.
    """
    if cuda.uses_cuda(frames):
        return framewise.run_on_cuda("blur", "convolve", frames, taps)
    taps = np.asarray(taps)
    if len(frames) == 1 < frames.shape[1]:  # As three grey frames, a still is shared between threads too.
        return convolve(frames.transpose(0, 1), taps.repeat(frames.shape[1], 0)).transpose(0, 1)
    weights = taps[..., 2]
    if frames.dtype == torch.uint8:  # Sums of 16 bits, 8 of them a fraction: a register holds twice as many as floats.
        weights = np.minimum(weights * (1 << 17) + 0.5, 0xFFFF).astype(uint16)
    return framewise.run_on_cpu(_convolve, frames, taps[..., :2].astype(np.int64), weights)


def gaussian_taps(sigmas: np.ndarray, axis: int) -> np.ndarray:
    """Taps for Gaussians along x (`axis` 0) or y (1), cut at three sigmas."""
    steps = np.arange(math.ceil(3 * sigmas.max()) + 1)
    weights = np.exp(-0.5 * (steps / np.maximum(sigmas, 1e-3)[:, None]) ** 2) * (steps <= np.ceil(3 * sigmas)[:, None])
    slight = sigmas < 0.6  # Samples of so narrow a bell miss its spread, which three taps can have exactly.
    weights[slight] = (steps == 0) + (steps == 1) * (sigmas[slight] ** 2 / (2 - 2 * sigmas[slight] ** 2))[:, None]
    weights[:, 0] /= 2
    taps = np.zeros((*weights.shape, 3), float32)
    taps[..., axis], taps[..., 2] = steps, weights / (2 * weights.sum(1, keepdims=True))
    return taps


def field_taps(strength: float = 1) -> np.ndarray:
    """Taps for one frame that mix its two fields equally, which turns their combing into motion blur."""
    return np.array([[0, 0, 0.5 - strength / 4], [0, 1, strength / 4]], float32)


@kernel
def streak_taps(streaks: np.ndarray) -> np.ndarray:
    """Taps for the mean of all bilinear shifts along each streak (N, 2), which runs from -streak/2 to streak/2."""
    taps = np.zeros((len(streaks), int(np.abs(streaks).max()) * 2 + 8, 3), float32)
    longest = 1
    for n in range(len(streaks)):
        if n and streaks[n, 0] == streaks[n - 1, 0] and streaks[n, 1] == streaks[n - 1, 1]:
            for k in range(longest):
                for i in range(3):
                    taps[n, k, i] = taps[n - 1, k, i]
            continue
        end_x, end_y = streaks[n, 0] / 2, streaks[n, 1] / 2
        samples = int(_SAMPLES_PER_PIXEL * (abs(end_x) + abs(end_y))) + 1
        used = 0
        for sample in range(samples):
            x, y = end_x * (sample + 0.5) / samples, end_y * (sample + 0.5) / samples
            for corner in range(4):
                column, row = math.floor(x) + corner % 2, math.floor(y) + corner // 2
                weight = (1 - abs(column - x)) * (1 - abs(row - y)) / (2 * samples)
                if weight > 1e-9:
                    k = max(used - 8, 0)  # The line only moves on, so a tap that it meets again is a recent one.
                    while k < used and (taps[n, k, 0] != column or taps[n, k, 1] != row):
                        k += 1
                    taps[n, k, 0], taps[n, k, 1] = column, row
                    taps[n, k, 2] += weight
                    used = max(used, k + 1)
        longest = max(longest, used)
    return taps[:, :longest]


@kernel
def _convolve(frames: np.ndarray, offsets: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    count, channels, height, width = frames.shape
    fixed = frames.itemsize == 1
    per_level = weights.dtype.type(128 if fixed else 1)
    reach_x = reach_y = 0
    for n in range(count):
        for k in range(offsets.shape[1]):
            reach_x, reach_y = max(reach_x, abs(offsets[n, k, 0])), max(reach_y, abs(offsets[n, k, 1]))
    # A strip of padded rows, which stays in a near cache. In it, a tap is one offset for every pixel.
    stride, strip = width + 2 * reach_x, min(height, max(_STRIP // width + 1, 4 * reach_y))
    padded = np.zeros((strip + 2 * reach_y) * stride + RUN, weights.dtype)
    total, starts = np.empty(strip * stride + RUN, weights.dtype), np.zeros((offsets.shape[1], 2), np.int64)
    for n in range(count):
        used = nonzero = 0
        for k in range(len(starts)):
            centre, offset = reach_y * stride + reach_x, offsets[n, k, 1] * stride + offsets[n, k, 0]
            starts[k, 0], starts[k, 1] = centre + offset, centre - offset
            if weights[n, k]:
                used, nonzero = k + 1, nonzero + 1
        own = weights[n, :used]
        start = weights.dtype.type(128 + min(nonzero // 2, 64) if fixed else 0)  # Each product is rounded down.
        for channel in range(channels):
            for top in range(0, height, strip):
                rows = min(strip, height - top)
                for y in range(rows + 2 * reach_y):
                    source, at = uint64(min(max(top + y - reach_y, 0), height - 1)), uint64(y * stride + reach_x)
                    for x in range(uint64(width)):
                        padded[at + x] = frames[n, channel, source, x] * per_level
                    first, last = padded[at], padded[at + uint64(width - 1)]
                    for x in range(uint64(reach_x)):
                        padded[at - uint64(reach_x) + x], padded[at + uint64(width) + x] = first, last
                for x in range(0, (rows - 1) * stride + width, RUN):
                    sum_taps(padded, starts, own, start, total, x)
                for y in range(rows):
                    target, at = uint64(top + y), uint64(y * stride)
                    for x in range(uint64(width if fixed else 0)):
                        out[n, channel, target, x] = uint16(total[at + x]) >> 8
                    for x in range(uint64(0 if fixed else width)):
                        out[n, channel, target, x] = total[at + x]
