"""Blurs. Every kernel is symmetric about its centre and sums to one, so none moves or dims the picture."""

import math

import numpy as np
from numpy import float32, uint64
from torch import Tensor

from dxm2vts.ops import framewise
from dxm2vts.ops.cpu import kernel
from dxm2vts.ops.framewise import levels

_SAMPLES_PER_PIXEL = 16
_PAIRS_PER_PASS = 3


def convolve(frames: Tensor, taps: np.ndarray) -> Tensor:
    """Sum `weight * (frame[p + d] + frame[p - d])` over each frame's `taps` (N, K, 3) of (dx, dy, weight).

    A weight of 0 ends a frame's taps. Edge pixels repeat.
    """
    return framewise.run("blur", "convolve", _convolve, frames, taps)


def gaussian_taps(sigmas: np.ndarray, axis: int) -> np.ndarray:
    """Taps for Gaussians along x (`axis` 0) or y (1), cut at three sigmas."""
    steps = np.arange(math.ceil(3 * sigmas.max()) + 1)
    weights = np.exp(-0.5 * (steps / np.maximum(sigmas, 1e-3)[:, None]) ** 2) * (steps <= np.ceil(3 * sigmas)[:, None])
    weights[:, 0] /= 2
    taps = np.zeros((*weights.shape, 3), float32)
    taps[..., axis], taps[..., 2] = steps, weights / (2 * weights.sum(1, keepdims=True))
    return taps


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
def _convolve(frames: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    count, channels, height, width = frames.shape
    half = levels(frames)[1]
    reach_x = reach_y = 0
    for n in range(count):
        for tap in taps[n]:
            reach_x, reach_y = max(reach_x, abs(int(tap[0]))), max(reach_y, abs(int(tap[1])))
    stride = width + 2 * reach_x
    # A ring of padded rows, which stays in the nearest cache.
    ring_rows = 2 * reach_y + 1
    ring, total = np.zeros(ring_rows * stride, float32), np.empty(width, float32)
    starts = np.zeros((taps.shape[1] + _PAIRS_PER_PASS, 2), uint64)
    weights = np.zeros(len(starts), float32)
    for n in range(count):
        used = 0
        for k in range(taps.shape[1]):
            weights[k] = taps[n, k, 2]
            used += weights[k] > 0
        for channel in range(channels):
            for y in range(-2 * reach_y, height):
                source, first = min(max(y + reach_y, 0), height - 1), (y + 2 * reach_y) % ring_rows * stride
                for x in range(reach_x):
                    ring[first + x] = frames[n, channel, source, 0]
                    ring[first + reach_x + width + x] = frames[n, channel, source, width - 1]
                middle = uint64(first + reach_x)
                for i in range(uint64(width)):
                    ring[middle + i] = frames[n, channel, source, i]
                if y < 0:
                    continue
                centre = (y + reach_y) % ring_rows
                for k in range(used):
                    for side in range(2):
                        row = centre + (1 - 2 * side) * int(taps[n, k, 1])
                        row += ring_rows if row < 0 else -ring_rows if row >= ring_rows else 0
                        starts[k, side] = row * stride + reach_x + (1 - 2 * side) * int(taps[n, k, 0])
                total[:] = half
                for k in range(0, used, _PAIRS_PER_PASS):
                    a, b, c = starts[k, 0], starts[k + 1, 0], starts[k + 2, 0]
                    d, e, f = starts[k, 1], starts[k + 1, 1], starts[k + 2, 1]
                    u, v, w = weights[k], weights[k + 1], weights[k + 2]
                    for i in range(uint64(width)):
                        total[i] = (
                            total[i]
                            + u * (ring[a + i] + ring[d + i])
                            + v * (ring[b + i] + ring[e + i])
                            + w * (ring[c + i] + ring[f + i])
                        )
                for x in range(width):
                    out[n, channel, y, x] = total[x]
