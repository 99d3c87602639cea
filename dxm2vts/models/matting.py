"""The keyer's two small networks: coarse alpha for every cell, and exact alpha for blocks near the outline."""

from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from dxm2vts.ops.blocks import AT_ALPHA, BLOCK, CONTEXT, ROW

CONTRAST, CUES = 4, 12  # channels


class CoarseNet(nn.Module):
    """A U-Net that starts at half the cells' resolution."""

    def __init__(self, widths: tuple[int, ...] = (32, 32, 48, 64, 64)) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.contrast = nn.Conv2d(CONTRAST, widths[0], 4, 2, 1)
        self.cues = nn.Conv2d(CUES, widths[0], 1, bias=False)
        self.shrink = nn.ModuleList(nn.Conv2d(fine, coarse, 3, 2, 1) for fine, coarse in steps)
        self.down = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[1:])
        self.widen = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[1:-1])
        self.context = nn.Conv2d(widths[0], CONTEXT, 3, padding=1)
        self.logits = nn.Conv2d(CONTEXT, 5, 1)

    def forward(self, contrast: Tensor, cues: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(N, 4, h, w) and (N, 12, h/2, w/2) -> alpha's logit (N, 1, h, w); and at half that resolution, the logit of
        its being wrong away from the outline, and 16 channels of context for the refiner."""
        skips = [self.contrast(contrast).add_(self.cues(cues)).relu_()]
        for shrink, down in zip(self.shrink, self.down, strict=True):
            shrunk = shrink(skips[-1]).relu_()
            skips.append(down(shrunk).add_(shrunk).relu_())
        features = skips.pop()
        for level, skip in reversed(list(enumerate(skips))):
            features = F.interpolate(self.widen[level](features), skip.shape[2:]).add_(skip).relu_()
            if level:
                features = self.up[level - 1](features).add_(features).relu_()
        context = F.leaky_relu_(self.context(features), 0.1)
        alpha, risk = self.logits(context).float().mul_(4).split([4, 1], 1)
        return F.pixel_shuffle(alpha.contiguous(), 2), risk, context


class Refiner(nn.Module):
    """A perceptron that corrects a block's coarse alpha, pixel by pixel."""

    def __init__(self, widths: tuple[int, ...] = (128, 96, 96)) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((ROW, *widths)))
        self.out = nn.Linear(widths[-1], BLOCK**2)

    def forward(self, rows: Tensor) -> Tensor:
        """`block_rows` (n, 224) -> alpha (n, 16), not yet clamped."""
        features = rows.to(self.out.weight.dtype)
        for layer in self.hidden:
            features = layer(features).relu_()
        return self.out(features) + rows[:, AT_ALPHA + 4, None]
