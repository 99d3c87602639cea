"""The mean colour, and the amount of fine detail, in each cell of a grid."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, inline, kernel
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.planar import empty


def thumbnails(frames: Tensor, grid: Grid) -> Tensor:
    """Contiguous uint8 (T, 3, H, W) -> float32 (T, 4, h, w), in levels: red, green, blue and detail.

    Detail is the mean step in green to the pixel on the right plus that to the pixel below. It tells hair and cloth
    from a backdrop of their mean colour.
    """
    count, _, height, width = frames.shape
    rows, columns = grid.shape
    out = empty((count, 4, rows, columns), frames.new_empty(0, dtype=torch.float32))
    if cuda.uses_cuda(frames):
        blocks = (cuda.blocks(rows * columns, 128), count)
        cuda.launch("thumbnails", "thumbnails", blocks, 128, frames, out, height, width, *grid, rows, columns)
    else:
        source, target = frames.numpy(), out.numpy()
        in_parallel(lambda start, stop: _thumbnails(source[start:stop], target[start:stop], *grid), count)
    return out


@inline
def _apart(a: np.uint8, b: np.uint8) -> np.uint8:
    return np.uint8(max(a, b) - min(a, b))


@kernel
def _thumbnails(
    frames: NDArray[np.uint8], out: NDArray[np.float32], top: int, left: int, height: int, width: int, cell: int
) -> None:
    line, totals = np.zeros(width, np.uint32), np.zeros(out.shape[3], np.uint32)
    whole, used = width // cell, -(-width // cell)
    for t in range(len(frames)):
        for c in range(4):
            for y in range(out.shape[2]):
                first = min(y, (height - 1) // cell) * cell
                tall = min(cell, height - first)
                line[:] = 0
                for row in range(first, first + tall):
                    pixels = frames[t, 1 if c == 3 else c, top + row, left : left + width]
                    if c < 3:
                        for x in range(width):
                            line[x] += pixels[x]
                        continue
                    right, below = pixels[1:], frames[t, 1, top + min(row + 1, height - 1), left : left + width]
                    for x in range(width - 1):
                        line[x] += _apart(pixels[x], right[x])
                    for x in range(width):
                        line[x] += _apart(pixels[x], below[x])
                totals[:] = 0
                for offset in range(min(cell, width)):
                    for x in range((width - offset - 1) // cell + 1):
                        totals[x] += line[np.uint64(x * cell + offset)]
                means, share = out[t, c, y], np.float32(1) / np.float32(tall * cell)
                for x in range(whole):
                    means[x] = np.float32(totals[x]) * share
                if whole < used:
                    means[whole] = np.float32(totals[whole]) / np.float32(tall * (width - whole * cell))
                means[used:] = means[used - 1]
