"""A small picture with transparency, laid over frames."""

import numpy as np
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, inline, kernel
from dxm2vts.ops.framewise import upload

F = np.float32


def paste(frames: Tensor, sprite: np.ndarray, views: np.ndarray) -> None:
    """Lay a premultiplied uint8 `sprite` (h, w, 4), with a clear border, over contiguous uint8 `frames`, in place.

    `views` (N, 2, 3) take a frame's pixel to the sprite's. A grey frame gets the sprite's first channel.
    """
    count, channels, height, width = frames.shape
    table = np.ascontiguousarray(views, F)
    if cuda.uses_cuda(frames):
        blocks, there = (
            (cuda.blocks(height * width, 256), count),
            (upload(one, frames.device) for one in (sprite, table)),
        )
        cuda.launch("paste", "paste", blocks, 256, frames, *there, channels, height, width, *sprite.shape[:2])
    else:
        pixels, words = frames.numpy(), np.ascontiguousarray(sprite).view(np.uint32)[..., 0]
        in_parallel(lambda start, stop: _paste(pixels[start:stop], words, table[start:stop]), count)


@kernel
def _paste(frames: np.ndarray, sprite: np.ndarray, views: np.ndarray) -> None:
    (count, channels, height, width), (rows, columns) = frames.shape, sprite.shape
    for t in range(count):
        view = views[t]
        for y in range(height):
            start, stop = 0.0, float(width)
            for axis, size in enumerate((columns, rows)):  # The columns in which this row can meet the sprite.
                step, origin = view[axis, 0], view[axis, 1] * y + view[axis, 2]
                if abs(step) > 1e-6:
                    first, last = -origin / step, (size - origin) / step
                    start, stop = max(start, min(first, last) - 1), min(stop, max(first, last) + 2)
                elif not -1 <= origin <= size:
                    stop = 0.0
            for x in range(int(min(start, width)), int(max(stop, 0))):
                u = view[0, 0] * F(x) + view[0, 1] * F(y) + view[0, 2]
                v = view[1, 0] * F(x) + view[1, 1] * F(y) + view[1, 2]
                if not (0 <= u < columns - 1 and 0 <= v < rows - 1):
                    continue
                i, j = int(u), int(v)
                a, b, c, d = sprite[j, i], sprite[j, i + 1], sprite[j + 1, i], sprite[j + 1, i + 1]
                if (a | b | c | d) >> 24:
                    right, down = u - F(i), v - F(j)
                    shares = (1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down
                    clear = 1 - _mixed(a, b, c, d, 24, shares) / 255
                    for channel in range(channels):
                        level = _mixed(a, b, c, d, 8 * channel, shares) + clear * frames[t, channel, y, x]
                        frames[t, channel, y, x] = min(level + 0.5, 255)


@inline
def _mixed(a: int, b: int, c: int, d: int, shift: int, shares: tuple) -> float:
    upper = shares[0] * (a >> shift & 255) + shares[1] * (b >> shift & 255)
    return upper + shares[2] * (c >> shift & 255) + shares[3] * (d >> shift & 255)
