"""The person of a studio clip in a new scene."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.cuda import uses_cuda
from dxm2vts.errors import InputError
from dxm2vts.masks.fingerprint import fingerprint, mismatch
from dxm2vts.masks.matte import TRUSTED, Matte, MatteBatch
from dxm2vts.synthesis.backgrounds import BackgroundPool, Backgrounds
from dxm2vts.synthesis.pixels import as_bytes
from dxm2vts.synthesis.recipe import RecipeLike
from dxm2vts.synthesis.record import Record
from dxm2vts.synthesis.render import apply_batch, check_mattes
from dxm2vts.transforms.distort import Distort
from dxm2vts.transforms.inputs import Inputs


class Damascene(Distort):
    """Put the person on one of `backgrounds` (a folder, paths, tensors or a pool), and apply `recipe`.

    `transform(clip, matte)` gives a tensor like `clip`. Anything else, such as a dict with "video" and "matte", comes
    back in its own structure. Without a matte, the clip is segmented first.
    """

    _channels = (3,)
    pool: BackgroundPool

    def __init__(
        self, backgrounds: Backgrounds | BackgroundPool, recipe: RecipeLike = "clean", seed: int | None = None
    ) -> None:
        super().__init__(recipe, seed)
        self.pool = backgrounds if isinstance(backgrounds, BackgroundPool) else BackgroundPool(backgrounds)
        self._paired_on_gpu = False

    def forward(self, *inputs: Any, matte: Any = None, record: Record | Sequence[Record] | None = None) -> Any:
        inputs = inputs if matte is None else (*inputs, matte)
        if len(inputs) != 2 or not _stands_for_matte(inputs[1]):
            return super().forward(*inputs, record=record)
        sample = Inputs(inputs, self._channels)
        return sample.rebuilt(self._process(sample, record)[0], sample.leaves)[0]

    def _render(self, sample: Inputs, records: list[Record], times: np.ndarray) -> Tensor:
        clips = sample.clips
        if not clips.numel():
            return clips
        mattes = MatteBatch.stack([*map(_segment, clips)]) if sample.mattes is None else sample.mattes
        if sample.mattes is not None and not (self._paired_on_gpu and uses_cuda(clips)):  # Looking waits for the GPU.
            _check_pairing(clips, mattes)
            self._paired_on_gpu = uses_cuda(clips)
        scenes = [self.pool.frames(*clip, clips.device) for clip in zip(records, times, strict=True)]
        return apply_batch(records, clips, mattes, scenes, times=list(times))


def _stands_for_matte(given: Any) -> bool:
    if type(given) is Tensor and given.ndim >= 2:
        raise InputError(f"matte: expected a Matte, got a tensor {tuple(given.shape)}; wrap an alpha as Matte(alpha)")
    listed = isinstance(given, list | tuple) and len(given) > 0 and isinstance(given[0], Matte)
    return listed or given is None or isinstance(given, Matte | MatteBatch)


def _check_pairing(clips: Tensor, mattes: MatteBatch) -> None:
    """By each clip's first frame, which is quick and is never padding."""
    check_mattes(mattes, len(clips), clips.shape[1], clips.shape[-2:])
    for clip, matte in zip(clips, mattes.runs if len(clips) == 1 else mattes, strict=True):
        if matte.fingerprint is not None and (
            cause := mismatch(matte.fingerprint[:1], fingerprint(as_bytes(clip[:1])), clip.shape[-1])
        ):
            raise InputError(f"the matte {cause}; Damascene must come before any flip, crop or change of colour")


def _segment(clip: Tensor) -> Matte:
    """A model would learn the faults of a bad matte, so a clip that cannot be keyed keeps its own background."""
    from dxm2vts.segmentation import segment

    matte = segment(as_bytes(clip))
    if matte.confidence >= TRUSTED:
        return matte
    warnings.warn(f"a clip keeps its own background, because its matte is doubtful: {matte.reason}", stacklevel=2)
    return Matte(torch.full_like(matte.alpha, 255))
