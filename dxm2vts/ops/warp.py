"""Bilinear affine warps. A matrix (2, 3) takes an output pixel's (x, y, 1) to where it is read; centres are whole."""

import numpy as np
import torch
from numpy import float32, int32, uint32, uint64
from torch import Tensor

from dxm2vts.ops import framewise
from dxm2vts.ops.cpu import inline, kernel
from dxm2vts.ops.framewise import clamp

# A row of a table of views is a matrix and these. Reading stops the margins short of the edges. At a distance d past
# a side it moves up by d * (slope + d * curve), which carries a shoulder on, outwards and down.
MARGIN_X, MARGIN_Y, SLOPE, CURVE, VIEW_LENGTH = 6, 7, 8, 9, 10


def views(matrices: np.ndarray) -> np.ndarray:
    """The table for `matrices` (..., 2 or 3, 3), in which the edge pixels simply repeat."""
    table = np.zeros((*matrices.shape[:-2], VIEW_LENGTH), float32)
    table[..., :3], table[..., 3:6] = matrices[..., 0, :], matrices[..., 1, :]
    return table


def warp(frames: Tensor, table: np.ndarray) -> Tensor:
    """Each frame through its view (N, 10). Given (N, 2, 10), the mean of the frame and two views of it."""
    table = table.reshape(len(frames), -1, VIEW_LENGTH)
    if frames.dtype == torch.uint8:
        return framewise.run("warp", "warp", _warp, frames, table, per_thread=1)
    warps = [_sample(frames, view) for view in framewise.upload(table, frames.device).unbind(1)]
    return warps[0] if len(warps) == 1 else sum(warps, frames) / (1 + len(warps))


def place(person: Tensor, alpha: Tensor, background: Tensor, table: np.ndarray) -> Tensor:
    """The premultiplied `person` and `alpha` (N, 1, H, W) through their views, over `background`. All are uint8."""
    return framewise.run("warp", "place", _place, person, alpha, background, table, per_thread=1)


def warp_labels(labels: Tensor, table: np.ndarray) -> Tensor:
    """`labels` (N, C, H, W) of any type through their views, each pixel taking its nearest."""
    x, y = _positions(framewise.upload(table, labels.device), *labels.shape[2:])
    index = ((y + 0.5).long() * labels.shape[3] + (x + 0.5).long()).flatten(1)[:, None]
    return labels.flatten(2).gather(2, index.expand(-1, labels.shape[1], -1)).view(labels.shape)


def _positions(table: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    a, b, c, d, e, f, margin_x, margin_y, slope, curve = table[:, :, None, None].unbind(1)
    columns, rows = torch.arange(width, device=table.device), torch.arange(height, device=table.device)[:, None]
    x = a * columns + (b * rows + c)
    inside = x.clamp(margin_x, width - 1 - margin_x)
    past = (x - inside).abs()
    y = d * columns + (e * rows + f) - past * (slope + past * curve)
    return inside, y.clamp(margin_y, height - 1 - margin_y)


def _sample(frames: Tensor, table: Tensor) -> Tensor:
    height, width = frames.shape[2:]
    x, y = _positions(table, height, width)
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return torch.nn.functional.grid_sample(frames, grid, padding_mode="border", align_corners=False)


@inline
def _workspace(height: int, width: int) -> tuple:
    """A frame with a pixel's channels in one word, so that two neighbours come in one load; and a row's samples."""
    packed = np.zeros(((height + 1) * width + 4) // 2, uint64)
    pairs = np.lib.stride_tricks.as_strided(packed, ((height + 1) * width,), (4,))
    corners = np.empty((2, width), uint64)
    return packed.view(uint32), pairs, np.empty(width, uint32), np.empty((2, width), float32), corners


@kernel
def _pack(frame: np.ndarray, alpha: np.ndarray, packed: np.ndarray) -> None:
    red, green, blue = frame[0].ravel(), frame[len(frame) // 2].ravel(), frame[-1].ravel()
    fourth = alpha.ravel()
    for i in range(len(red)):
        packed[i] = uint32(red[i]) | uint32(green[i]) << 8 | uint32(blue[i]) << 16 | uint32(fourth[i]) << 24


@kernel
def _fetch(
    pairs: np.ndarray, view: np.ndarray, y: int, height: int, index: np.ndarray, share: np.ndarray, corners: np.ndarray
) -> None:
    """Find and load the four neighbours of each sample of row `y`. Only the loads cannot be vectorised."""
    width = len(index)
    step_x, start_x = view[0], view[1] * float32(y) + view[2]
    step_y, start_y = view[3], view[4] * float32(y) + view[5]
    left, top, slope, curve = view[MARGIN_X], view[MARGIN_Y], view[SLOPE], view[CURVE]
    right, bottom = float32(width - 1) - left, float32(height - 1) - top
    for x in range(width):
        column = float32(int32(x))
        wanted = step_x * column + start_x
        at_x = clamp(wanted, left, right)
        past = abs(wanted - at_x)
        at_y = clamp(step_y * column + start_y - past * (slope + past * curve), top, bottom)
        index[x] = int32(at_y) * int32(width) + int32(at_x)
        share[0, x], share[1, x] = at_x - np.floor(at_x), at_y - np.floor(at_y)
    below = pairs[width:]
    for x in range(width):
        corners[0, x], corners[1, x] = pairs[index[x]], below[index[x]]


@inline
def _bilinear(words: np.ndarray, share: np.ndarray, x: int, channel: int) -> float32:
    shift = 8 * channel
    a, b = float32(int32(words[0, 2 * x] >> shift & 255)), float32(int32(words[0, 2 * x + 1] >> shift & 255))
    c, d = float32(int32(words[1, 2 * x] >> shift & 255)), float32(int32(words[1, 2 * x + 1] >> shift & 255))
    upper, lower = a + (b - a) * share[0, x], c + (d - c) * share[0, x]
    return upper + (lower - upper) * share[1, x]


@kernel
def _warp(frames: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    count, channels, height, width = frames.shape
    packed, pairs, index, share, corners = _workspace(height, width)
    words, total = corners.view(uint32), np.empty((3, width), float32)
    own = float32(table.shape[1] > 1)
    weight = float32(1) / (float32(table.shape[1]) + own)
    for n in range(count):
        _pack(frames[n], frames[n, 0], packed)
        for y in range(height):
            for channel in range(channels):
                for x in range(width):
                    total[channel, x] = own * float32(frames[n, channel, y, x])
            for view in table[n]:
                _fetch(pairs, view, y, height, index, share, corners)
                for x in range(width):
                    red, green = _bilinear(words, share, x, 0), _bilinear(words, share, x, 1)
                    total[2, x] += _bilinear(words, share, x, 2)
                    total[0, x] += red
                    total[1, x] += green
            for channel in range(channels):
                for x in range(width):
                    out[n, channel, y, x] = int32(total[channel, x] * weight + float32(0.5))


@inline
def _over(person: float32, behind: np.uint8, seen: float32) -> int32:
    return int32(min(person + float32(behind) * seen, float32(255)) + float32(0.5))


@kernel
def _place(person: np.ndarray, alpha: np.ndarray, background: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    count, _, height, width = person.shape
    packed, pairs, index, share, corners = _workspace(height, width)
    words, sampled = corners.view(uint32), np.empty((4, width), float32)
    for n in range(count):
        _pack(person[n], alpha[n, 0], packed)
        for y in range(height):
            _fetch(pairs, table[n], y, height, index, share, corners)
            for x in range(width):
                red, green = _bilinear(words, share, x, 0), _bilinear(words, share, x, 1)
                blue, cover = _bilinear(words, share, x, 2), _bilinear(words, share, x, 3)
                sampled[0, x], sampled[1, x], sampled[2, x] = red, green, blue
                sampled[3, x] = float32(1) - cover * float32(1 / 255)
            for channel in range(3):
                for x in range(width):
                    out[n, channel, y, x] = _over(sampled[channel, x], background[n, channel, y, x], sampled[3, x])
