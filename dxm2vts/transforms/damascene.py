"""The person of a studio clip in a new scene."""

import sys
import traceback
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from dxm2vts.backend.cuda import read_later
from dxm2vts.backend.modes import plainly
from dxm2vts.errors import InputError
from dxm2vts.masks.doubt import Doubtful, Verdict
from dxm2vts.masks.fingerprint import LENGTH, fingerprint, mismatch
from dxm2vts.masks.matte import TRUSTED, Matte, MatteBatch
from dxm2vts.synthesis.backgrounds import BackgroundPool, Backgrounds
from dxm2vts.synthesis.pixels import as_bytes
from dxm2vts.synthesis.recipe import RecipeLike
from dxm2vts.synthesis.record import Record
from dxm2vts.synthesis.render import check_mattes
from dxm2vts.transforms.distort import Distort
from dxm2vts.transforms.inputs import Inputs


class Damascene(Distort):
    """Put the person on one of `backgrounds` (a folder, paths, tensors or a pool), and apply `recipe`.

    `transform(clip, matte)` gives a tensor like `clip`. Anything else, such as a dict with "video" and "matte", comes
    back in its own structure. Without a matte, the clip is segmented first. A matte under `min_confidence` is an
    error, since a model would learn its faults; 0 accepts any.
    """

    _channels = (3,)
    pool: BackgroundPool

    def __init__(
        self,
        backgrounds: Backgrounds | BackgroundPool,
        recipe: RecipeLike = "clean",
        seed: int | None = None,
        *,
        min_confidence: float = TRUSTED,
    ) -> None:
        super().__init__(recipe, seed)
        self.pool = backgrounds if isinstance(backgrounds, BackgroundPool) else BackgroundPool(backgrounds)
        self.min_confidence = min_confidence

    @torch.compiler.disable
    def forward(self, *inputs: Any, matte: Any = None, record: Record | Sequence[Record] | None = None) -> Any:
        inputs = inputs if matte is None else (*inputs, matte)
        if len(inputs) != 2 or not _stands_for_matte(inputs[1]) or _will_be_unpacked():
            return super().forward(*inputs, record=record)
        sample = Inputs(inputs, self._channels)
        with plainly(sample.clips.device):
            return sample.rebuilt(self._process(sample, record)[0], sample.leaves)[0]

    def _mattes(self, sample: Inputs) -> tuple[MatteBatch | None, Callable[[], None]]:
        from dxm2vts.segmentation import segment

        clips, (count, length, _, *size) = sample.clips, sample.clips.shape
        if not clips.numel():
            return super()._mattes(sample)
        mattes = MatteBatch.stack([*map(segment, map(as_bytes, clips))]) if sample.mattes is None else sample.mattes
        check_mattes(mattes, count, length, size, clips.device)
        # Each clip is paired by its first frame, which is quick and is never padding.
        found = fingerprint(as_bytes(clips[:, 0]))
        runs = zip(mattes.runs, found.split([len(run) // length for run in mattes.runs]), strict=True)
        stored = torch.cat([own if run.fingerprint is None else run.fingerprint[::length] for run, own in runs])
        judged = torch.cat([torch.stack([run.frame_confidence, run.frame_doubt]) for run in mattes.runs], 1)
        facts = read_later(torch.cat([found, stored, *judged.view(2, count, length)], 1))

        def check() -> None:
            for number, row in enumerate(facts()[0]):
                name = f"clip {number} of the batch" if sample.batched else "the clip"
                seen, keyed, confidence, doubt = row.split([LENGTH, LENGTH, length, length])
                if cause := mismatch(keyed[None].byte(), seen[None].byte(), size[1]):
                    raise InputError(
                        f"the matte {cause}; Damascene must come before any flip, crop or change of colour"
                    )
                if (verdict := Verdict(confidence, doubt.byte())).confidence < self.min_confidence:
                    raise Doubtful(name, verdict, "Give hints to segment(), or lower Damascene's min_confidence")

        return mattes, check


def _stands_for_matte(given: Any) -> bool:
    if type(given) is Tensor and given.ndim >= 2:
        raise InputError(f"matte: expected a Matte, got a tensor {tuple(given.shape)}; wrap an alpha as Matte(alpha)")
    listed = isinstance(given, list | tuple) and len(given) > 0 and isinstance(given[0], Matte)
    return listed or given is None or isinstance(given, Matte | MatteBatch)


def _will_be_unpacked() -> bool:
    """torchvision's containers hand the next step `*outputs`, which would take a lone clip apart into its frames."""
    callers = (frame for frame, _ in islice(traceback.walk_stack(sys._getframe()), 8))
    return any(
        "needs_unpacking" in caller.f_code.co_varnames and caller.f_locals["needs_unpacking"] for caller in callers
    )
