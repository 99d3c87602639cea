"""Scaling frames."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dxm2vts.ops import cuda
from dxm2vts.ops.bilinear import pack
from dxm2vts.ops.cpu import in_parallel, kernel


def resize(frames: Tensor, size: Sequence[int]) -> Tensor:
    """`frames` (N, C, H, W) at `size` (h, w), through a tent filter as wide as the larger of the two pixels."""
    count, channels, height, width = frames.shape
    if [height, width] == list(size):
        return frames
    if frames.dtype == torch.uint8 and cuda.uses_cuda(frames):
        across = _interpolate(frames.float(), (height, size[1])).add_(0.5).floor_()  # The CPU rounds here too.
        return _interpolate(across, size).add_(0.5).byte().contiguous()
    if frames.dtype != torch.uint8 or channels != 3:
        return _interpolate(frames, size).contiguous()
    source, out = frames.numpy(), np.empty((count, 3, *size), np.uint8)

    def work(start: int, stop: int) -> None:
        """Torch is quick on pixels of four bytes, but slow at making them from planes."""
        packed = np.empty(height * width, np.uint32)
        pixels = torch.from_numpy(packed.view(np.uint8).reshape(1, height, width, 4)).permute(0, 3, 1, 2)
        for n in range(start, stop):
            frame = np.ascontiguousarray(source[n])
            pack(frame, frame[0], packed)
            _unpack(_interpolate(pixels, size).permute(0, 2, 3, 1).numpy().ravel().view(np.uint32), out[n])

    in_parallel(work, count)
    return torch.from_numpy(out)


def _interpolate(frames: Tensor, size: Sequence[int]) -> Tensor:
    return torch.nn.functional.interpolate(frames, tuple(size), mode="bilinear", antialias=True)


@kernel
def _unpack(packed: np.ndarray, frame: np.ndarray) -> None:
    red, green, blue = frame[0].ravel(), frame[1].ravel(), frame[2].ravel()
    for i in range(len(packed)):
        word = packed[i]
        red[i], green[i], blue[i] = word, word >> 8, word >> 16
