"""Gather all that is known about small blocks of pixels, as a row for each, for a network to read."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import inline, kernel
from dxm2vts.ops.grid import Grid

# `kernels/blocks.cu` has the same.
BLOCK, HALO, CONTEXT = 4, 2, 16
SPAN = BLOCK + 2 * HALO
AREA = SPAN**2
# Where each part of a row starts. The rest of the row is 0.
AT_CONTEXT = 3 * AREA
AT_ALPHA = AT_CONTEXT + CONTEXT
AT_SCALES = AT_ALPHA + 9
ROW = 224
_FAINT = 3.0  # levels of contrast, under which noise is not magnified any further

F = np.float32
Floats = NDArray[np.float32]


class Maps(NamedTuple):
    """Contiguous float32, about T frames. Pairs of cells are the grid at half its resolution."""

    axes: Tensor  # (T, 3, 3): from a pixel's RGB to the plate's axes
    plate: Tensor  # (h/2, w/2, 3)
    context: Tensor  # (T, h/2, w/2, 16)
    alpha: Tensor  # (T, rows, columns), for each block


def block_rows(frames: Tensor, grid: Grid, maps: Maps, places: Tensor) -> Tensor:
    """Contiguous uint8 (T, 3, H, W), and int64 (n, 3) of frame, row and column in blocks -> float32 (n, 224).

    A row holds the block's pixels with their halo, less the plate and over their RMS contrast; the context; the 3x3
    blocks' alpha; and the scales of that contrast and of a cell. Maps are read bilinearly, and edges repeat.
    """
    rows, places = maps.axes.new_empty((len(places), ROW)), places.contiguous()
    if cuda.uses_cuda(frames):
        sizes = len(places), *frames.shape[2:], *grid, *maps.plate.shape[:2], *maps.alpha.shape[1:], _FAINT
        cuda.launch("blocks", "block_rows", cuda.blocks(len(places), 4), 128, frames, *maps, places, rows, *sizes)
    else:
        _block_rows(*(part.numpy() for part in (frames, *maps, places, rows)), grid)
    return rows


@inline
def _between(block: int, cell: int, pairs: int) -> tuple[np.uint64, np.uint64, F]:
    """The two pairs of cells either side of a block's middle, and the second's share."""
    at = min(max((F(block) + F(0.5)) * (F(BLOCK / 2) / F(cell)) - F(0.5), F(0)), F(pairs - 1))
    return np.uint64(at), np.uint64(min(int(at) + 1, pairs - 1)), at - F(int(at))


@inline
def _sample(values: Floats, y: tuple, x: tuple, c: int) -> F:
    upper = values[y[0], x[0], c] + x[2] * (values[y[0], x[1], c] - values[y[0], x[0], c])
    lower = values[y[1], x[0], c] + x[2] * (values[y[1], x[1], c] - values[y[1], x[0], c])
    return upper + y[2] * (lower - upper)


@kernel
def _block_rows(
    frames: NDArray[np.uint8],
    axes: Floats,
    plate: Floats,
    context: Floats,
    alpha: Floats,
    places: NDArray[np.int64],
    rows: Floats,
    grid: Grid,
) -> None:
    top, left, height, width, cell = grid
    raw, pixels, squares = np.empty((3, AREA), np.uint8), np.empty(3 * AREA, np.float32), np.empty(AREA, np.float32)
    for n in range(len(places)):
        t, row, column = np.uint64(places[n, 0]), places[n, 1], places[n, 2]
        y, x = row * BLOCK - HALO, column * BLOCK - HALO
        for c in range(3):
            for i in range(SPAN):
                line = np.uint64(top + min(max(y + i, 0), height - 1))
                if 0 <= x <= width - SPAN:
                    for j in range(SPAN):
                        raw[c, i * SPAN + j] = frames[t, c, line, np.uint64(left + x) + np.uint64(j)]
                else:
                    for j in range(SPAN):
                        raw[c, i * SPAN + j] = frames[t, c, line, left + min(max(x + j, 0), width - 1)]
        down, across = _between(row, cell, plate.shape[0]), _between(column, cell, plate.shape[1])
        squares[:] = 0
        for c in range(3):
            r, g, b, behind = axes[t, c, 0], axes[t, c, 1], axes[t, c, 2], _sample(plate, down, across, c)
            for i in range(AREA):
                value = r * F(raw[0, i]) + g * F(raw[1, i]) + b * F(raw[2, i]) - behind
                pixels[c * AREA + i] = value
                squares[i] += value * value
        for i in range(SPAN, AREA):
            squares[i % SPAN] += squares[i]
        contrast = F(math.sqrt(squares[:SPAN].sum() / AREA) + _FAINT)
        scale = F(1) / contrast
        for i in range(3 * AREA):
            rows[n, i] = pixels[i] * scale
        own = context[t]
        for c in range(CONTEXT):
            rows[n, AT_CONTEXT + c] = _sample(own, down, across, c)
        for i in range(3):
            line = np.uint64(min(max(row + i - 1, 0), alpha.shape[1] - 1))
            for j in range(3):
                rows[n, AT_ALPHA + 3 * i + j] = alpha[
                    t, line, np.uint64(min(max(column + j - 1, 0), alpha.shape[2] - 1))
                ]
        rows[n, AT_SCALES], rows[n, AT_SCALES + 1] = math.log(contrast) - 3, min(cell, 8) / 4 - 1
        for i in range(AT_SCALES + 2, ROW):
            rows[n, i] = 0
