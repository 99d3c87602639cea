"""Writing pictures."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic

WRITTEN_STILLS = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".ppm")
STILLS_WITH_ALPHA = (".png", ".tif", ".tiff")
LOSSY_STILLS = (".jpg", ".jpeg")
_CHANNEL_ORDER = {1: [0], 3: [2, 1, 0], 4: [2, 1, 0, 3]}


def write_image(path: PathLike, image: Tensor) -> None:
    """Write uint8 (1, 3 or 4, H, W): grey, RGB or straight RGBA. JPEG has quality 95; the rest are lossless."""
    path = Path(path)
    if image.dtype != torch.uint8 or image.ndim != 3 or len(image) not in _CHANNEL_ORDER:
        raise InputError(f"{path}: expected uint8 (1, 3 or 4, H, W), got {image.dtype} {tuple(image.shape)}")
    check_still_format(path, path.suffix, alpha=len(image) == 4)
    with atomic(path) as partial:
        partial.write_bytes(encode_image(image.numpy(force=True), path.suffix))


def check_still_format(path: Path, suffix: str, alpha: bool = False, lossless: bool = False) -> None:
    allowed = [s for s in (STILLS_WITH_ALPHA if alpha else WRITTEN_STILLS) if not (lossless and s in LOSSY_STILLS)]
    if suffix.lower() not in allowed:
        what = "a picture with alpha" if alpha else "a lossless picture" if lossless else "a picture"
        raise InputError(f"{path}: {what} cannot be written as {suffix!r}; use {', '.join(allowed)}")


def encode_image(planes: np.ndarray, suffix: str) -> bytes:
    done, data = cv2.imencode(suffix.lower(), cv2.merge([planes[i] for i in _CHANNEL_ORDER[len(planes)]]))
    if not done:
        raise InputError(f"a picture of {planes.shape[2]}x{planes.shape[1]} cannot be written as {suffix}")
    return data.tobytes()
