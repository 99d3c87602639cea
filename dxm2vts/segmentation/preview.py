"""One frame's matte under hints that keep changing, without keying the clip."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor

from dxm2vts.masks.matte import Matte
from dxm2vts.models import checkpoint
from dxm2vts.segmentation import segment_chunks
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate.keyer import Keyer, Memory


class Preview:
    """The prior is asked once about each frame. In the whole clip, a frame's neighbours may change it a little."""

    def __init__(self, read: Callable[[int], Tensor], method: str) -> None:
        """`read` gives the frame (3, H, W) that has a number."""
        self._read, self._method, self._memory = lru_cache(32)(read), method, Memory()

    def key(self, number: int, hints: Hints) -> tuple[Matte, bool]:
        """Also whether a hint, on any frame, seems to cut into the person."""
        frame = self._read(number)[None]
        hints = hints.on(lambda numbers: torch.stack([*map(self._read, numbers)]))
        knows_people = self._method == "auto" and checkpoint.available()
        from_start = replace(hints, shown={0: self._read(0), **hints.shown}) if hints else hints
        keyer = Keyer(frame, from_start, knows_people, number, self._memory)
        if self._method in ("auto", "plate"):
            matte = keyer.key(frame)
        else:  # The paper's methods settle everything on the first frame.
            keyed = segment_chunks([self._read(0), frame], self._method, hints)
            matte = Matte.concat(part for _, part in keyed)[1]
        return matte, keyer.may_cut
