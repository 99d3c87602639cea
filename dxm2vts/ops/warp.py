"""Bilinear affine warps. A matrix (2, 3) takes an output pixel's (x, y, 1) to where it is read; centres are whole."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, serial
from dxm2vts.ops import framewise
from dxm2vts.ops.planar import empty, pack
from dxm2vts.ops.warp_cpu import packed_length, place_bytes, warp_bytes, warp_rows

_VIEW_LENGTH, MARGIN_X = 10, 6


def views(matrices: np.ndarray, edges: np.ndarray | float = 0) -> np.ndarray:
    """The table of views for `matrices` (..., 2 or 3, 3) and `edges` (..., 4): margin x, margin y, slope and curve.

    Reading stops the margins short of the frame's edges, and repeats what is there. At a distance d past a side it
    also moves up by d * (slope + d * curve), which carries a shoulder on, outwards and down. At d past the top, what
    repeats is narrowed by d * (2 * slope + 6 * d * curve) on either side, which rounds off a head.
    """
    table = np.empty((*matrices.shape[:-2], _VIEW_LENGTH), np.float32)
    table[..., :3], table[..., 3:6], table[..., 6:] = matrices[..., 0, :], matrices[..., 1, :], edges
    return table


def warp(frames: Tensor, table: np.ndarray) -> Tensor:
    """Each frame through its view (N, 10). Given (N, 2, 10), the mean of the frame and two views of it."""
    table = table.reshape(len(frames), -1, _VIEW_LENGTH)
    if frames.dtype == torch.uint8:
        if table.shape[:2] == (1, 1) and not cuda.uses_cuda(frames):
            return _warp_still(frames.contiguous(), np.ascontiguousarray(table[0]))
        return framewise.run("warp", "warp", warp_bytes, frames, table, per_thread=1)
    warps = [_sample(frames, view) for view in framewise.upload(table, frames.device).unbind(1)]
    return warps[0] if len(warps) == 1 else sum(warps, frames) / (1 + len(warps))


def _warp_still(still: Tensor, view: np.ndarray) -> Tensor:
    """With only one frame to share out, threads share its rows."""
    out = empty(still.shape, still)
    frame, result = still.numpy()[0], out.numpy()[0]
    packed = np.empty(packed_length(*frame.shape[1:]), np.uint32)
    with serial() if len(packed) < 1e6 else nullcontext():  # Waking a thread would take longer than packing.
        in_parallel(lambda *rows: pack(frame, frame[0], packed, rows), frame.shape[1])
    in_parallel(lambda start, stop: warp_rows(frame, packed, view, result, start, stop), frame.shape[1])
    return out


def place(person: Tensor, alpha: Tensor, background: Tensor, table: np.ndarray) -> Tensor:
    """The premultiplied `person` and `alpha` (N, 1, H, W) through their views, over `background`. All are uint8."""
    return framewise.run("warp", "place", place_bytes, person, alpha, background, table, per_thread=1)


def warp_labels(labels: Tensor, table: np.ndarray) -> Tensor:
    """`labels` (N, C, H, W) of any type through their views, each pixel taking its nearest."""
    height, width = labels.shape[2:]
    x, y, left, right = _positions(framewise.upload(table, labels.device), height, width)
    row = (y + 0.5).long() * width

    def nearest(column: Tensor) -> Tensor:
        index = (row + (column + 0.5).long()).flatten(1)[:, None]
        return labels.flatten(2).gather(2, index.expand(-1, labels.shape[1], -1)).view(labels.shape)

    return nearest(x) * (nearest(left).bool() & nearest(right).bool())


def _positions(table: Tensor, height: int, width: int) -> tuple[Tensor, ...]:
    """Where each pixel is read, and the columns either side of that in which the person must be too."""
    a, b, c, d, e, f, margin_x, margin_y, slope, curve = table[:, :, None, None].unbind(1)
    columns, rows = torch.arange(width, device=table.device), torch.arange(height, device=table.device)[:, None]
    x = a * columns + (b * rows + c)
    inside = x.clamp(margin_x, width - 1 - margin_x)
    past = (x - inside).abs()
    y = d * columns + (e * rows + f)
    above = (margin_y - y).clamp(min=0)
    y = y - past * (slope + past * curve)
    narrowing = above * (2 * slope + 6 * above * curve)
    sides = ((inside + sign * narrowing).clamp(margin_x, width - 1 - margin_x) for sign in (-1, 1))
    return inside, y.clamp(margin_y, height - 1 - margin_y), *sides


def _sample(frames: Tensor, table: Tensor) -> Tensor:
    height, width = frames.shape[2:]
    x, y, _, _ = _positions(table, height, width)
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return torch.nn.functional.grid_sample(frames, grid, padding_mode="border", align_corners=False)
