"""Cutting a moving crop out of frames, between pixels and on either device."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.errors import InputError


def cut_crops(sample: Mapping[str, Any], size: tuple[int, int]) -> dict[str, Any]:
    """A sample or a batch, with its video, matte and landmarks cut to its "crop" at `size` (H, W).

    The crop stays upright, so a rotation still shows, and follows the person's scale and every shake of the camera.
    """
    if "crop" not in sample:
        raise InputError("expected a sample with a 'crop': give DamascenedClips landmarks=, crop= and no backgrounds")
    result = dict(sample)
    video = result["video"]
    crop, landmarks, aspect = (
        torch.as_tensor(value).as_subclass(Tensor).float().to(video.device, non_blocking=True)
        for value in (result.pop("crop"), result["landmarks"], result["aspect"])
    )
    (left, right), aspect = crop.unbind(-2), aspect[..., None]
    across, down = (right - left).unbind(-1)
    width = torch.hypot(across * aspect, down)
    centre, extent = (left + right) / 2, torch.stack([width / aspect, width * size[0] / size[1]], -1)
    place = centre.reshape(-1, 2), extent.reshape(-1, 2), size
    result["video"] = resample(video.as_subclass(Tensor).flatten(0, -4), *place).unflatten(0, video.shape[:-3])
    matte = result["matte"]
    alpha = resample(matte.alpha.flatten(0, -3)[:, None], *place)
    result["matte"] = matte.moved(alpha.view(*matte.alpha.shape[:-2], *size))
    x, y = ((landmarks - centre[..., None, :]) / extent[..., None, :]).unbind(-1)
    result["landmarks"] = torch.stack([(x + 0.5) * size[1] - 0.5, (y + 0.5) * size[0] - 0.5], -1)
    result["aspect"] = torch.ones_like(result["aspect"]) if isinstance(result["aspect"], Tensor) else 1.0
    return result


def resample(frames: Tensor, centre: Tensor, extent: Tensor, size: tuple[int, int]) -> Tensor:
    """Of `frames` (N, C, H, W), the parts with `centre` and `extent` (N or 1, 2) as (x, y). Edge pixels repeat."""
    across, down = (_weights(centre[:, i], extent[:, i], size[1 - i], frames.shape[3 - i]) for i in (0, 1))
    if not cuda.uses_cuda(frames):  # Finding the part in use would make a GPU wait.
        columns, rows = (_used(weights) for weights in (across, down))
        frames, across, down = frames[..., rows, columns], across[..., columns], down[..., rows]
    with torch.autocast("cuda" if frames.is_cuda else "cpu", enabled=False):
        result = down[:, None] @ frames.float() @ across[:, None].mT
    return result.round_().clamp_(0, 255).byte() if frames.dtype == torch.uint8 else result.to(frames.dtype)


def _weights(centre: Tensor, extent: Tensor, outputs: int, inputs: int) -> Tensor:
    """(N, outputs, inputs): a tent as wide as the larger of the two pixels."""
    step = extent.float()[:, None, None] / outputs
    offsets = torch.arange(outputs, device=centre.device)[:, None] - (outputs - 1) / 2
    positions = (centre.float()[:, None, None] + offsets * step).clamp(0, inputs - 1)
    tent = (
        (torch.arange(inputs, device=centre.device) - positions).abs_().div_(-step.clamp(min=1)).add_(1).clamp_(min=0)
    )
    return tent.div_(tent.sum(-1, keepdim=True))


def _used(weights: Tensor) -> slice:
    used = weights.sum((0, 1)).nonzero()
    return slice(int(used[0]), int(used[-1]) + 1)
