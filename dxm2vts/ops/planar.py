"""Frames in the layout that kernels read: contiguous planes."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.cpu import in_parallel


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
