"""What the coarse network is told besides colour."""

import torch
from torch import Tensor

from dxm2vts.segmentation.plate.features import constant, contrast


def carried(features: Tensor, keyframes: list[tuple[Tensor, Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """The prior's logits on other frames, and how much those have changed since it was asked.

    `features` are the frames', at half resolution. Each keyframe is its own, its logits, and how near in time
    each frame is. Every cell follows the keyframe that it still resembles.
    """
    total = logits = change = features.new_zeros(())
    for seen, answer, nearness in keyframes:
        apart = contrast(features, seen).abs_()
        if len(keyframes) == 1:
            return answer.expand(len(features), -1, -1, -1), apart
        weight = nearness[:, None, None, None] / (apart.sum(1, keepdim=True) + 0.5).square_()
        total, logits, change = total + weight, logits + weight * answer, change + weight * apart
    return logits / total, change / total


def cues(logits: Tensor, change: Tensor, plate: Tensor, knows_people: bool) -> Tensor:
    """The coarse network's second input, (N, 12, h/2, w/2). `plate` is at that resolution too."""
    offset, scale = constant(plate, (4.5, 0, 0, 0.7), (1, 2, 2, 1))[..., None, None]
    person, face = logits.split(1, 1)
    parts = [person.clamp(-8, 8) / 4, 2 * person.sigmoid() - 1, face.sigmoid(), change]
    parts += [
        part.expand(len(change), -1, -1, -1) for part in ((plate - offset) * scale, plate[:, :1] * 0 + knows_people)
    ]
    return torch.cat(parts, 1)
