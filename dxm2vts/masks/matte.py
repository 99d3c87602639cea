"""The person's share of every pixel of a clip."""

from dataclasses import dataclass

from torch import Tensor

from dxm2vts.masks.backdrop import Backdrop

TRUSTED = 0.5


@dataclass(frozen=True)
class Matte:
    alpha: Tensor  # uint8 (T, H, W), 255 = person
    frame_confidence: Tensor | None = None  # float32 (T,), 0..1 in steps of 1/255
    frame_doubt: Tensor | None = None  # uint8 (T,), a `Doubt`
    backdrop: Backdrop | None = None
    fingerprint: Tensor | None = None
