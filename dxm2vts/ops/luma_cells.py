"""The brightness of a sparse grid of small cells."""

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.cpu import kernel
from dxm2vts.backend.cuda import uses_cuda


def luma_cells(frames: Tensor, rows: Tensor, left: int, cell: int, count: int) -> Tensor:
    """Sum 2R + 5G + B of uint8 (T, 3, H, W) into int32 (T, bands, count).

    Band `b` is made of `rows[b]`, and cut into `count` cells of `cell` columns that begin at column `left`.
    """
    if uses_cuda(frames):
        picked = frames[..., left : left + cell * count][:, :, rows]
        red, green, blue = picked.unflatten(4, (count, cell)).sum((3, 5), dtype=torch.int32).unbind(1)
        return blue.add(red, alpha=2).add_(green, alpha=5)
    if not frames.is_contiguous():
        frames = frames.index_select(2, rows.flatten()).contiguous()
        rows = torch.arange(rows.numel()).view(rows.shape)
    sums = torch.empty(len(frames), len(rows), count, dtype=torch.int32)
    _sum_cells(frames.numpy(), rows.numpy(), left, cell, sums.numpy())
    return sums


@kernel
def _sum_cells(frames: np.ndarray, rows: np.ndarray, left: int, cell: int, sums: np.ndarray) -> None:
    columns = np.empty(cell * sums.shape[2], np.int32)
    for t in range(len(frames)):
        for band in range(len(rows)):
            columns[:] = 0
            for y in rows[band]:
                red, green, blue = frames[t, 0, y, left:], frames[t, 1, y, left:], frames[t, 2, y, left:]
                for x in range(len(columns)):
                    columns[x] += 2 * red[x] + 5 * green[x] + blue[x]
            sums[t, band] = 0
            for offset in range(cell):
                for index in range(sums.shape[2]):
                    sums[t, band, index] += columns[np.uint64(index * cell + offset)]
