"""Turning and mirroring a stored picture the way its file says it is shown."""

from typing import NamedTuple

import av
import cv2
import numpy as np


class Orientation(NamedTuple):
    """Applied in this order."""

    transpose: bool = False
    mirror: bool = False  # left <-> right
    flip: bool = False  # top <-> bottom

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        """From the display matrix, where FFmpeg puts both a container's rotation and a photo's EXIF orientation."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # The stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def apply(self, stored: np.ndarray, upright: np.ndarray) -> None:
        """Both are (C, H, W)."""
        for source, target in zip(stored, upright, strict=True):
            if self.transpose:
                source = cv2.transpose(source, target)
            if self.mirror or self.flip:
                cv2.flip(source, -1 if self.mirror and self.flip else int(self.mirror), target)
