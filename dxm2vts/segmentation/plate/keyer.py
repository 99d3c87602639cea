"""One clip's way through the plate method: cells, scenes, labels, alpha."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.matte import Matte
from dxm2vts.ops.cell_means import cell_means
from dxm2vts.ops.cpu import in_parallel
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.planar import planar
from dxm2vts.ops.unmix import unmix
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate.advice import Advice
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices
from dxm2vts.segmentation.plate.board import COUNTS
from dxm2vts.segmentation.plate.cells import label
from dxm2vts.segmentation.plate.confidence import judge, judge_mask
from dxm2vts.segmentation.plate.exposure import exposures
from dxm2vts.segmentation.plate.model import SEEN, Plate
from dxm2vts.segmentation.plate.strips import picture_grid
from dxm2vts.segmentation.plate.survey import survey
from dxm2vts.segmentation.plate.windows import window_length

_STORED_SIDE = 16
_RETRY_AFTER = 4  # frames without a backdrop


@dataclass(frozen=True)
class Scene:
    """A stretch of frames that share a plate, or have no backdrop."""

    plate: Plate | None
    gain: Floats  # (frames, 3)

    @property
    def mean_colour(self) -> Floats:
        if self.plate is None or (self.plate.state == SEEN).all():  # A photo of the backdrop leaves nothing to guess.
            return np.full(3, np.nan, np.float32)
        return self.plate.colour.reshape(-1, 3)[self.plate.probes].mean(0)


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
        scenes, guide, counts, colours = self._decide(frames)
        alpha = unmix(frames, guide, self._grid)
        fields = (
            *judge(counts, self._grid.shape, colours),
            np.stack([_stored(scene.plate, self._grid, *frames.shape[2:]) for scene in scenes]),
            np.repeat(np.arange(len(scenes), dtype=np.int32), [len(scene.gain) for scene in scenes]),
            np.concatenate([scene.gain for scene in scenes]),
        )
        confidence, doubt, *backdrop = (upload(field, frames.device) for field in fields)
        return Matte(alpha, confidence, doubt, Backdrop(*backdrop))

    def assess(self, frames: Tensor, alpha: Tensor) -> Matte:
        _, guide, counts, colours = self._decide(planar(frames))
        top, left, height, width, cell = self._grid
        corners = alpha[:, top : top + height : cell, left : left + width : cell].cpu().numpy()
        verdict = judge_mask(corners > 127, np.ascontiguousarray(guide[..., 0]), counts, colours)
        return Matte(alpha, *(upload(field, frames.device) for field in verdict))

    def _decide(self, frames: Tensor) -> tuple[list[Scene], Bytes, Indices, Floats]:
        """Everything that is settled by cells. It runs on the host whatever the device, after one transfer."""
        cells = cell_means(frames, self._grid)
        if self._advice is None:
            self._advice = Advice.read(self._hints, cells[0], self._grid, frames.shape[2:])
            self._check_photo(cells[:1], self._advice)
        scenes: list[Scene] = []
        for start in range(0, len(cells), self._window):
            for scene in self._scenes(cells[start : start + self._window], self._advice):
                if scenes and scenes[-1].plate is scene.plate:
                    scene = Scene(scene.plate, np.concatenate([scenes.pop().gain, scene.gain]))
                scenes.append(scene)
        guide, counts = np.zeros((*cells.shape[:3], 8), np.uint8), np.zeros((len(cells), COUNTS), np.int32)

        def label_frames(start: int, stop: int) -> None:
            first = 0
            for scene in scenes:
                a, b = max(start, first), min(stop, first + len(scene.gain))
                if a < b and scene.plate is not None:
                    label(cells[a:b], scene.plate, scene.gain[a - first : b - first], guide[a:b], counts[a:b])
                first += len(scene.gain)

        in_parallel(label_frames, len(cells))
        return scenes, guide, counts, np.concatenate([scene.mean_colour * scene.gain for scene in scenes])

    def _scenes(self, cells: Bytes, advice: Advice) -> Iterator[Scene]:
        while len(cells):
            if self._plate is None or not len(gain := exposures(cells, self._plate)):
                unkeyed = None, np.ones((min(len(cells), _RETRY_AFTER), 3), np.float32)
                self._plate, gain = survey(cells, advice) or unkeyed
            yield Scene(self._plate, gain)
            cells = cells[len(gain) :]

    @staticmethod
    def _check_photo(first: Bytes, advice: Advice) -> None:
        if advice.empty is not None and (
            (found := survey(first, advice)) is None or found[0].picture is not advice.empty
        ):
            raise InputError("hints: the photo of the empty backdrop does not match the first frame")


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
