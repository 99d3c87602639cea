"""A recipe as a transform of whole frames."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import v2

from dxm2vts.backend.cuda import read_later
from dxm2vts.backend.modes import plainly
from dxm2vts.errors import InputError, warn
from dxm2vts.masks.matte import MatteBatch
from dxm2vts.synthesis.audio import sound_of
from dxm2vts.synthesis.backgrounds import BackgroundPool, BadBackground
from dxm2vts.synthesis.geometry import FRAME_RATE
from dxm2vts.synthesis.layouts import five_of
from dxm2vts.synthesis.pixels import check_range
from dxm2vts.synthesis.recipe import Recipe, RecipeLike
from dxm2vts.synthesis.record import Record, applied, check_record, draw, needs_face, sound_keys
from dxm2vts.synthesis.take import synthesise_frames, with_face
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

    def draw(self, *inputs: Any) -> Record | list[Record]:
        """The next record for these inputs, or a list for a batch, to log and to pass back as `record=`."""
        sample = Inputs(inputs if len(inputs) > 1 else inputs[0], self._channels)
        records = self._draw(sample, sample.times())
        return records if sample.batched else records[0]

    @torch.compiler.disable
    def forward(self, *inputs: Any, record: Record | Sequence[Record] | None = None) -> Any:
        """Inputs come back in the structure in which they were given. A dict gains its "record"."""
        sample = Inputs(inputs if len(inputs) > 1 else inputs[0], self._channels)
        with plainly(sample.clips.device):
            clips, times, records = self._process(sample, record)
            result = sample.rebuilt(clips, follow(sample, records, times, self.pool is not None, self.recipe))
            if isinstance(result, dict):
                unheard = list(map(sound_keys, records))
                if result.get("audio") is not None and any(unheard):
                    result["audio"], unheard = self._mix(sample, records)
                done = [
                    Drawn(applied(one, scene=bool(self.pool), without=keys))
                    for one, keys in zip(records, unheard, strict=True)
                ]
                result["record"] = done if sample.batched else done[0]
        return result

    def set_epoch(self, epoch: int) -> None:
        """Make the draws depend on `epoch`, and not on those so far. Persistent workers do not see it."""
        self._stream.restart(epoch)

    def extra_repr(self) -> str:
        return f"recipe={self.recipe.values}, seed={self._stream.seed}"

    # The place in the draws is saved as metadata, so that a model's state has the same keys with and without us.
    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        getattr(destination, "_metadata", {}).get(prefix[:-1], {})["position"] = self._stream.position()

    def _load_from_state_dict(self, state: Any, prefix: str, metadata: Any, *others: Any) -> None:
        if "position" in metadata:
            self._stream.resume(*metadata["position"])

    def _process(self, sample: Inputs, given: Any) -> tuple[Tensor, np.ndarray, list[Record]]:
        clips, times = sample.clips, sample.times()
        extremes = read_later(torch.stack(clips.aminmax())) if clips.is_floating_point() and clips.numel() else list
        mattes, check = self._mattes(sample)
        while True:
            if given is None:
                records = self._draw(sample, times)
            else:
                records = [check_record(one) for one in ([given] if isinstance(given, Mapping) else given)]
                if len(records) != len(clips):
                    raise InputError(f"record: expected one for each of {len(clips)} clips, got {len(records)}")
            if any(map(needs_face, records)) and clips.numel():
                records = [*map(with_face, records, clips, times, _faces(sample))]
            try:
                result = (
                    synthesise_frames(records, clips, mattes, self.pool, list(times), self.recipe)
                    if clips.numel()
                    else clips
                )
                break
            except BadBackground:
                if given is not None:
                    raise
        # Only now, so that a GPU has the work above to do while the host waits for these few numbers.
        for values in extremes():
            check_range(values, "clip")
        check()
        return result, times, records

    def _mattes(self, sample: Inputs) -> tuple[MatteBatch | None, Callable[[], None]]:
        """The mattes to sew with, and a function that raises if they should not have been used."""
        return None, lambda: None

    def _draw(self, sample: Inputs, times: np.ndarray) -> list[Record]:
        size, aspects = sample.clips.shape[-2:], sample.per_clip("aspect", 1).tolist()
        durations = [max(row, default=0) + 1 / FRAME_RATE for row in times.tolist()]
        keyed = self.pool is not None
        return [
            draw(self.recipe, seed, name, size, aspect=aspect, backgrounds=self.pool, duration=duration, keyed=keyed)
            for (seed, name), aspect, duration in zip(self._stream.take(len(times)), aspects, durations, strict=True)
        ]

    def _mix(self, sample: Inputs, records: list[Record]) -> tuple[Tensor, list[list[str]]]:
        audio = sample.fields["audio"]
        if "sample_rate" not in sample.fields or not isinstance(audio, Tensor):
            raise InputError('audio: expected a tensor (channels, N), and its "sample_rate" in the sample')
        rates, lengths = sample.per_clip("sample_rate", None), sample.per_clip("audio_length", audio.shape[-1])
        mixed, unheard = torch.clone(audio if sample.batched else audio[None]), []
        for record, sound, rate, length in zip(records, mixed, rates, lengths.astype(int), strict=True):
            result, unused = sound_of(record, sound[..., :length], int(rate), self.pool, self.recipe)
            sound[..., :length] = result
            unheard.append(unused)
        if self.recipe.uses("audio_babble") and self.recipe.voices is None:
            warn("audio_babble is not applied: it needs a corpus, so give the recipe to DamascenedClips")
        return mixed.view(audio.shape), unheard


def _faces(sample: Inputs) -> list[np.ndarray | None]:
    """Each clip's five points, where the sample has its "landmarks" in a known layout."""
    points, (count, length) = sample.fields.get("landmarks"), sample.clips.shape[:2]
    if not isinstance(points, Tensor) or points.shape[:-2].numel() != count * length:
        return [None] * count
    return [*map(five_of, points.double().numpy(force=True).reshape(count, length, -1, points.shape[-1])[..., :2])]
