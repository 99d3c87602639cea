"""Only a body is carried on past the frame's side. Hair that reaches it would be drawn out into long arcs."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dxm2vts.backend import cuda
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.warp import MARGIN_X

_RUN, _FADE = 0.015, 0.012  # shares of the height and of the width


def without_wisps(layers: list[Tensor], views: np.ndarray) -> list[Tensor]:
    """`layers`, each (N, C, H, W) with the alpha last, fading out towards those sides where the alpha is thin."""
    alpha, margins = layers[-1], views[:, MARGIN_X]
    height, width = alpha.shape[2:]
    fade, run, result = max(1.0, _FADE * width), math.ceil(_RUN * height), layers
    strip = min(math.ceil(margins.max() + 1 + fade), width // 2)
    ramp = ((margins[:, None] + 1 + fade - np.arange(strip)) / fade).clip(0, 1) * (margins[:, None] > 0)
    sides = (slice(0, strip), margins, ramp), (slice(width - strip, width), width - 1 - margins, ramp[:, ::-1])
    for part, columns, weights in sides if margins.any() else ():
        index = upload(np.rint(columns).astype(np.int64), alpha.device).view(-1, 1, 1, 1)
        edge = alpha.gather(3, index.expand(-1, 1, height, 1))
        if not cuda.uses_cuda(alpha) and not edge.any():
            continue
        # Round a shoulder's own outline half of a run is solid, and all of that stays.
        solid = functional.avg_pool2d(edge.float(), (2 * run + 1, 1), 1, (run, 0), count_include_pad=False)
        thin = solid.mul_(-1 / 40).add_(3).clamp_(0, 1)
        thin = thin * (edge.amax(2, keepdim=True) > 0)
        kept = 1 - thin * upload(weights.astype(np.float32), alpha.device)[:, None, None]
        result = [layer.clone() for layer in layers] if result is layers else result
        for layer in result:
            layer[..., part] = torch.round(layer[..., part] * kept)
    return result
