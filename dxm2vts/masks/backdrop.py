"""What stood behind the person: all that compositing needs to take its colour out of the edges."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Backdrop:
    """Frame `t` was shot against `plates[scene[t]] * gain[t]`, stretched bilinearly over the frame."""

    plates: Tensor  # uint8 (S, 3, h, w): coarse and smooth, at most 48 a side; same h, w throughout a clip
    scene: Tensor  # int32 (T,), never falling
    gain: Tensor  # float32 (T, 3), each value exact in float16
    spill: Tensor  # float32 (T,), exact in float16: how much of the backdrop's tint lies on the person's rim
