"""Putting a protocol's pictures into real scenes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from dxm2vts import synthesis
from dxm2vts.corpus.mattes import hints_of
from dxm2vts.corpus.sources import corpus_of
from dxm2vts.errors import InputError
from dxm2vts.masks.doubt import Doubtful
from dxm2vts.masks.matte import Matte
from dxm2vts.segmentation import segment
from dxm2vts.verification.pictures import Batch
from dxm2vts.verification.protocol import Picture

_MOMENT = np.ones(1)  # Seconds into a recipe's camera movements at which a picture is taken.


class Damascener:
    """A picture's draws follow from the seed and its name, so it meets the same background under every recipe.

    Without a pool of backgrounds the pictures are only distorted.
    """

    def __init__(self, pool: synthesis.BackgroundPool | None, seed: int, scratch: Path) -> None:
        self._pool, self._seed, self._scratch = pool, seed, scratch
        self._matte_files: dict[Picture, Path] = {}

    def key(self, batches: Iterable[Batch], force: bool) -> int:
        """Key every picture before any long work starts, and count the doubtful mattes that `force` lets through."""
        doubts = []
        for batch in batches:
            for picture, frame in zip(batch.pictures, batch.frames, strict=True):
                matte = segment(frame, hints=hints_of(corpus_of(picture.path).sources[0]))
                if not matte.trusted:
                    doubts.append(str(Doubtful(picture.path, matte)))
                self._matte_files[picture] = self._scratch / f"{len(self._matte_files)}.dxm"
                matte.save(self._matte_files[picture])
        if doubts and not force:
            share = f"{len(doubts)} of {len(self._matte_files)} are"
            raise InputError(f"{doubts[0]}; {share}. Put hints beside those pictures, or use --force")
        return len(doubts)

    def mattes(self, batch: Batch) -> list[Matte | None]:
        files = (self._matte_files.get(picture) for picture in batch.pictures)
        return [Matte.load(file).to(batch.frames.device) if file else None for file in files]

    def __call__(
        self,
        batch: Batch,
        recipe: synthesis.Recipe,
        among: Sequence[str] | None = None,
        mattes: Sequence[Matte | None] | None = None,
    ) -> Batch:
        """The batch as `recipe` says, on backgrounds `among` some names, with its eye positions moved to match."""
        frames, eyes, pool = [], list[np.ndarray](), self._pool
        for index, (picture, matte) in enumerate(zip(batch.pictures, mattes or self.mattes(batch), strict=True)):
            frame = batch.frames[index : index + 1]
            record = synthesis.draw(
                recipe,
                self._seed,
                picture.name,
                frame.shape[2:],
                aspect=batch.aspects[index],
                backgrounds=pool,
                among=among,
                duration=1.01,
                keyed=pool is not None,
            )
            points = {} if batch.eyes is None else {"eyes": batch.eyes[index][None]}
            take, _ = synthesis.synthesise(record, synthesis.Take(frame, _MOMENT, matte, points=points), pool)
            frames.append(take.frames)
            eyes += take.points.values()
        return replace(batch, frames=torch.cat(frames), eyes=np.concatenate(eyes) if eyes else None)
