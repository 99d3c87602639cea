"""Arrays over the grid of cells."""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]


def grown(mask: Mask, cells: int = 1) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * cells + 1,) * 2, np.uint8)).view(bool)


def shrunk(mask: Mask, cells: int = 1) -> Mask:
    return ~grown(~mask, cells)


def parts_of(mask: Mask) -> tuple[int, Indices]:
    """How many parts there are, the rest included, and each cell's; the rest is part 0."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return count, parts.astype(np.int32, copy=False)


def joined(mask: Mask, seeds: Mask) -> Mask:
    """The parts of `mask` that hold a seed."""
    count, parts = parts_of(mask)
    return (np.bincount(parts[seeds & mask], minlength=count) > 0)[parts]


def surround(rows: int, columns: int) -> Floats:
    """How strongly each place says backdrop: bodies leave the picture by the bottom and the lower sides."""
    weight = np.zeros((rows, columns), np.float32)
    depth = max(1, min(rows, columns) // 16)
    sides = np.clip(2.4 - 3 * np.arange(rows) / rows, 0, 1)[:, None]
    weight[:, :depth] = weight[:, -depth:] = sides
    weight[:depth] = 1
    return weight / np.float32(depth)
