"""What the datasets share: windows of clips, and the making of a sample from one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from dxm2vts import media
from dxm2vts.datasets.framing import Framing
from dxm2vts.datasets.labels import Labels
from dxm2vts.datasets.samples import Sample
from dxm2vts.datasets.windows import LeftOut
from dxm2vts.errors import InputError
from dxm2vts.ops import blur
from dxm2vts.synthesis import Take


class Windows(Dataset[Sample]):
    names: list[str]
    windows: np.ndarray  # rows of clip, first frame and end
    left_out: LeftOut
    _labels: Labels

    def __init__(
        self, frames: int | None, stride: int | None, size: int | Sequence[int] | None, sample_rate: int
    ) -> None:
        for name, count in (("frames", frames), ("stride", stride), ("sample_rate", sample_rate)):
            require(count is None or _is_count(count), f"{name}: expected a whole number over 0, got {count!r}")
        sides: list[Any] = list(size) if isinstance(size, Sequence) else [size, size]
        is_size = len(sides) == 2 and all(map(_is_count, sides))
        require(size is None or is_size, f"size: expected (height, width) in pixels, got {size!r}")
        self.size, self._sample_rate = None if size is None else (int(sides[0]), int(sides[1])), sample_rate

    @property
    def classes(self) -> dict[str, list[str]]:
        """For each kind of label, the values that "targets" and "words" number."""
        return self._labels.classes

    def __len__(self) -> int:
        return len(self.windows)

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        left_out = f"; left out: {self.left_out}" if str(self.left_out) else ""
        return f"{type(self).__name__}({len(self):,} samples of {len(self.names):,} clips{left_out})"

    def _framed(self, take: Take, info: media.MediaInfo) -> Take:
        """`take` at the dataset's size."""
        assert self.size
        frames, matte = take.frames, take.matte
        framing = Framing.around(frames, matte, float(info.aspect), self.size)
        if info.interlaced:  # Scaling would mix the fields unevenly.
            frames, matte = _blended(frames), matte and matte.replace(alpha=_blended(matte.alpha[:, None])[:, 0])
        frames, points = framing.frames(frames), {key: framing.points(value) for key, value in take.points.items()}
        face = None if take.face is None else framing.points(take.face)
        return replace(take, frames=frames, matte=matte and framing.matte(matte, frames), points=points, face=face)

    def _sound(self, source: media.MediaInfo | str, start: float, duration: float) -> Tensor:
        """As much of that stretch as there is, (1, N), with silence before the sound begins."""
        rate, silence = self._sample_rate, min(max(0.0, -start), duration)
        sound = media.read_audio(source, max(0, start), round(duration - silence, 9), rate=rate, mono=True, pad=False)
        if sound is None:
            return torch.zeros(1, 0)
        return torch.nn.functional.pad(sound.samples, (round(silence * rate), 0))[:, : round(duration * rate)]

    def _sample(self, name: str, clip: int, take: Take, edges: np.ndarray, aspect: float) -> Sample:
        """`edges` are the times of the window's frames in its clip, and of their end."""
        sample = Sample(video=take.frames, **({"matte": take.matte} if take.matte else {}))
        sample.update(times=torch.from_numpy(edges[:-1] - edges[0]), aspect=aspect, length=len(take.frames))
        sample.update(source=name, **self._labels.of(clip, edges))
        sample.update({key: torch.from_numpy(value).float() for key, value in take.points.items()})
        if "landmarks" in take.visible:
            sample["visible"] = torch.from_numpy(take.visible["landmarks"])
        if take.sound is not None:
            missing = round(round(edges[-1] - edges[0], 9) * self._sample_rate) - take.sound.shape[1]
            sample["audio"] = torch.nn.functional.pad(take.sound, (0, missing))
            sample.update(audio_length=take.sound.shape[1], sample_rate=self._sample_rate)
        return sample


def in_view(sample: Sample) -> Sample:
    """A point that a crop or a framing has left outside the picture is not visible."""
    if "visible" in sample:
        points, sides = sample["landmarks"], torch.tensor(sample["video"].shape[:-3:-1])
        sample["visible"] = sample["visible"] & ((points >= -0.5) & (points < sides - 0.5)).all(2)
    return sample


def require(holds: object, message: str) -> None:
    if not holds:
        raise InputError(message)


def _is_count(value: object) -> bool:
    return isinstance(value, int | np.integer) and bool(value > 0)


def _blended(frames: Tensor) -> Tensor:
    return blur.convolve(frames, blur.field_taps()[None].repeat(len(frames), 0))
