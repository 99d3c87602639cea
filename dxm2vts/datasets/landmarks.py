"""The user's landmarks."""

from typing import Any

import numpy as np

from dxm2vts.errors import InputError
from dxm2vts.media import MediaInfo
from dxm2vts.synthesis.layouts import filled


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
    return filled(np.where(found[:, None, None], points, np.nan))
