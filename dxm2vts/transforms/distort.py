"""A recipe as a transform of whole frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import v2

from dxm2vts.backend.cuda import uses_cuda
from dxm2vts.errors import InputError
from dxm2vts.synthesis.audio import mix_audio
from dxm2vts.synthesis.backgrounds import BackgroundPool
from dxm2vts.synthesis.geometry import FRAME_RATE
from dxm2vts.synthesis.pixels import check_range
from dxm2vts.synthesis.recipe import Recipe, RecipeLike
from dxm2vts.synthesis.record import Record, check_record, draw
from dxm2vts.synthesis.render import apply_batch
from dxm2vts.transforms.collate import Drawn
from dxm2vts.transforms.follow import follow
from dxm2vts.transforms.inputs import Inputs
from dxm2vts.transforms.stream import Stream


class Distort(v2.Transform):
    """Apply `recipe` to an image (C, H, W), a clip (T, C, H, W) or a batch (B, T, C, H, W), with one draw a clip.

    Frames are grey or RGB, uint8 or float from 0 to 1, and stay on their device. Keys for the background do nothing
    here. Without a `seed`, draws follow `torch.manual_seed`.
    """

    _channels: tuple[int, ...] = (1, 3)
    pool: BackgroundPool | None = None

    def __init__(self, recipe: RecipeLike, seed: int | None = None) -> None:
        super().__init__()
        self.recipe = Recipe.load(recipe)
        self._stream = Stream(seed, type(self).__name__)
        self._checked_on_gpu = False

    def draw(self, *inputs: Any) -> Record | list[Record]:
        """The next record for these inputs, or a list for a batch, to log and to pass back as `record=`."""
        sample = Inputs(inputs if len(inputs) > 1 else inputs[0], self._channels)
        records = self._draw(sample, sample.times())
        return records if sample.batched else records[0]

    def forward(self, *inputs: Any, record: Record | Sequence[Record] | None = None) -> Any:
        """Inputs come back in the structure in which they were given. A dict gains its "record"."""
        sample = Inputs(inputs if len(inputs) > 1 else inputs[0], self._channels)
        clips, times, records = self._process(sample, record)
        result = sample.rebuilt(clips, follow(sample.leaves, records, times, keyed=self.pool is not None))
        if isinstance(result, dict):
            result["record"] = [*map(Drawn, records)] if sample.batched else Drawn(records[0])
            if result.get("audio") is not None and any("audio_snr" in record for record in records):
                result["audio"] = self._mix(sample, records)
        return result

    def extra_repr(self) -> str:
        return f"recipe={self.recipe.values}, seed={self._stream.seed}"

    def _process(self, sample: Inputs, given: Any) -> tuple[Tensor, np.ndarray, list[Record]]:
        # Looking waits for the GPU, so there only the first floats are looked at.
        if sample.clips.is_floating_point() and not (self._checked_on_gpu and uses_cuda(sample.clips)):
            check_range(sample.clips, "clip")
            self._checked_on_gpu = uses_cuda(sample.clips)
        times = sample.times()
        if given is None:
            records = self._draw(sample, times)
        else:
            records = [check_record(one) for one in ([given] if isinstance(given, Mapping) else given)]
            if len(records) != len(sample.clips):
                raise InputError(f"record: expected one for each of {len(sample.clips)} clips, got {len(records)}")
        return self._render(sample, records, times), times, records

    def _draw(self, sample: Inputs, times: np.ndarray) -> list[Record]:
        size, aspects = sample.clips.shape[-2:], sample.per_clip("aspect", 1).tolist()
        durations = [max(row, default=0) + 1 / FRAME_RATE for row in times.tolist()]
        keyed = self.pool is not None
        return [
            draw(self.recipe, seed, name, size, aspect=aspect, backgrounds=self.pool, duration=duration, keyed=keyed)
            for (seed, name), aspect, duration in zip(self._stream.take(len(times)), aspects, durations, strict=True)
        ]

    def _render(self, sample: Inputs, records: list[Record], times: np.ndarray) -> Tensor:
        return apply_batch(records, sample.clips, times=list(times))

    def _mix(self, sample: Inputs, records: list[Record]) -> Tensor:
        audio = sample.fields["audio"]
        if "sample_rate" not in sample.fields or not isinstance(audio, Tensor):
            raise InputError('audio: expected a tensor (channels, N), and its "sample_rate" in the sample')
        rates, lengths = sample.per_clip("sample_rate", None), sample.per_clip("audio_length", audio.shape[-1])
        mixed = torch.clone(audio if sample.batched else audio[None])
        for record, sound, rate, length in zip(records, mixed, rates, lengths.astype(int), strict=True):
            sound[..., :length] = mix_audio(record, sound[..., :length], int(rate), self.pool, self.recipe)
        return mixed.view(audio.shape)
