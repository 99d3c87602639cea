"""Ask the person prior about some frames."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.backend.batches import in_batches
from dxm2vts.models import loading
from dxm2vts.models.person import patch_features
from dxm2vts.ops.grid import Grid


def person_prior(frames: Tensor, grid: Grid) -> Tensor:
    """uint8 (N, 3, H, W) -> the logits of person and of face for each pair of cells, (N, 2, h/2, w/2)."""
    pictures = frames[..., *grid.picture]
    backbone, head = loading.backbone(frames.device), loading.person_head(frames.device)
    logits = torch.cat(in_batches(lambda some: head(patch_features(backbone, pictures[some])), len(frames), 1, frames))
    rows, columns = (max(1, round(side / grid.cell / 2)) for side in pictures.shape[2:])
    past_the_picture = 0, grid.shape[1] // 2 - columns, 0, grid.shape[0] // 2 - rows
    return F.pad(F.interpolate(logits, (rows, columns), mode="bilinear"), past_the_picture, "replicate")
