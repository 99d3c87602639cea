"""Frames -> five steady points, a box and a confidence for each."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.modes import plainly
from dxm2vts.errors import InputError
from dxm2vts.models.face.looking import Looker
from dxm2vts.models.face.tracker import Tracker
from dxm2vts.models.landmarks import SPAN, View
from dxm2vts.ops.frames import as_frames

__all__ = ["Face", "find_face", "find_face_in_chunks"]

_BLOCK = 16  # frames fetched from a GPU at once
_HALF_BOX = np.array([1.1, 1.3]) / SPAN  # from cheek to cheek and from forehead to chin, in a view's sides


@dataclass(frozen=True)
class Face:
    """One face through a clip, in float32. The centre of the first pixel is at (0, 0)."""

    points: Tensor  # (T, 5, 2), x and y: eye centres, nose tip, mouth corners, each pair from the picture's left
    boxes: Tensor  # (T, 4): x1, y1, x2, y2, which may reach past the frame
    confidence: Tensor  # (T,): from 0.5 to 1, or 0 where there is no face and the points and the box are NaN


def find_face(clip: Tensor) -> Face:
    """Find the most prominent face, and follow it.

    `clip` is RGB, (T, 3, H, W) or a still (3, H, W), uint8 or float from 0 to 1; the result is on its device, with
    T = 1 for a still. The model is fetched on first need, and `InputError` says so where it cannot be.

    >>> face = find_face(read_video("clip.mp4"))
    >>> mouths = face.points[:, 3:].mean(1)  # (T, 2), NaN where there is no face
    """
    return find_face_in_chunks([clip])


@plainly()
def find_face_in_chunks(chunks: Iterable[Tensor]) -> Face:
    """`find_face` for a stream of clips of one size, however it is cut. Only a few frames are held at a time.

    >>> face = find_face_in_chunks(clip.split(32))
    """
    tracker, first = None, None
    for frames in map(as_frames, chunks):
        first = first or tuple(frames.shape[2:])
        if frames.shape[2:] != first:
            raise InputError(f"clip: frames change size from {first} to {tuple(frames.shape[2:])}")
        tracker = tracker or Tracker(Looker(frames.device))
        with plainly(frames.device):
            for block in frames.split(_BLOCK):
                for frame in block.cpu().contiguous().numpy():
                    tracker.add(frame)
        tracker.detach()
    if tracker is None or not tracker.moments:
        raise InputError("clip: has no frames")
    with plainly(device := tracker.looker.device):
        points, confidence = tracker.finish()
    parts = np.stack([points.real, points.imag], -1), np.array([_box(five) for five in points]), confidence
    return Face(*(torch.from_numpy(part.astype(np.float32)).to(device) for part in parts))


def _box(points: np.ndarray) -> np.ndarray:
    if np.isnan(points).any():
        return np.full(4, np.nan)
    view = View.of(points)
    centre = view.centre - 0.06j * view.across
    across, down = abs(view.across.real), abs(view.across.imag)
    half = np.hypot(across * _HALF_BOX, down * _HALF_BOX[::-1])  # round a tilted oval
    return np.tile([centre.real, centre.imag], 2) + np.concatenate([-half, half])
