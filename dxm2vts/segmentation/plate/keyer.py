"""One clip's way through the plate method: cells, scenes, labels, alpha."""

from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor

from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.matte import Matte
from dxm2vts.ops.cell_means import cell_means
from dxm2vts.ops.cpu import in_parallel
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.planar import planar
from dxm2vts.ops.steady import steady
from dxm2vts.ops.unmix import unmix
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate.advice import Advice
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices, Mask
from dxm2vts.segmentation.plate.board import COUNTS
from dxm2vts.segmentation.plate.cells import label
from dxm2vts.segmentation.plate.confidence import trust_in, trust_in_mask, verdict
from dxm2vts.segmentation.plate.exposure import exposures
from dxm2vts.segmentation.plate.model import Plate
from dxm2vts.segmentation.plate.strips import picture_grid
from dxm2vts.segmentation.plate.survey import survey
from dxm2vts.segmentation.plate.windows import window_length

_STORED_SIDE = 16


@dataclass(frozen=True)
class Scene:
    """A stretch of frames that share a plate, or have no backdrop."""

    plate: Plate | None
    frames: slice


@dataclass(frozen=True)
class Decisions:
    """Everything about some frames that is settled by cells."""

    scenes: list[Scene]
    gain: Floats  # (T, 3)
    guide: Bytes  # (T, h, w, 8)
    counts: Indices  # (T, COUNTS)

    def verdicts(self, person: Mask | None = None) -> list[np.ndarray]:
        """Each frame's confidence and doubt: of our own matte, or of the mask `person` at each cell."""
        parts = []
        for scene in self.scenes:
            trust = trust_in(scene.plate, self.gain[scene.frames], self.counts[scene.frames])
            if person is not None:
                trust |= trust_in_mask(person[scene.frames], self.guide[scene.frames, ..., 0])
            parts.append(verdict(trust))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]


class Keyer:
    """Keys one clip in order, a whole number of windows at a time."""

    def __init__(self, hints: Hints, opening: Tensor) -> None:
        """`opening` is the first frames that will be keyed."""
        self._window = window_length(*opening.shape[2:])
        self._grid = picture_grid(opening[: self._window])
        self._hints = hints
        self._advice: Advice | None = None
        self._plate: Plate | None = None

    def key(self, frames: Tensor) -> Matte:
        frames = planar(frames)
        decided = self._decide(frames)
        alpha = unmix(frames, decided.guide, self._grid)
        steady(alpha, self._window)
        plates = np.stack([_stored(scene.plate, self._grid, *frames.shape[2:]) for scene in decided.scenes])
        lengths = [scene.frames.stop - scene.frames.start for scene in decided.scenes]
        fields = *decided.verdicts(), plates, np.repeat(np.arange(len(plates), dtype=np.int32), lengths), decided.gain
        confidence, doubt, *backdrop = (upload(field, frames.device) for field in fields)
        return Matte(alpha, confidence, doubt, Backdrop(*backdrop))

    def assess(self, frames: Tensor, alpha: Tensor) -> Matte:
        top, left, height, width, cell = self._grid
        corners = alpha[:, top : top + height : cell, left : left + width : cell].cpu().numpy()
        confidence, doubt = self._decide(planar(frames)).verdicts(corners > 127)
        return Matte(alpha, upload(confidence, frames.device), upload(doubt, frames.device))

    def _decide(self, frames: Tensor) -> Decisions:
        """Runs on the host whatever the device, after one transfer of a few kilobytes a frame."""
        cells = cell_means(frames, self._grid)
        if self._advice is None:
            self._advice = Advice.read(self._hints, cells[0], self._grid, frames.shape[2:])
        scenes, gain = self._scenes(cells, self._advice)
        guide, counts = np.zeros((*cells.shape[:3], 8), np.uint8), np.zeros((len(cells), COUNTS), np.int32)

        def label_frames(start: int, stop: int) -> None:
            for scene in scenes:
                part = slice(max(start, scene.frames.start), min(stop, scene.frames.stop))
                if part.start < part.stop and scene.plate is not None:
                    label(cells[part], scene.plate, gain[part], guide[part], counts[part])

        in_parallel(label_frames, len(cells))
        return Decisions(scenes, gain, guide, counts)

    def _scenes(self, cells: Bytes, advice: Advice) -> tuple[list[Scene], Floats]:
        scenes: list[Scene] = []
        gains, start = [], 0
        while start < len(cells):
            ahead = cells[start : start - start % self._window + self._window]
            if self._plate is None or not len(gain := exposures(ahead, self._plate)):
                self._plate, gain = survey(ahead, advice) or (None, np.ones((1, 3), np.float32))
            first = scenes.pop().frames.start if scenes and scenes[-1].plate is self._plate else start
            start += len(gain)
            scenes.append(Scene(self._plate, slice(first, start)))
            gains.append(gain)
        return scenes, np.concatenate(gains)


def _stored(plate: Plate | None, grid: Grid, height: int, width: int) -> Bytes:
    """The plate as a `Backdrop` keeps it: over the whole frame, and too coarse to show a silhouette."""
    if plate is None:
        return np.zeros((3, _STORED_SIDE, _STORED_SIDE), np.uint8)
    fine = 6 * _STORED_SIDE
    x, y = width / fine / grid.cell, height / fine / grid.cell
    to_cells = np.array([[x, 0, (x - 1) / 2 - grid.left / grid.cell], [0, y, (y - 1) / 2 - grid.top / grid.cell]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    framed = cv2.warpAffine(plate.colour, to_cells, (fine, fine), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    small = cv2.resize(framed, (_STORED_SIDE, _STORED_SIDE), interpolation=cv2.INTER_AREA)
    return np.rint(small).astype(np.uint8).transpose(2, 0, 1).copy()
