"""Frames in the layout that kernels read: contiguous planes."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy import uint32
from torch import Tensor

from dxm2vts.backend.cpu import in_parallel, kernel


def empty(shape: Sequence[int], like: Tensor) -> Tensor:
    """Of the type (uint8 or float32) and on the device of `like`.

    On the CPU the memory is NumPy's, which asks for huge pages: first writes to it are several times faster.
    """
    if like.device.type == "cpu":
        return torch.from_numpy(np.empty(shape, np.uint8 if like.dtype == torch.uint8 else np.float32))
    return like.new_empty(tuple(shape))


def planar(frames: Tensor) -> Tensor:
    """uint8 (T, 3, H, W), contiguous. Decoders' interleaved pixels are split by OpenCV, as torch is slow at it."""
    interleaved = frames.permute(0, 2, 3, 1)
    if frames.is_contiguous() or frames.device.type != "cpu" or not interleaved.is_contiguous():
        return frames.contiguous()
    out = empty(frames.shape, frames)

    def split(start: int, stop: int) -> None:
        for source, target in zip(interleaved.numpy()[start:stop], out.numpy()[start:stop], strict=True):
            cv2.split(source, list(target))

    in_parallel(split, len(frames))
    return out


@kernel
def pack(frame: np.ndarray, fourth: np.ndarray, packed: np.ndarray, rows: tuple[int, int]) -> None:
    """Put each pixel in `rows` (start, stop) of `frame` (1 or 3, H, W) and of a `fourth` plane in one word."""
    red, green, blue, last = frame[0].ravel(), frame[len(frame) // 2].ravel(), frame[-1].ravel(), fourth.ravel()
    for i in range(np.uint64(rows[0] * frame.shape[2]), np.uint64(rows[1] * frame.shape[2])):
        packed[i] = uint32(red[i]) | uint32(green[i]) << 8 | uint32(blue[i]) << 16 | uint32(last[i]) << 24


def copy_of(frames: Tensor) -> Tensor:
    """A contiguous one of uint8 or float32 `frames`, in memory from `empty`."""
    return empty(frames.shape, frames).copy_(frames)
