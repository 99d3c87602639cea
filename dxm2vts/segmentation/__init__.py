"""Frames -> Matte."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import starmap
from typing import Any

import torch
from torch import Tensor

from dxm2vts.backend.modes import plainly
from dxm2vts.errors import InputError
from dxm2vts.masks.fingerprint import fingerprint
from dxm2vts.masks.matte import Matte
from dxm2vts.masks.methods import METHODS, check_method
from dxm2vts.ops.frames import as_frames
from dxm2vts.segmentation import plate
from dxm2vts.segmentation.hints import Hints

__all__ = ["METHODS", "segment", "segment_chunks"]


@plainly()
def segment(clip: Tensor, method: str = "auto", hints: Hints | None = None, **options: Any) -> Matte:
    """Separate the person from the backdrop.

    `clip` is RGB, (T, 3, H, W) or a still (3, H, W), uint8 or float from 0 to 1; the matte is on its device.
    "auto" fetches its model on first need, and keys as "plate" where it cannot: `matte.method` says which ran.
    `options` are the parameters of the methods "paper" and "threshold"; the others have none.

    >>> matte = segment(read_video("clip.mp4"))
    >>> matte.alpha.shape, matte.confidence, matte.reason
    """
    frames = as_frames(clip)
    if not len(frames):
        raise InputError("clip: has no frames")
    hints = hints and hints.on(lambda numbers: torch.stack([frames[number] for number in numbers]))
    return Matte.concat(matte for _, matte in _segmented([frames], method, hints, options, ends_clip=True))


def segment_chunks(
    chunks: Iterable[Tensor], method: str = "auto", hints: Hints | None = None, **options: Any
) -> Iterator[tuple[Tensor, Matte]]:
    """`segment` for a stream: yield the frames again, in stretches of its own choosing, each with its matte.

    Hints with points on later frames must come as `hints.on(video.take)`.
    """
    return _segmented(map(as_frames, chunks), method, hints, options, ends_clip=False)


def _segmented(
    chunks: Iterable[Tensor], method: str, hints: Hints | None, options: dict[str, Any], ends_clip: bool
) -> Iterator[tuple[Tensor, Matte]]:
    check_method(method)
    hints = hints or Hints()
    if hints.frames.keys() - hints.shown.keys():
        raise InputError("hints: a stream needs the later frames that have points; give hints.on(video.take)")
    if method in ("paper", "threshold"):
        keyed = plate.assess(import_module(f"{__name__}.{method}").key(chunks, hints, **options), hints, method)
    elif options:
        raise InputError(f"the {method} method has no options, got {', '.join(options)}")
    else:
        keyed = plate.key(chunks, hints, method, ends_clip)
    return starmap(_signed, keyed)


def _signed(frames: Tensor, matte: Matte) -> tuple[Tensor, Matte]:
    return frames, matte.replace(fingerprint=fingerprint(frames))
