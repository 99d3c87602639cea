"""Scaling frames."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, kernel
from dxm2vts.ops.planar import pack

_GROUP_PIXELS = 1 << 18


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
    at_once = max(1, _GROUP_PIXELS // max(height * width, size[0] * size[1]))

    def work(start: int, stop: int) -> None:
        """Torch is quick on pixels of four bytes, but slow at making them from planes."""
        packed = np.empty((min(at_once, stop - start), height, width), np.uint32)
        pixels = torch.from_numpy(packed[..., None].view(np.uint8)).permute(0, 3, 1, 2)
        for first in range(start, stop, at_once):
            group = np.ascontiguousarray(source[first : min(first + at_once, stop)])
            for frame, words in zip(group, packed, strict=False):
                pack(frame, frame[0], words.ravel(), (0, frame.shape[1]))
            scaled = _interpolate(pixels[: len(group)], size).permute(0, 2, 3, 1).numpy()
            _unpack(scaled.ravel().view(np.uint32).reshape(len(group), -1), out[first:])

    in_parallel(work, count)
    return torch.from_numpy(out)


def _interpolate(frames: Tensor, size: Sequence[int]) -> Tensor:
    return torch.nn.functional.interpolate(frames, tuple(size), mode="bilinear", antialias=True)


@kernel
def _unpack(packed: np.ndarray, frames: np.ndarray) -> None:
    for n in range(len(packed)):
        red, green, blue = frames[n, 0].ravel(), frames[n, 1].ravel(), frames[n, 2].ravel()
        for i in range(packed.shape[1]):
            word = packed[n, i]
            red[i], green[i], blue[i] = word, word >> 8, word >> 16
