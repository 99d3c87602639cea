"""A user's clip as the frames that everything else takes."""

import torch
from torch import Tensor

from dxm2vts.errors import InputError

SMALLEST_SIDE = 8


def as_frames(clip: Tensor) -> Tensor:
    """A clip or a still, uint8 or float from 0 to 1 -> uint8 (T, 3, H, W)."""
    if not isinstance(clip, Tensor) or clip.ndim not in (3, 4) or clip.shape[-3] != 3:
        got = f"shape {tuple(clip.shape)}" if isinstance(clip, Tensor) else type(clip).__name__
        raise InputError(f"clip: expected an RGB tensor of shape (T, 3, H, W) or (3, H, W), got {got}")
    if min(clip.shape[-2:]) < SMALLEST_SIDE:
        raise InputError(
            f"clip: expected frames of {SMALLEST_SIDE} pixels a side or more, got {tuple(clip.shape[-2:])}"
        )
    clip = clip.detach().as_subclass(Tensor)
    if clip.is_floating_point():
        if clip.numel() and not (clip.min() >= -0.01 and clip.max() <= 1.01):
            raise InputError(f"clip: expected floats from 0 to 1, got {clip.min():g} to {clip.max():g}")
        clip = (clip.float() * 255).round_().clamp_(0, 255).byte()
    elif clip.dtype != torch.uint8:
        raise InputError(f"clip: expected uint8, or floats from 0 to 1, got {clip.dtype}")
    return clip if clip.ndim == 4 else clip[None]
