"""One clip's way through the plate method: cells, scenes, labels, alpha."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.matte import Matte
from dxm2vts.ops.cell_means import cell_means
from dxm2vts.ops.cpu import in_parallel
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.planar import planar
from dxm2vts.ops.unmix import unmix
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate import cells as decisions
from dxm2vts.segmentation.plate.confidence import judge, judge_mask
from dxm2vts.segmentation.plate.model import Plate
from dxm2vts.segmentation.plate.strips import picture_grid
from dxm2vts.segmentation.plate.survey import exposures, survey
from dxm2vts.segmentation.plate.windows import window_length

_STORED_SIDE = 16
_RETRY_AFTER = 4  # frames without a backdrop


@dataclass(frozen=True)
class Scene:
    """A stretch of frames that share a plate."""

    plate: Plate | None
    gain: NDArray[np.float32]  # (frames, 3)


class Keyer:
    """Keys one clip in order, a whole number of windows at a time."""

    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._grid: Grid | None = None
        self._plate: Plate | None = None

    def key(self, frames: Tensor) -> Matte:
        frames = planar(frames)
        grid, guide, counts, scenes = self._decide(frames)
        alpha = unmix(frames, guide, grid)
        fields = (
            *judge(counts, grid.shape),
            np.stack([_stored(scene.plate, grid, *frames.shape[2:]) for scene in scenes]),
            np.repeat(np.arange(len(scenes), dtype=np.int32), [len(scene.gain) for scene in scenes]),
            np.concatenate([scene.gain for scene in scenes]),
        )
        confidence, doubt, *backdrop = (upload(field, frames.device) for field in fields)
        if "spill" in Backdrop.__dataclass_fields__:
            backdrop.append(torch.zeros_like(confidence))
        return Matte(alpha, confidence, doubt, Backdrop(*backdrop))

    def assess(self, frames: Tensor, alpha: Tensor) -> Matte:
        grid, guide, counts, _ = self._decide(planar(frames))
        rows, columns = grid.shape
        corners = alpha[:, grid.top :: grid.cell, grid.left :: grid.cell][:, :rows, :columns].cpu().numpy()
        verdict = judge_mask(corners > 127, guide[..., 0], counts)
        return Matte(alpha, *(upload(field, frames.device) for field in verdict))

    def _decide(self, frames: Tensor) -> tuple[Grid, NDArray[np.uint8], NDArray[np.int32], list[Scene]]:
        window = window_length(*frames.shape[2:])
        grid = self._grid = self._grid or picture_grid(frames[:window])
        cells = cell_means(frames, grid)
        scenes: list[Scene] = []
        for start in range(0, len(cells), window):
            for scene in self._scenes(cells[start : start + window]):
                if scenes and scenes[-1].plate is scene.plate:
                    scene = Scene(scene.plate, np.concatenate([scenes.pop().gain, scene.gain]))
                scenes.append(scene)
        guide = np.zeros((*cells.shape[:3], 8), np.uint8)
        counts = np.zeros((len(cells), decisions.COUNTS), np.int32)

        def label(start: int, stop: int) -> None:
            first = 0
            for scene in scenes:
                a, b = max(start, first), min(stop, first + len(scene.gain))
                if a < b and scene.plate is not None:
                    decisions.label(cells[a:b], scene.plate, scene.gain[a - first : b - first], guide[a:b], counts[a:b])
                first += len(scene.gain)

        in_parallel(label, len(cells))
        return grid, guide, counts, scenes

    def _scenes(self, cells: NDArray[np.uint8]) -> Iterator[Scene]:
        while len(cells):
            gain = np.empty((0, 3), np.float32) if self._plate is None else exposures(cells, self._plate)
            if not len(gain):
                self._plate = survey(cells)
                if self._plate is not None:
                    gain = exposures(cells, self._plate)
            if not len(gain):
                self._plate, gain = None, np.ones((min(len(cells), _RETRY_AFTER), 3), np.float32)
            yield Scene(self._plate, gain)
            cells = cells[len(gain) :]


def _stored(plate: Plate | None, grid: Grid, height: int, width: int) -> NDArray[np.uint8]:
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
