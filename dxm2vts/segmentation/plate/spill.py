"""Compositing leaves opaque pixels alone, so a rim that the screen has tinted is made just clear enough to lose it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.ops.blend import DESPILL
from dxm2vts.segmentation.plate import thresholds as limit


def soften_rim(pictures: Tensor, alpha: Tensor, colour: Tensor) -> None:
    """In place on uint8 `alpha` (N, H, W), before a screen of RGB `colour`. It waits for the device once.

    Only the tint that a pixel has over one a little further in counts, so a blue coat keeps its blue edge.
    """
    _, height, width = alpha.shape
    reach = min(limit.RIM_PIXELS, math.ceil(limit.RIM * math.sqrt(height * width)))
    padded = F.pad(alpha, [reach] * 4, value=255)
    corners = (0, reach), (2 * reach, reach), (reach, 0), (reach, 2 * reach)
    sides = [padded[:, top : top + height, left : left + width] for top, left in corners]
    least = torch.minimum(torch.minimum(*sides[:2]), torch.minimum(*sides[2:]))
    t, y, x = (
        least.bitwise_not_().bitwise_and_(alpha).bitwise_and_(128).nonzero().unbind(1)
    )  # Half opaque sets that bit.
    above, below, left, right = (side[t, y, x].float() for side in sides)
    inwards = torch.stack([below - above, right - left])
    down, across = (inwards * (reach / (inwards.abs().amax(0) + 1))).round_().long()
    further = pictures[t, :, (y + down).clamp_(0, height - 1), (x + across).clamp_(0, width - 1)]
    chroma = colour - colour.mean()
    here, within = (pixels.float() @ (chroma / (chroma @ chroma)) for pixels in (pictures[t, :, y, x], further))
    excess = (here - within.relu_() - limit.RIM_TINT[0]).clamp_(0, limit.RIM_TINT[1])
    alpha[t, y, x] = torch.minimum(alpha[t, y, x], excess.mul_(-255 / DESPILL).add_(255).byte())
