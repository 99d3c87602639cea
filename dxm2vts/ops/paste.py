"""A small picture with transparency, laid over frames."""

import numpy as np
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, inline, kernel
from dxm2vts.ops.framewise import upload

F = np.float32
U = np.uint64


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
        pixels, words = frames.numpy(), np.ascontiguousarray(sprite, np.uint16).view(U)[..., 0]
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
                fine_u, fine_v = U(np.int32(u * F(256))), U(np.int32(v * F(256)))
                i, j, right = fine_u >> U(8), fine_v >> U(8), fine_u & U(255)
                a, b, c, d = sprite[j, i], sprite[j, i + U(1)], sprite[j + U(1), i], sprite[j + U(1), i + U(1)]
                if a | b | c | d:
                    over = _mixed(_mixed(a, b, right), _mixed(c, d, right), fine_v & U(255))
                    clear = (U(255) - (over >> U(48))) * U(257)
                    for channel in range(channels):
                        behind = (clear * U(frames[t, channel, y, U(x)]) + U(32768)) >> U(16)
                        frames[t, channel, y, U(x)] = min((over >> U(16 * channel) & U(255)) + behind, U(255))


@inline
def _mixed(a: U, b: U, share: U) -> U:
    """Of two pixels whose four channels lie 16 bits apart in one word, with a `share` in 256ths."""
    return (a * (U(256) - share) + b * share + U(0x0080_0080_0080_0080)) >> U(8) & U(0x00FF_00FF_00FF_00FF)
