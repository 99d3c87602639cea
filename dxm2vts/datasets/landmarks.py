"""The user's landmarks, and the steady path of a crop through them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dxm2vts.errors import InputError
from dxm2vts.media import MediaInfo, Video

Crop = str | Sequence[int]
# The lips in each layout, by its number of points: detectors' five, iBUG, WFLW and MediaPipe.
_MOUTHS = {5: [3, 4], 68: range(48, 68), 98: range(76, 96), 468: [0, 17, 61, 291], 478: [0, 17, 61, 291]}
_MOUTH_ALONE = (2, 4, 20)
_SMOOTHING = 0.16  # seconds, the sigma of a Gaussian: longer than a syllable's opening, shorter than a nod


def checked(landmarks: Any, info: MediaInfo, frames: int) -> np.ndarray:
    """Float64 (T, K, 2). Frames where the tracker lost the face (None, NaN, all 0 or all -1) are interpolated."""
    try:
        if isinstance(landmarks, list | tuple) and (
            known := [row for row in landmarks if row is not None and len(row)]
        ):
            landmarks = [
                np.full(np.shape(known[0]), np.nan) if row is None or not len(row) else row for row in landmarks
            ]
        points = np.array(landmarks, np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"{info.path}: expected the same number of landmarks in every frame") from error
    points = points[None] if points.ndim == 2 and frames == 1 else points
    if points.ndim != 3 or len(points) != frames or points.shape[2] not in (2, 3) or not points.size:
        raise InputError(f"{info.path}: expected landmarks of shape ({frames}, points, 2), got {points.shape}")
    points = points[..., :2]
    found = np.isfinite(points).all((1, 2)) & (points != 0).any((1, 2)) & (points != -1).any((1, 2))
    if not found.any():
        raise InputError(f"{info.path}: no frame has landmarks")
    if points[found].max() <= 1.5:
        raise InputError(f"{info.path}: expected landmarks in pixels, got fractions of the frame")
    if not found.all():
        for column in np.ndindex(points.shape[1:]):
            track = points[:, *column]
            track[~found] = np.interp(np.flatnonzero(~found), np.flatnonzero(found), track[found])
    return points


def crop_path(points: np.ndarray, crop: Crop, margin: float, video: Video, size: tuple[int, int]) -> np.ndarray:
    """(T, 2, 2): the middles of the crop's left and right edges. Its size holds for the whole clip."""
    info = video.info
    chosen = points[:, _numbers(crop, points.shape[1], info.path)]
    extent = np.median(np.ptp(chosen, axis=1), axis=0)
    half_width = margin * max(extent[0], extent[1] * size[1] / size[0] / float(info.aspect)) / 2
    if not half_width > 0:
        raise InputError(f"{info.path}: the crop's landmarks all lie in one place")
    sigma = _SMOOTHING * len(video) / video.duration
    reach = int(3 * sigma) + 1
    # Mirrored through the end points, so that a steady drift is followed to the last frame.
    centres = np.pad(chosen.mean(1), ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    centres = cv2.GaussianBlur(centres, (1, 2 * reach + 1), sigmaX=0, sigmaY=sigma)[reach:-reach]
    return centres[:, None] + np.array([[-half_width, 0], [half_width, 0]])


def _numbers(crop: Crop, count: int, clip: Path) -> list[int]:
    if not isinstance(crop, str):
        if not all(0 <= number < count for number in crop):
            raise InputError(f"{clip}: has landmarks 0 to {count - 1}, but crop asks for {list(crop)}")
        return list(crop)
    if crop == "face" or count in _MOUTH_ALONE:
        return list(range(count))
    if count not in _MOUTHS:
        raise InputError(f"{clip}: which of {count} landmarks are the mouth? Give their numbers as crop=[...]")
    return list(_MOUTHS[count])
