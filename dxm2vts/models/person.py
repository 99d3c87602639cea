"""The person prior: where in a picture the people and their faces are, whatever their colours."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dxm2vts.models.backbone import PATCH, WIDTH, Backbone

LAYERS = (6, 8, 10)
PATCHES = 400
STEPS = 4  # answers along a patch's side


class PersonHead(nn.Sequential):
    """The backbone's features (N, C, h, w) -> logits of person and of face (N, 2, 4 h, 4 w)."""

    def __init__(self, width: int = 48) -> None:
        super().__init__(
            nn.Conv2d(len(LAYERS) * WIDTH, width, 1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1, padding_mode="replicate"),
            nn.ReLU(),
            nn.Conv2d(width, 2 * STEPS**2, 3, padding=1, padding_mode="replicate"),
            nn.PixelShuffle(STEPS),
        )


def patch_features(backbone: Backbone, pictures: Tensor, patches: int = PATCHES) -> Tensor:
    """uint8 (N, 3, H, W) -> float32 (N, C, h, w), over about that many patches."""
    rows = min(max(round(math.sqrt(patches * pictures.shape[2] / pictures.shape[3])), 1), patches)
    size = PATCH * rows, PATCH * round(patches / rows)
    scaled = torch.cat([F.interpolate(one.float(), size, mode="bilinear", antialias=True) for one in pictures.split(1)])
    return backbone(scaled, LAYERS).permute(0, 3, 1, 2)
