"""Scaling frames."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dxm2vts.ops import cuda


def resize(frames: Tensor, size: Sequence[int]) -> Tensor:
    """`frames` (N, C, H, W) at `size` (h, w), through a tent filter as wide as the larger of the two pixels."""
    if list(frames.shape[2:]) == list(size):
        return frames
    if cuda.uses_cuda(frames) and frames.dtype == torch.uint8:
        return resize(frames.float(), size).add_(0.5).byte()
    return torch.nn.functional.interpolate(frames, tuple(size), mode="bilinear", antialias=True).contiguous()
