"""The backdrop of an imported matte, from the pixels that the matte leaves clear."""

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts.masks.backdrop import Backdrop

_PLATE = (16, 16)
_SAMPLES = 8  # To a side of a plate's pixel.
_PLAIN = 8.0  # Levels by which nine tenths of a plain backdrop stay within the plate.
_SAME = 2.0


class VisibleBackdrop:
    """Fits each frame in turn. A clip whose first frame shows no plain backdrop gets none, and so no despill."""

    def __init__(self) -> None:
        self._plain: bool | None = None
        self._plate = np.zeros((*_PLATE, 3), np.float32)

    def behind(self, frames: Tensor, alpha: Tensor) -> Backdrop | None:
        if self._plain is None and alpha.any() and not ((alpha > 0) & (alpha < 255)).any():
            self._plain = False  # A hard mask has no edge to despill.
        plates = []
        for frame, share in zip(frames.numpy(), alpha.numpy(), strict=True):
            if self._plain is False:
                break
            self._follow(frame, share)
            plates.append(np.rint(self._plate).astype(np.uint8).transpose(2, 0, 1))
        if not self._plain:
            return None
        count = len(frames)
        scene = torch.arange(count, dtype=torch.int32)
        return Backdrop(torch.from_numpy(np.stack(plates)), scene, torch.ones(count, 3)).compact()

    def _follow(self, frame: np.ndarray, alpha: np.ndarray) -> None:
        size = _SAMPLES * _PLATE[1], _SAMPLES * _PLATE[0]
        *colours, share = (cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (*frame, alpha))
        # The margin keeps out the person's own colours where the matte is a little tight.
        picture, clear = np.dstack(colours).astype(np.float32), cv2.dilate(share, np.ones((5, 5), np.uint8)) <= 2
        if not clear.any():
            self._plain = bool(self._plain)
            return

        def misfit(plate: np.ndarray) -> float:
            return float(np.quantile(np.abs(cv2.resize(plate, size) - picture).mean(axis=2)[clear], 0.9))

        plate = _filled(np.dstack([picture, np.ones_like(share)]) * clear[..., None], _PLATE)
        if self._plain is None:
            self._plain, self._plate = misfit(plate) < _PLAIN, plate
        elif misfit(self._plate) > misfit(plate) + _SAME:
            self._plate = plate


def _filled(weighted: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Colours times their weight, and the weight, shrunk to `shape`; gaps take the colours of a coarser picture."""
    small = cv2.resize(weighted, shape[::-1], interpolation=cv2.INTER_AREA)
    colour, weight = small[..., :3], small[..., 3:]
    if shape == (1, 1):
        return colour / weight
    coarser = cv2.resize(_filled(small, (-(-shape[0] // 2), -(-shape[1] // 2))), shape[::-1])
    doubt = np.maximum(0.25 - weight, 0)
    return (colour + doubt * coarser) / (weight + doubt)
