"""What stood behind the person: all that compositing needs to take its colour out of the edges."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from dxm2vts.masks.tensors import FrameIndex, expect, trimmed

MAX_PLATE_SIDE = 48


class Backdrop:
    """Frame `t` was shot against `plates[scene[t]] * gain[t]`, stretched bilinearly over the frame."""

    def __init__(self, plates: Tensor, scene: Tensor, gain: Tensor) -> None:
        expect("plates", plates, torch.uint8, ("S", 3, "h", "w"))
        expect("scene", scene, torch.int32, ("T",), plates.device)
        expect("gain", gain, torch.float32, (len(scene), 3), plates.device)
        self.plates = plates  # coarse and smooth, at most 48 a side; of one size throughout a clip
        self.scene = scene  # never falling
        self.gain = gain  # each value exact in float16

    def __len__(self) -> int:
        return len(self.scene)

    def __getitem__(self, frames: FrameIndex) -> "Backdrop":
        if isinstance(frames, slice):  # Every plate is kept: finding the unused ones would wait for the device.
            return Backdrop(self.plates, self.scene[frames], self.gain[frames])
        return Backdrop(self.plates, self.scene[frames], self.gain[frames]).compact()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Backdrop):
            return NotImplemented
        return all(map(torch.equal, self.compact()._tensors(), other.compact()._tensors()))

    def __repr__(self) -> str:
        count, _, height, width = self.plates.shape
        return f"Backdrop({len(self)} frames, {count} of {width}x{height})"

    def __reduce__(self) -> tuple[type, tuple[Tensor, ...]]:
        return Backdrop, tuple(map(trimmed, self.compact()._tensors()))

    def map(self, move: Callable[[Tensor], Tensor]) -> "Backdrop":
        """Apply `move` to every tensor."""
        return Backdrop(*map(move, self._tensors()))

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Backdrop":
        return self.map(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def compact(self) -> "Backdrop":
        """The same backdrop, with one plate for each stretch of frames that share one."""
        if len(self.plates) <= 1 or not len(self):
            return self
        used, stretch = torch.unique_consecutive(self.scene, return_inverse=True)
        plates = self.plates[used]
        is_new = torch.ones_like(used, dtype=torch.bool)
        is_new[1:] = (plates[1:] != plates[:-1]).flatten(1).any(1)
        return Backdrop(plates[is_new], (is_new.cumsum(0) - 1)[stretch].int(), self.gain)

    @staticmethod
    def concat(parts: Sequence["Backdrop"]) -> "Backdrop":
        """Join in time. The plates must be of one size."""
        plates: list[Tensor] = []
        scenes, offset = [], 0
        for part in parts:
            if not plates or part.plates is not plates[-1]:
                offset += len(plates[-1]) if plates else 0
                plates.append(part.plates)
            scenes.append(part.scene + offset)
        gain = torch.cat([part.gain for part in parts])
        return Backdrop(torch.cat(plates), torch.cat(scenes), gain).compact()

    def _tensors(self) -> tuple[Tensor, ...]:
        return self.plates, self.scene, self.gain
