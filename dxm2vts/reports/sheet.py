"""Many frames in one picture."""

from collections.abc import Mapping

import cv2
import numpy as np
import torch
from torch import Tensor

_GAP = 3


def contact_sheet(rows: Mapping[str, Tensor], columns: int = 6, height: int = 160) -> Tensor:
    """One labelled row of evenly spaced frames for each clip, (T, 3, H, W) or (T, H, W), as uint8 (3, H, W)."""
    strips = []
    for label, clip in rows.items():
        chosen = np.linspace(0, len(clip) - 1, min(columns, len(clip))).round().astype(int).tolist()
        tiles = [tile(clip[index], height) for index in chosen]
        caption(tiles[0], label)
        strips.append(np.hstack([np.pad(picture, ((0, _GAP), (0, _GAP), (0, 0))) for picture in tiles]))
    width = max(strip.shape[1] for strip in strips)
    sheet = np.vstack([np.pad(strip, ((0, 0), (0, width - strip.shape[1]), (0, 0))) for strip in strips])
    return torch.from_numpy(sheet[:-_GAP, :-_GAP]).permute(2, 0, 1).contiguous()


def tile(frame: Tensor, height: int) -> np.ndarray:
    """A frame or an alpha as (height, width, 3)."""
    pixels = frame.expand(3, -1, -1).permute(1, 2, 0).contiguous().numpy(force=True)
    width = max(round(pixels.shape[1] * height / pixels.shape[0]), 1)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def thumbnail(frame: Tensor, height: int = 160) -> Tensor:
    """`tile`, as a frame (3, height, width) on the CPU."""
    return torch.from_numpy(tile(frame, height)).permute(2, 0, 1)


def caption(picture: np.ndarray, text: str) -> None:
    if text:
        size = max(len(picture) / 480, 0.4)
        (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
        picture[: height + below + 6, : width + 10] //= 3
        cv2.putText(picture, text, (5, height + 3), cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), 1, cv2.LINE_AA)
