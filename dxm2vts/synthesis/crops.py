"""Cutting a moving crop out of frames, between pixels and on either device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dxm2vts.backend import cuda
from dxm2vts.errors import InputError
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.luma import LUMA
from dxm2vts.synthesis import chance
from dxm2vts.synthesis.layouts import MOUTHS, five_of

Crop = str | Sequence[int]

_MARGINS = {"mouth": 2.0, "face": 1.5}
_FOUND_FACE_MARGIN = 2.8  # Five points span only the middle of a face.
_SMOOTHING = 0.16  # seconds, the sigma of a Gaussian: longer than a syllable's opening, shorter than a nod
_TURNING_ROOM = 1.5


@dataclass(frozen=True)
class Cropping:
    """What is cut out of each frame. `jitter` is the error of a tracker that follows it, as a share of its width."""

    crop: Crop
    size: tuple[int, int]
    margin: float | None = None
    align: bool = False
    jitter: float = 0.0

    def __post_init__(self) -> None:
        crop = self.crop
        if not (crop in _MARGINS if isinstance(crop, str) else isinstance(crop, Sequence) and len(crop) > 1):
            raise InputError(f"crop: expected 'mouth', 'face' or the numbers of two or more landmarks, got {crop!r}")
        if self.margin is not None and not self.margin > 0:
            raise InputError(f"crop_margin: expected a factor over 0, got {self.margin}")
        if not 0 <= self.jitter <= 0.5:
            raise InputError(f"jitter: expected 0 to 0.5 of the crop's width, got {self.jitter}")

    def path(self, points: np.ndarray, edges: np.ndarray, aspect: float, found: bool = False) -> np.ndarray:
        """(T, 2, 2): the middles of the crop's left and right edges, for a whole clip's `points` (T, K, 2).

        Its size holds throughout. `found` says that the points are those of `find_face`.
        """
        chosen, five = points[:, self._numbers(points.shape[1])], five_of(points)
        margin = _FOUND_FACE_MARGIN if found and self.crop == "face" else _MARGINS.get(str(self.crop), _MARGINS["face"])
        extent = np.median(np.ptp(chosen, axis=1), axis=0)
        if self.crop == "mouth" and found:  # The corners draw together as a head turns, and lips open.
            extent[0] = max(
                extent[0], 0.7 * np.median(np.abs((points[:, 3:] - points[:, :2]).mean(1) @ [1, 1j / aspect]))
            )
        half_width = (self.margin or margin) * max(extent[0], extent[1] * self.size[1] / self.size[0] / aspect) / 2
        if not half_width > 0:
            raise InputError("the crop's landmarks all lie in one place")
        if self.align and five is None:
            raise InputError(f"align needs the eyes, among 5, 68, 98, 468 or 478 landmarks; got {points.shape[1]}")
        sigma, reach = _SMOOTHING * len(points) / edges[-1], np.array([[half_width, 0]])
        if self.align and five is not None:
            eyes = _smoothed(five[:, 1] - five[:, 0], sigma)
            reach = half_width * eyes / np.abs(eyes @ [1, 1j / aspect])[:, None]
        return _smoothed(chosen.mean(1), sigma)[:, None] + np.stack([-reach, reach], 1)

    def jittered(self, path: np.ndarray, times: np.ndarray, *draw: object) -> np.ndarray:
        """`path`, off by an error in place and size that holds for a while, and by one that is new in each frame."""
        if not self.jitter:
            return path
        draws = np.random.default_rng(chance.bits(*draw, "jitter"))
        slow = np.sin(2 * np.pi * (draws.random((3, 4)) + times[:, None, None] * draws.uniform(0.2, 2.5, (3, 4)))).sum(
            2
        )
        errors = self.jitter * (0.62 * slow + 0.48 * draws.standard_normal((len(times), 3)))
        centre, reach = path.mean(1, keepdims=True), path - path.mean(1, keepdims=True)
        return (
            centre
            + reach * (1 + errors[:, 2:, None])
            + 2 * np.linalg.norm(reach, axis=2)[..., None] * errors[:, None, :2]
        )

    def _numbers(self, count: int) -> list[int]:
        if not isinstance(self.crop, str):
            if not all(0 <= number < count for number in self.crop):
                raise InputError(f"has landmarks 0 to {count - 1}, but crop asks for {list(self.crop)}")
            return list(self.crop)
        if self.crop == "mouth" and count not in MOUTHS:
            raise InputError(f"which of {count} landmarks are the mouth? Give their numbers as crop=[...]")
        return list(range(count) if self.crop == "face" else MOUTHS[count])


def _smoothed(track: np.ndarray, sigma: float) -> np.ndarray:
    reach = int(3 * sigma) + 1
    # Mirrored through the end points, so that a steady drift is followed to the last frame.
    padded = np.pad(track, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return cv2.GaussianBlur(padded, (1, 2 * reach + 1), sigmaX=0, sigmaY=sigma)[reach:-reach]


def cut_crops(
    sample: Mapping[str, Any], size: tuple[int, int], align: bool = False, grey: bool = False
) -> dict[str, Any]:
    """A sample or a batch, with its video, matte and landmarks cut to its "crop" at `size` (H, W).

    The crop follows the person's scale and every shake of the camera. It stays upright, so that a rotation shows,
    unless it is to `align` the eyes. A `grey` video has one channel.

    >>> mouths = cut_crops(damascene(batch), (88, 88))["video"]  # (B, T, 3, 88, 88)
    """
    if "crop" not in sample:
        raise InputError("expected a sample with a 'crop': give DamascenedClips crop=, and no backgrounds or recipe")
    result = dict(sample)
    video = result["video"]
    crop, landmarks, aspect = (
        torch.as_tensor(value).as_subclass(Tensor).float().to(video.device, non_blocking=True)
        for value in (result.pop("crop"), result["landmarks"], result["aspect"])
    )
    window = Window.of(crop, aspect, size, align)
    frames = window.cut(video.as_subclass(Tensor).flatten(0, -4)).unflatten(0, video.shape[:-3])
    result["video"], result["landmarks"] = as_grey(frames) if grey else frames, window.points(landmarks)
    if (matte := result.get("matte")) is not None:
        result["matte"] = matte.moved(
            window.cut(matte.alpha.flatten(0, -3)[:, None]).view(*matte.alpha.shape[:-2], *size)
        )
    result["aspect"] = torch.ones_like(result["aspect"]) if isinstance(result["aspect"], Tensor) else 1.0
    return result


class Window(NamedTuple):
    """Where a crop lies in each frame."""

    centre: Tensor  # (..., 2)
    extent: Tensor  # (..., 2)
    turn: Tensor | None  # (..., 2, 2), from the crop's axes to the frame's
    size: tuple[int, int]

    @classmethod
    def of(cls, path: Tensor, aspect: Tensor, size: tuple[int, int], align: bool) -> "Window":
        (left, right), aspect = path.unbind(-2), aspect[..., None]
        across, down = (right - left).unbind(-1)
        width = torch.hypot(across * aspect, down)
        cos, sin = (across * aspect).abs() / width, down * across.sign() / width
        turn = torch.stack([cos, -sin, sin, cos], -1).unflatten(-1, (2, 2)) if align else None
        return cls((left + right) / 2, torch.stack([width / aspect, width * size[0] / size[1]], -1), turn, size)

    def cut(self, frames: Tensor) -> Tensor:
        centre, extent = self.centre.reshape(-1, 2), self.extent.reshape(-1, 2)
        if self.turn is None:
            return resample(frames, centre, extent, self.size)
        side, sides = (
            round(_TURNING_ROOM * max(self.size)),
            upload(np.array(self.size[::-1], np.float32), frames.device),
        )
        upright = resample(frames, centre, extent * side / sides, (side, side))
        affine = functional.pad(self.turn.reshape(-1, 2, 2) * sides / side, (0, 1))
        grid = functional.affine_grid(affine, [*upright.shape[:2], *self.size], align_corners=False)
        turned = functional.grid_sample(upright.float(), grid, "bicubic", "border", align_corners=False)
        return turned.round_().clamp_(0, 255).byte() if frames.dtype == torch.uint8 else turned.to(frames.dtype)

    def points(self, points: Tensor) -> Tensor:
        """The frames' `points` (..., K, 2), in the crop's pixels."""
        sides = upload(np.array(self.size[::-1], np.float32), points.device)
        offsets = (points - self.centre[..., None, :]) / self.extent[..., None, :] * sides
        return (offsets if self.turn is None else offsets @ self.turn) + (sides - 1) / 2


def as_grey(frames: Tensor) -> Tensor:
    """(..., 3, H, W) -> (..., 1, H, W), as BT.601's luma."""
    red, green, blue = frames.split(1, -3)
    luma = (red * LUMA[0]).add_(green, alpha=LUMA[1]).add_(blue, alpha=LUMA[2])
    return luma.round_().byte() if frames.dtype == torch.uint8 else luma


def resample(frames: Tensor, centre: Tensor, extent: Tensor, size: tuple[int, int]) -> Tensor:
    """Of `frames` (N, C, H, W), the parts with `centre` and `extent` (N or 1, 2) as (x, y). Edge pixels repeat."""
    across, down = (_weights(centre[:, i], extent[:, i], size[1 - i], frames.shape[3 - i]) for i in (0, 1))
    if not cuda.uses_cuda(frames):  # Finding the part in use would make a GPU wait.
        columns, rows = (_used(weights) for weights in (across, down))
        frames, across, down = frames[..., rows, columns], across[..., columns], down[..., rows]
    with torch.autocast("cuda" if frames.is_cuda else "cpu", enabled=False):
        result = down[:, None] @ frames.float() @ across[:, None].mT
    return result.round_().clamp_(0, 255).byte() if frames.dtype == torch.uint8 else result.to(frames.dtype)


def _weights(centre: Tensor, extent: Tensor, outputs: int, inputs: int) -> Tensor:
    """(N, outputs, inputs): a tent as wide as the larger of the two pixels."""
    step = extent.float()[:, None, None] / outputs
    offsets = torch.arange(outputs, device=centre.device)[:, None] - (outputs - 1) / 2
    positions = (centre.float()[:, None, None] + offsets * step).clamp(0, inputs - 1)
    tent = (
        (torch.arange(inputs, device=centre.device) - positions).abs_().div_(-step.clamp(min=1)).add_(1).clamp_(min=0)
    )
    return tent.div_(tent.sum(-1, keepdim=True))


def _used(weights: Tensor) -> slice:
    used = weights.sum((0, 1)).nonzero()
    return slice(int(used[0]), int(used[-1]) + 1)
