"""Damascening a corpus's clips in memory, each under many recipes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from dxm2vts import synthesis
from dxm2vts.corpus.backgrounds import outside_the_studio
from dxm2vts.corpus.cache import Cache
from dxm2vts.corpus.mattes import MatteStore
from dxm2vts.corpus.sources import Corpus, attach
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.masks.doubt import Doubt, Doubtful, Verdict
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.matte import Matte
from dxm2vts.masks.pairing import Pairing
from dxm2vts.media import Decoding, Video
from dxm2vts.models.face import find_face
from dxm2vts.synthesis.backgrounds import Backgrounds, BadBackground, named
from dxm2vts.synthesis.layouts import mirror_order
from dxm2vts.synthesis.stretches import masked

AS_STORED = Decoding()
_STILLS_TIME = 1.0  # Seconds into a recipe's camera movements at which a still is taken.
_MASKS_OPEN = 256
_LEAST_BUDGET = 32 << 20


class Stage:
    """A corpus, whose clips go by their numbers, with its mattes. Without `backgrounds` they are only distorted."""

    def __init__(
        self,
        corpus: Corpus,
        backgrounds: Backgrounds | None,
        masks: PathLike | None = None,
        decoding: Decoding = AS_STORED,
        seed: int = 0,
    ) -> None:
        if masks is not None and backgrounds is None:
            raise InputError("--masks goes with --backgrounds: without them nobody is cut out")
        attach(corpus, masks=masks)
        self.pool = None
        if backgrounds is not None:
            self.pool = synthesis.BackgroundPool(outside_the_studio(dict(named(backgrounds)), corpus))
        self.corpus, self.seed, self.decoding = corpus, seed, decoding
        self._mattes = MatteStore(corpus.sources, decoding, "auto", Cache())

    def key(self, device: torch.device, used: Callable[[Video], np.ndarray]) -> Iterator[tuple[int, InputError]]:
        """Key every clip that needs it. Yield those that have no matte, or a `Doubtful` one in the frames `used`."""
        numbers = range(len(self.corpus.sources) if self.pool else 0)
        for start in numbers[::_MASKS_OPEN]:
            for number, mask in self._mattes.fill(numbers[start : start + _MASKS_OPEN], device).items():
                try:
                    self._check(self.corpus.sources[number].path, mask, used)
                except InputError as error:
                    yield number, error.with_traceback(None)

    def _check(self, path: str, mask: DxmReader | str, used: Callable[[Video], np.ndarray]) -> None:
        if isinstance(mask, str):
            raise InputError(mask)
        if not mask.trusted:
            video = self.decoding.open(path)
            stored, chosen = Pairing(mask, video).numbers, torch.from_numpy(used(video))
            unused = torch.ones(len(mask), dtype=torch.bool).index_fill(
                0, chosen if stored is None else stored[chosen], False
            )
            # The other frames pass for empty ones, so that the reason keeps the clip's own numbers.
            verdict = Verdict(
                mask.frame_confidence.masked_fill(unused, 1), mask.frame_doubt.masked_fill(unused, Doubt.NOBODY)
            )
            if not verdict.trusted:
                raise Doubtful(path, verdict)

    def matte(self, number: int, video: Video, frames: Tensor, numbers: np.ndarray) -> Matte | None:
        """Of the `frames` of `video` that have these rising `numbers`."""
        if self.pool is None:
            return None
        runs = [list(run) for _, run in groupby(range(len(numbers)), key=lambda place: numbers[place] - place)]
        parts = (self._mattes.read(number, video, frames[run[0] : run[-1] + 1], int(numbers[run[0]])) for run in runs)
        return Matte.concat(parts)


class Performance:
    """Some frames of one clip. Its draws follow from the seed and `name`, so every recipe meets the same background."""

    def __init__(self, stage: Stage, number: int, name: str, video: Video, frames: Tensor, numbers: np.ndarray) -> None:
        self._stage, self._name, self._video = stage, name, video
        times = np.array([_STILLS_TIME]) if video.info.is_still else video.times[numbers]
        self.take = synthesis.Take(frames, times, stage.matte(number, video, frames, numbers))

    def follow(self, points: dict[str, np.ndarray], boxes: dict[str, np.ndarray]) -> None:
        """Have these points (T, K, 2) and boxes (T, K, 4) moved with the person."""
        self.take = replace(self.take, points=points, boxes=boxes)

    def under(
        self, recipe: synthesis.Recipe, among: Sequence[str] | None = None, move_matte: bool = False
    ) -> synthesis.Take:
        """The take as `recipe` says, on a background `among` some names."""
        pool, info = self._stage.pool, self._video.info
        if pool is not None:  # Room for this clip's background, so that memory does not grow with the corpus.
            pool.budget = max(_LEAST_BUDGET, self.take.frames.nbytes * 5 // 4)
        while True:
            record = synthesis.draw(
                recipe,
                self._stage.seed,
                self._name,
                (info.height, info.width),
                aspect=float(info.aspect),
                backgrounds=pool,
                among=among,
                duration=info.duration + _STILLS_TIME * info.is_still,
                keyed=pool is not None,
                interlaced=info.interlaced,
            )
            if self.take.face is None and synthesis.needs_face(record):
                self.take = replace(self.take, face=find_face(self.take.frames).points.numpy(force=True))
            take = self.take
            if record.get("mirror"):
                take = replace(take, points={name: _for_a_mirror(points) for name, points in take.points.items()})
            try:
                take = synthesis.synthesise(record, take, pool, recipe, move_matte)[0]
            except BadBackground:  # The pool has named it, and passes over it from now on.
                continue
            for moved in (*take.points.values(), *take.boxes.values()):
                moved[masked(record, take.times)] = np.nan  # A blanked frame shows no face.
            return take


def _for_a_mirror(points: np.ndarray) -> np.ndarray:
    """Points whose left and right cannot be told have no true place there."""
    try:
        mirror_order(points)
    except InputError:
        return np.full_like(points, np.nan)
    return points
