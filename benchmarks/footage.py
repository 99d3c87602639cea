"""The frames that are timed: drawn, or the start of a real clip, at any size and length."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

import dxm2vts
from benchmarks.timing import CPU
from dxm2vts import demo
from dxm2vts.ops.resize import resize

_NAMES = {(1080, 1920): "1080p", (2160, 3840): "4K"}
_LONGEST_TAKE = 40
_TAKE_PIXELS = 17_000_000  # Drawing is slow, so takes of large frames are short.


class Shape(NamedTuple):
    frames: int
    height: int
    width: int

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def pixels(self) -> int:
        return self.frames * self.height * self.width

    def __str__(self) -> str:
        size = _NAMES.get(self.size, f"{self.width}x{self.height}")
        return f"{self.frames} of {size}" if self.frames > 1 else f"Still, {size}"


class Footage:
    def __init__(self, clip: Path | None = None, seed: int = 0) -> None:
        self._real = dxm2vts.read_video(clip, 0, _LONGEST_TAKE) if clip else None
        self._seed = seed
        self._takes: dict[tuple[int, int], Tensor] = {}

    def frames(self, shape: Shape, device: torch.device = CPU) -> Tensor:
        """A short take, played forwards and backwards."""
        if shape.size not in self._takes:
            self._takes[shape.size] = self._take(shape.size)
        take = self._takes[shape.size].to(device)
        turn = len(take) - 1
        return take[(turn - (torch.arange(shape.frames) % max(2 * turn, 1) - turn).abs()).to(device)]

    def scene(self, shape: Shape, device: torch.device = CPU) -> Tensor:
        return demo.scene(self._seed, shape.frames, shape.size).to(device)

    def _take(self, size: tuple[int, int]) -> Tensor:
        length = min(_LONGEST_TAKE, max(2, _TAKE_PIXELS // (size[0] * size[1])))
        if self._real is None:
            return demo.studio_clip(self._seed, length, size)[0]
        return resize(self._real[:length], size)
