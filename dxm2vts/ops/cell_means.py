"""The mean colour of each cell of a grid."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.ops import cuda
from dxm2vts.ops.cpu import in_parallel, kernel
from dxm2vts.ops.grid import Grid


def cell_means(frames: Tensor, grid: Grid) -> NDArray[np.uint8]:
    """Contiguous uint8 (T, 3, H, W) -> (T, h, w, 3) on the host, the same from either device."""
    count, _, height, width = frames.shape
    rows, columns = grid.shape
    means = torch.empty((count, rows, columns, 3), dtype=torch.uint8, device=frames.device)
    if cuda.uses_cuda(frames):
        blocks = (cuda.blocks(rows * columns, 128), count)
        cuda.launch("cell_means", "cell_means", blocks, 128, frames, means, height, width, *grid)
        return means.cpu().numpy()
    source, target = frames.numpy(), means.numpy()
    in_parallel(lambda start, stop: _means(source[start:stop], target[start:stop], *grid), count)
    return target


@kernel
def _means(
    frames: NDArray[np.uint8], means: NDArray[np.uint8], top: int, left: int, height: int, width: int, cell: int
) -> None:
    rows, columns = means.shape[1:3]
    line = np.zeros(columns * cell, np.uint16)
    fours = line.view(np.uint64)
    for t in range(len(frames)):
        for c in range(3):
            for y in range(rows):
                tall = min(cell, height - y * cell)
                line[:] = 0
                for row in range(top + y * cell, top + y * cell + tall):
                    pixels = frames[t, c, row, left : left + width]
                    for x in range(width):
                        line[x] += pixels[x]
                for x in range(columns):
                    summed = np.uint64(0)
                    for four in range(x * cell // 4, (x + 1) * cell // 4):
                        # The product's top 16 bits are the sum of four columns, which fits for cells of up to 64.
                        summed += (fours[np.uint64(four)] * np.uint64(0x0001000100010001)) >> np.uint64(48)
                    area = np.uint32(tall * min(cell, width - x * cell))
                    means[t, y, x, c] = np.uint32(summed + (area >> 1)) // area
