"""Soft alpha for the band of cells along the outline.

Near any one cell, person and backdrop are two clouds of colour, and alpha is a linear function of a pixel's colour:
the one that is 0 and 1 at their centres and varies least within them. The steps, on both devices:

1. `moments`: with the guide's rough colours, pick each cell's pure pixels, and sum their colours and squares.
2. `solve`: pool each cell's sums with its neighbours', and solve for the linear function.
3. `alpha`: interpolate the functions between cells, apply them, and sharpen the result by the 3x3 pixels' luma,
   which codecs keep at full resolution where they blur colour.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.ops import cuda
from dxm2vts.ops.cpu import in_parallel
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.unmix_cpu import unmix_frames
from dxm2vts.ops.unmix_tuning import TUNING


def unmix(frames: Tensor, guide: NDArray[np.uint8], grid: Grid) -> Tensor:
    """Contiguous uint8 (T, 3, H, W) and a guide (T, h, w, 8) on the host -> alpha (T, H, W).

    A cell's guide is its label, the person's colour, the backdrop's colour, and the plate's roughness.
    """
    count, _, height, width = frames.shape
    if cuda.uses_cuda(frames):
        return _on_cuda(frames, guide, grid)
    source, alpha = frames.numpy(), np.zeros((count, height, width), np.uint8)
    in_parallel(lambda a, b: unmix_frames(source[a:b], guide[a:b], alpha[a:b], grid, TUNING), count)
    return torch.from_numpy(alpha)


def _on_cuda(frames: Tensor, guide: NDArray[np.uint8], grid: Grid) -> Tensor:
    count, _, height, width = frames.shape
    cells = guide.shape[1] * guide.shape[2]
    tables = guide, TUNING.view(np.float32), np.array([height, width, *grid], np.int32)
    common = [upload(table, frames.device) for table in tables]
    sums, lines = (torch.empty((count, cells, size), dtype=torch.float32, device=frames.device) for size in (20, 4))
    alpha = frames.new_zeros((count, height, width))
    by_cell, by_four = ((cuda.blocks(n, 128), count) for n in (cells, grid.height * cuda.blocks(grid.width, 4)))
    cuda.launch("unmix", "moments", by_cell, 128, frames, *common, sums)
    cuda.launch("unmix", "solve", by_cell, 128, *common, sums, lines)
    cuda.launch("unmix", "alpha", by_four, 128, frames, *common, lines, alpha)
    return alpha
