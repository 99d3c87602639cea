"""From the cells' alpha to the pixels': blocks that are surely clear or opaque are filled, and the rest refined."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.models import loading
from dxm2vts.ops.blocks import BLOCK, Maps, block_rows
from dxm2vts.ops.grid import Grid
from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.features import on_axes

_BLOCKS_ON_CPU, _BLOCKS_ON_GPU = 2**11, 2**18  # at once: each takes about 2 kB
_ROUND = 2**8  # blocks; matrix libraries compile a kernel for each new size


def maps_of(alpha: Tensor, context: Tensor, axes: Tensor, plate: Tensor, cell: int) -> Maps:
    """From the coarse network's `alpha` (N, 1, h, w) and `context`, the frames' `axes`, and the halved `plate`."""
    if cell != BLOCK:
        alpha = F.interpolate(alpha, [side * cell // BLOCK for side in alpha.shape[2:]], mode="bilinear")
    parts = axes, on_axes(plate)[0].permute(1, 2, 0), context.permute(0, 2, 3, 1).float(), alpha[:, 0]
    return Maps(*(part.contiguous() for part in parts))


def refine(frames: Tensor, grid: Grid, maps: Maps) -> Tensor:
    """The alpha of the picture in `frames` (N, 3, H, W), without its strips. It waits for the device once."""
    off_centre = maps.alpha - 0.5
    # A row of a block is one word, which makes filling and pasting four times less work.
    words = (off_centre > 0).int().neg_()[:, :, None].repeat(1, 1, BLOCK, 1)
    unknown = (off_centre.abs_() < 0.5 - limit.SURE_ALPHA).nonzero()
    if len(unknown):
        refiner = loading.matting(frames.device)[1]
        places = torch.cat([unknown, unknown[-1:].expand(-len(unknown) % _ROUND, -1)])
        parts = places.split(_BLOCKS_ON_GPU if cuda.uses_cuda(frames) else _BLOCKS_ON_CPU)
        alpha = torch.cat([refiner(block_rows(frames, grid, maps, some)) for some in parts])[: len(unknown)]
        levels = alpha.mul_(255).add_(0.5).clamp_(0, 255).int().byte()
        words[unknown[:, 0], unknown[:, 1], :, unknown[:, 2]] = levels.view(torch.int32)
    return words.flatten(1, 2).view(torch.uint8)[:, : grid.height, : grid.width]
