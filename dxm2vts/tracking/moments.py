"""The worst frames, with the truth and the result drawn on them."""

from collections import defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts.reports.sheet import tile
from dxm2vts.tracking.measures import Judged

_ROWS, _OF_MAIN = 240, 8
_TRUTH, _RESULT = (0, 255, 0), (255, 0, 255)
_SHIFT = 4  # OpenCV draws at sixteenths of a pixel.


@dataclass(frozen=True)
class Lapse:
    """A clip's worst frame under one condition."""

    clip: str
    condition: str
    frame: int
    score: float | None  # IoU or normalised error; None where the tracker gave nothing
    badness: tuple[float, float] = field(repr=False)  # of the frame, and of its clip
    picture: Tensor = field(repr=False)  # uint8 (3, h, w)


def lapse_of(judged: Judged, frames: Tensor, clip: str, condition: str) -> Lapse | None:
    """None where no frame has truth."""
    badness = 1 - judged.scores if judged.truth.ndim == 2 else judged.scores
    if np.isnan(badness).all():
        return None
    worst = np.flatnonzero(badness == np.nanmax(badness))
    # Of equally bad frames, one with a wrong answer shows more than one with none.
    answered = [number for number in worst if not np.isnan(judged.found[number]).all()] or list(worst)
    frame = int(answered[len(answered) // 2])
    picture = tile(frames[frame], _ROWS)
    for shape, colour in ((judged.truth[frame], _TRUTH), (judged.found[frame], _RESULT)):
        _draw(picture, shape, _ROWS / frames.shape[2], colour)
    score = None if np.isnan(judged.found[frame]).all() or np.isinf(badness[frame]) else float(judged.scores[frame])
    ranks = float(badness[frame]), float(np.nanmean(badness.clip(max=1)))
    return Lapse(clip, condition, frame, score, ranks, torch.from_numpy(picture).permute(2, 0, 1))


class WorstMoments:
    """One tracker's worst few lapses under the `main` recipe, and its worst under each other recipe and distortion."""

    def __init__(self, main: str) -> None:
        self._main, self._kept = main, defaultdict[str, list[Lapse]](list)

    def add(self, lapse: Lapse) -> None:
        is_main = lapse.condition == self._main
        kept = self._kept[lapse.condition if is_main else lapse.condition.partition(":")[0]]
        kept[:] = _worst_first([*kept, lapse])[: _OF_MAIN if is_main else 1]

    def all(self) -> list[Lapse]:
        others = [kept[0] for name, kept in self._kept.items() if name != self._main]
        return [*self._kept[self._main], *_worst_first(others)]


def _worst_first(lapses: list[Lapse]) -> list[Lapse]:
    return sorted(lapses, key=lambda lapse: lapse.badness, reverse=True)


def _draw(picture: np.ndarray, shape: np.ndarray, scale: float, colour: tuple[int, int, int]) -> None:
    places = (shape.reshape(-1, 2) + 0.5 * (shape.ndim == 2)) * scale - 0.5
    places = (places[~np.isnan(places).any(1)].clip(-1e4, 1e4) * 2**_SHIFT).round().astype(int).tolist()
    if shape.ndim == 1 and len(places) == 2:
        cv2.rectangle(picture, places[0], places[1], colour, 2 if colour == _TRUTH else 1, cv2.LINE_AA, _SHIFT)
    for place in places if shape.ndim == 2 else ():
        cv2.circle(picture, place, (3 if colour == _TRUTH else 2) << _SHIFT, colour, -1, cv2.LINE_AA, _SHIFT)
