"""Sequential clustering of colours with running centres, in whole numbers: every device gives the same labels.

A cluster's centre is the mean of its members, rounded to a grey level. A pixel's distance to it is measured twice with
the maximum norm: in (R, G, B), and in the hue space (R-G, G-B, B-R). Among the clusters within both limits, the pixel
joins the one whose greater distance is least, the oldest on a tie. With none it founds a cluster, or joins the nearest
if the table is full. In a later pass it decides again, and leaves its former cluster if it chooses another.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel
from dxm2vts.ops import cluster_cpu

MAX_CLUSTERS = cluster_cpu.NONE
_STRETCH_TABLE_BYTES = 2**29  # on a GPU at one time


class Clustering(NamedTuple):
    labels: Tensor  # uint8 (T, N)
    tables: Tensor  # int64 (T, capacity, 4): the members' sums of red, green and blue, and their count

    @property
    def counts(self) -> Tensor:
        return self.tables[..., 3]

    @property
    def centres(self) -> Tensor:
        """int64 (T, capacity, 3); black for an empty cluster."""
        return (2 * self.tables[..., :3] + self.tables[..., 3:]) // (2 * self.tables[..., 3:]).clamp(min=1)


def distance(colours: Tensor, others: Tensor) -> Tensor:
    """The greater of the two distances between signed integer colours (..., 3)."""
    low, high = (colours - others).aminmax(dim=-1)
    return high.clamp(min=0) - low.clamp(max=0)


def batch_length(frames: Tensor) -> int:
    """How many such frames to cluster at once: a GPU wants a frame for every warp, a CPU wants to stay in cache."""
    pixels = frames.shape[-2] * frames.shape[-1]
    return max(1, 2**29 // pixels) if cuda.uses_cuda(frames) else max(1, 2**21 // pixels) * torch.get_num_threads()


def cluster(
    pixels: Tensor, limits: tuple[int, int], passes: int, capacity: int, starts: Tensor | None = None
) -> Clustering:
    """Cluster each frame of uint8 (T, 3, N) in the order given, within `limits` grey levels in RGB and in hue.

    int32 `starts` (S + 1,) cuts the frame into stretches, which each pass clusters apart, all from the frame's table.
    Their gains and losses are then added to that table, and the clusters they founded go in as if they were pixels.
    """
    pixels = pixels.contiguous()
    count, _, length = pixels.shape
    labels = pixels.new_full((count, length), cluster_cpu.NONE)
    tables = pixels.new_zeros((count, capacity, 4), dtype=torch.int64)
    if cuda.uses_cuda(pixels):
        group = count if starts is None else _STRETCH_TABLE_BYTES // (len(starts) * capacity * 32)
        for parts in zip(*(tensor.split(max(group, 1)) for tensor in (pixels, labels, tables)), strict=True):
            _cluster_cuda(parts[0], parts[1], parts[2], starts, limits, passes)
    else:
        cuts = np.empty(0, np.int32) if starts is None else starts.numpy()
        arrays = pixels.numpy(), labels.numpy(), tables.numpy()

        def work(start: int, stop: int) -> None:
            cluster_cpu.cluster_frames(*(array[start:stop] for array in arrays), cuts, passes, *limits)

        in_parallel(work, count)
    return Clustering(labels, tables)


def _cluster_cuda(
    pixels: Tensor, labels: Tensor, tables: Tensor, starts: Tensor | None, limits: tuple[int, int], passes: int
) -> None:
    (count, length), capacity = labels.shape, tables.shape[1]
    sizes = pixels.new_zeros(count, dtype=torch.int32)
    grid = (count, 1 if starts is None else len(starts) - 1)
    own = (tables, sizes) if starts is None else (tables.new_empty((*grid, capacity, 4)), sizes.new_empty(grid))
    for _ in range(passes):
        cuda.launch("cluster", "walk", grid, 32, pixels, length, starts, tables, sizes, capacity, *limits, labels, *own)
        if starts is not None:
            renamed = labels.new_empty((*grid, capacity))
            cuda.launch("cluster", "merge", count, 32, *own, grid[1], capacity, *limits, tables, sizes, renamed)
            cuda.launch("cluster", "rename_labels", grid, 128, renamed, starts, capacity, length, labels)
