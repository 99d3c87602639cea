"""Things that come between the camera and the person."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import cached_by_file
from dxm2vts.ops.luma import LUMA
from dxm2vts.ops.paste import paste
from dxm2vts.ops.planar import copy_of
from dxm2vts.synthesis import chance
from dxm2vts.synthesis.drawn.occluders import SIDE, occluder
from dxm2vts.synthesis.geometry import person_views, value
from dxm2vts.synthesis.layouts import filled
from dxm2vts.synthesis.pixels import as_bytes, like
from dxm2vts.synthesis.recipe import Recipe
from dxm2vts.synthesis.record import Record, file_of, needs_face
from dxm2vts.synthesis.stretches import during

_ANCHORS_A_SECOND, _MOST_ANCHORS = 5, 4000
_DRAWN_OF_EACH = 32
_FACE_WIDTH = 1.9  # in distances from between the eyes to the mouth, which a turn of the head does not change
_ARRIVAL = 0.08  # seconds


def anchored(record: Record, face: np.ndarray, times: np.ndarray) -> Record:
    """`record` with the path of what it hides, from a whole clip's five points (T, 5, 2). With no face, anywhere."""
    if not needs_face(record):
        return record
    if not np.isfinite(face).all((1, 2)).any():
        return record | {"occlusion_place": "anywhere"}
    points = filled(face) @ [record["aspect"], 1j]
    eyes, mouth = points[:, :2].mean(1), points[:, 3:].mean(1)
    target = mouth if record["occlusion_place"] == "mouth" else (eyes + points[:, 2]) / 2
    columns = times, target.real / record["aspect"], target.imag, _FACE_WIDTH * np.abs(mouth - eyes).clip(min=1)
    count = min(int(np.ptp(times) * _ANCHORS_A_SECOND) + 2, _MOST_ANCHORS)
    rows = np.stack([*columns, np.angle((mouth - eyes) / 1j)], 1)[
        np.unique(np.linspace(0, len(times) - 1, count).astype(int))
    ]
    return record | {"occlusion_path": rows.round(3).tolist()}


class Occluder(NamedTuple):
    sprite: np.ndarray  # premultiplied uint8 (h, w, 4)
    views: np.ndarray  # (T, 2, 3), from a frame's pixels to the sprite's; they miss it where it is not in view

    @classmethod
    def of(cls, record: Record, times: np.ndarray, recipe: Recipe | None) -> "Occluder | None":
        """None if it is not in view at any of `times`."""
        if not record.get("occlusion") or np.isnan(through := during(record, "occlusion", times)).all():
            return None
        if needs_face(record):
            raise InputError("the record hides a face, and does not say where that is: use synthesise()")
        (height, width), aspect, seed = record["size"], record["aspect"], record["noise_seed"]
        draws = np.array([chance.uniform(seed, "occluder", number) for number in range(10)])
        path = np.array(record.get("occlusion_path") or [[0, draws[0] * width, draws[1] * height, 0.35 * height, 0]])
        x, y, tilt = (np.interp(times, path[:, 0], path[:, column]) for column in (1, 2, 4))
        size, is_worn = np.median(path[:, 3]) * value(record, "occlusion_size"), record.get("occluder") == "mask"
        if "occluder_file" in record:
            sprite = _cut_out(file_of(record, "occluder_file", recipe))
            middle, unit = np.array(sprite.shape[1::-1]) / 2, max(sprite.shape[:2])
        else:
            sprite, middle, unit = (
                occluder(record["occluder"], seed % _DRAWN_OF_EACH),
                np.array([SIDE / 2] * 2),
                SIDE / 3,
            )
        sprite, shrunk = _at_most(sprite, size * value(record, "scale") / unit)
        # What is held sways, and comes in and goes out along its arm.
        sway = np.sin(2 * np.pi * (draws[2:5, None] + times * (0.3 + 0.6 * draws[5:8, None]))) * (not is_worn)
        away = (1 - np.minimum(through, 1 - through) * value(record, "stretch_time") / _ARRIVAL).clip(min=0) ** 2
        away *= not is_worn and record["occlusion"] < 1
        turn = np.exp(-1j * (tilt + 0.12 * sway[2] + (draws[8] - 0.5) * 2 * (not is_worn))) * unit / size
        origin = middle @ [1, 1j] - turn * (x * aspect + 1j * y) + unit * (0.1 * (sway[0] + 1j * sway[1]) - 0.6j * away)
        onto = np.stack([turn * aspect, turn * 1j, origin], 1) * shrunk
        views = np.stack([onto.real, onto.imag], 1) @ person_views(record, times)
        views[np.isnan(through)] = [[0, 0, -9]] * 2
        return cls(sprite, views)

    def over(self, frames: Tensor, span: slice = slice(None), owned: bool = False) -> Tensor:
        """`frames` (T, C, H, W) behind it. Those that are `owned` may be written to."""
        sprite = (
            self.sprite
            if frames.shape[1] == 3
            else (self.sprite @ np.array([[*LUMA, 0]] * 3 + [[0, 0, 0, 1]]).T).astype("u1")
        )
        if owned and frames.dtype == torch.uint8 and frames.is_contiguous():
            paste(frames, sprite, self.views[span])
            return frames
        paste(result := copy_of(as_bytes(frames)), sprite, self.views[span])
        return like(result, frames)

    def behind(self, alpha: Tensor) -> Tensor:
        """What remains in sight of uint8 `alpha` (T, H, W)."""
        return self._replace(sprite=self.sprite * np.array([0, 0, 0, 1], "u1")).over(alpha[:, None])[:, 0]

    def hides(self, points: np.ndarray) -> np.ndarray:
        """bool (T, K), for `points` (T, K, 2) of the frames."""
        places = np.nan_to_num(points @ self.views[:, :, :2].transpose(0, 2, 1) + self.views[:, None, :, 2], nan=-1)
        x, y = np.rint(places).clip(0, np.array(self.sprite.shape[1::-1]) - 1).astype(int).transpose(2, 0, 1)
        return self.sprite[y, x, 3] > 127


def _at_most(sprite: np.ndarray, scale: float) -> tuple[np.ndarray, float]:
    """Halved until showing it at `scale` skips no pixels, and by what it has shrunk."""
    shrunk = 1.0
    while scale / shrunk < 0.6 and min(sprite.shape[:2]) > 16:
        sprite, shrunk = cv2.pyrDown(sprite), shrunk / 2
        sprite[[0, -1]] = sprite[:, [0, -1]] = 0
    return sprite, shrunk


@cached_by_file(64)
def _cut_out(path: Path) -> np.ndarray:
    from dxm2vts.media import read_image

    rgba = read_image(path, alpha=True).permute(1, 2, 0).contiguous().numpy()
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(rgba[..., 3]))
    if not width:
        raise InputError(f"{path}: is wholly transparent, so it hides nothing")
    sprite = cv2.cvtColor(np.ascontiguousarray(rgba[top : top + height, left : left + width]), cv2.COLOR_RGBA2mRGBA)
    return _at_most(np.pad(sprite, ((1, 1), (1, 1), (0, 0))), 1024 / max(width, height))[0]
