"""Five points in a square view of a face. A point is a complex number, x + iy, so a product turns and scales it."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dxm2vts.models.backbone import PATCH, WIDTH

LAYERS = (3, 6, 8)
SIDE = 10 * PATCH
POINTS = 5
MIRRORED = [1, 0, 2, 4, 3]
SPAN = 2.7  # a view's side, in a frontal face's eye distances


class View(NamedTuple):
    """A square in a frame. Within it, points run from -0.5 to 0.5 both ways."""

    centre: complex
    across: complex  # from its left side to its right

    @classmethod
    def of(cls, points: np.ndarray) -> Self:
        """Upright about a face. Its size goes mostly by the drop from eyes to mouth, which a turn of the head keeps."""
        eyes, mouth, between = points[:2].mean(), points[3:].mean(), points[1] - points[0]
        level = (mouth - eyes) / 1.1j
        size = max((abs(level) + max(abs(level), abs(between))) / 2, 1)
        return cls(complex(eyes + mouth) / 2, complex(SPAN * size * np.exp(1j * np.angle(level + between))))

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return self.centre + self.across * points

    def from_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.across

    def cut(self, planes: np.ndarray, side: int) -> np.ndarray:
        """uint8 (C, H, W) -> (C, side, side), with the frame's edge drawn outwards."""
        step, reach = self.across / side, (abs(self.across.real) + abs(self.across.imag)) * 0.52 + 2
        shrink = max(1, min(math.floor(abs(step) + 0.4), *planes.shape[1:]))  # Averaged first, against aliasing.

        def span(middle: float, length: int) -> slice:
            start = min(max(int(middle - reach), 0), length - shrink)
            return slice(start, start + max(1, (min(int(middle + reach), length) - start) // shrink) * shrink)

        rows, columns = span(self.centre.imag, planes.shape[1]), span(self.centre.real, planes.shape[2])
        origin = complex(columns.start, rows.start) + (1 + 1j) * (shrink - 1) / 2
        first = self.centre - step * (1 + 1j) * (side - 1) / 2 - origin
        matrix = np.array([[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]]) / shrink
        out = np.empty((len(planes), side, side), np.uint8)
        for plane, target in zip(planes[:, rows, columns], out, strict=True):
            small = cv2.resize(plane, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
            cv2.warpAffine(
                small, matrix, (side, side), target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
            )
        return out


class FaceHead(nn.Module):
    """Each patch says where each point lies from it, and how much its word should count."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(len(LAYERS) * WIDTH, width, 1)
        self.mix = nn.Conv2d(width, width, 3, padding=1)
        self.votes = nn.Conv2d(width, 3 * POINTS, 3, padding=1)
        self.presence = nn.Linear(2 * width, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """(N, h, h, C) -> points in the view (N, 5, 2) and the logit of there being a face (N,); and for fitting, the
        patches' votes (N, 5, 2, h h) and their weights' logits (N, 5, h h)."""
        hidden = self.narrow(features.permute(0, 3, 1, 2))
        hidden = hidden + F.gelu(self.mix(F.gelu(hidden)))
        weights, offsets = self.votes(hidden).flatten(2).unflatten(1, (POINTS, 3)).split([1, 2], 2)
        votes = patch_centres(features) + offsets / features.shape[1]
        pooled = torch.cat([hidden.mean((2, 3)), hidden.amax((2, 3))], 1)
        return (votes * weights.softmax(3)).sum(3), self.presence(pooled)[:, 0], votes, weights[:, :, 0]


def patch_centres(features: Tensor) -> Tensor:
    """(N, h, h, C) -> x and y in the view, (2, h h)."""
    side = features.shape[1]
    along = (torch.arange(side, device=features.device) + 0.5) / side - 0.5
    return torch.stack([along.repeat(side), along.repeat_interleave(side)])
