"""Putting a protocol's pictures into real scenes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dxm2vts.corpus.sources import absolute, find_corpus
from dxm2vts.files import PathLike
from dxm2vts.masks.doubt import Doubtful
from dxm2vts.reports.sweep import keys_of
from dxm2vts.synthesis import Recipe
from dxm2vts.synthesis.backgrounds import Backgrounds
from dxm2vts.trials.stage import Performance, Stage
from dxm2vts.verification.pictures import Batch, Excerpt, PictureReader, from_the_left
from dxm2vts.verification.protocol import Picture

_FROM_FRAME_TO_FRAME = {"bit_rate", "dropped_frames", "frozen_time"}  # What these make of a frame depends on the last.


class Damascener:
    """A picture's draws follow from the seed and its name. Without backgrounds the pictures are only distorted."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        reader: PictureReader,
        backgrounds: Backgrounds | None = None,
        masks: PathLike | None = None,
        seed: int = 0,
    ) -> None:
        corpus = find_corpus([picture.path for picture in pictures], frame_folders=True)
        self.stage, self._reader = Stage(corpus, backgrounds, masks, reader.decoding, seed), reader
        numbers = {source.path: number for number, source in enumerate(corpus.sources)}
        self._numbers = {picture: numbers[str(absolute(picture.path))] for picture in pictures}

    def key(self) -> dict[Picture, Doubtful]:
        """Key every picture before any long work starts, and give those whose matte is doubtful in the frames used."""
        faults, doubts = dict(self.stage.key(self._reader.device, self._reader.used)), dict[Picture, Doubtful]()
        for picture, number in self._numbers.items():
            if isinstance(fault := faults.get(number), Doubtful):
                doubts[picture] = fault
            elif fault:
                raise fault
        return doubts

    def with_alpha(self, batch: Batch) -> Batch:
        """The studio's `batch`, with its alpha if it is keyed."""
        parts = zip(batch.excerpts, batch.split(batch.frames), strict=True)
        mattes = [self._performance(excerpt, frames, excerpt.numbers).take.matte for excerpt, frames in parts]
        return replace(batch, alpha=torch.cat([matte.alpha for matte in mattes if matte]) if all(mattes) else None)

    def staging(
        self, batch: Batch, among: Sequence[str] | None = None, with_alpha: bool = False
    ) -> Callable[[Recipe], Batch]:
        """What gives the batch under any recipe, on backgrounds `among` some names, with its eyes moved to match."""
        parts = zip(batch.excerpts, batch.split(batch.frames), strict=True)
        staged = [self._performance(excerpt, frames, excerpt.numbers) for excerpt, frames in parts]

        def under(recipe: Recipe) -> Batch:
            frames, eyes, alpha = [], [], []
            for excerpt, performance in zip(batch.excerpts, staged, strict=True):
                used: slice | np.ndarray = slice(None)
                if keys_of(recipe.values) & _FROM_FRAME_TO_FRAME and not excerpt.video.info.is_still:
                    used, whole = excerpt.numbers, np.arange(excerpt.numbers[-1] + 1)
                    performance = self._performance(excerpt, excerpt.video.take(whole).to(batch.frames.device), whole)
                take = performance.under(recipe, among, with_alpha)
                frames.append(take.frames[used])
                alpha += [take.matte.alpha[used]] if take.matte else []
                eyes += [from_the_left(points[used]) for points in take.points.values()]
            moved = replace(batch, frames=torch.cat(frames), eyes=np.concatenate(eyes) if eyes else None)
            return replace(moved, alpha=torch.cat(alpha) if alpha else None)

        return under

    def _performance(self, excerpt: Excerpt, frames: Tensor, numbers: np.ndarray) -> Performance:
        picture = excerpt.picture
        performance = Performance(self.stage, self._numbers[picture], picture.name, excerpt.video, frames, numbers)
        performance.follow({} if excerpt.marks is None else {"eyes": excerpt.marks[numbers]}, {})
        return performance
