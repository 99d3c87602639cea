"""The kinds of tensor that count as pictures: uint8 from 0 to 255, or float from 0 to 1."""

import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.errors import InputError

_OVERSHOOT = 0.25  # Bicubic resizing leaves floats a little outside their range.


def check_frames(
    frames: object, name: str, layout: str, dimensions: tuple[int, ...], channels: tuple[int, ...] = (3,)
) -> None:
    if not isinstance(frames, Tensor):
        raise InputError(f"{name}: expected a tensor {layout}, got {type(frames).__name__}")
    if frames.dtype != torch.uint8 and not frames.is_floating_point():
        raise InputError(f"{name}: expected uint8, or float from 0 to 1, got {frames.dtype}")
    if frames.ndim not in dimensions or frames.shape[-3] not in channels or 0 in frames.shape[-2:]:
        wanted = " or ".join(map(str, channels))
        raise InputError(f"{name}: expected {layout} with {wanted} channels, got {tuple(frames.shape)}")
    if not cuda.uses_cuda(frames) and frames.device.type != "cpu":
        raise InputError(f"{name}: expected a tensor on the CPU or a CUDA device, got {frames.device}")


def check_range(frames: Tensor, name: str) -> None:
    """On a GPU, this waits for float frames. Their extremes will do as well."""
    if frames.is_floating_point() and frames.numel():
        low, high = map(float, frames.detach().aminmax())
        if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
            raise InputError(f"{name}: expected floats from 0 to 1, not yet normalised, got {low:.3g} to {high:.3g}")


def plain(frames: Tensor) -> Tensor:
    """Without torchvision's subclass, and without gradients, which do not pass through compiled kernels."""
    frames = frames if type(frames) is Tensor else frames.as_subclass(Tensor)
    return frames.detach() if frames.requires_grad else frames


def as_bytes(frames: Tensor) -> Tensor:
    return frames if frames.dtype == torch.uint8 else (plain(frames).float() * 255).round_().clamp_(0, 255).byte()


def like(frames: Tensor, model: Tensor) -> Tensor:
    """`frames` in the type of `model`."""
    if frames.dtype == model.dtype:
        return frames
    return (frames / 255 if frames.dtype == torch.uint8 else frames).to(model.dtype)
