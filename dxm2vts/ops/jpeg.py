"""What baseline JPEG with 4:2:0 chroma does to a picture. The lossless steps, which make the file, are left out."""

import numpy as np
import torch
from numpy import float32
from torch import Tensor
from torch.nn import functional

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import inline, kernel
from dxm2vts.ops import framewise
from dxm2vts.ops.framewise import clamp
from dxm2vts.ops.luma import BLUE, GREEN, RED

# Tables K.1 and K.2 of ITU-T T.81.
_LUMA_STEPS = [
    [16, 11, 10, 16, 24, 40, 51, 61],
    [12, 12, 14, 19, 26, 58, 60, 55],
    [14, 13, 16, 24, 40, 57, 69, 56],
    [14, 17, 22, 29, 51, 87, 80, 62],
    [18, 22, 37, 56, 68, 109, 103, 77],
    [24, 35, 55, 64, 81, 104, 113, 92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103, 99],
]
_CHROMA_CORNER = [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]]
_STEPS = np.stack([np.array(_LUMA_STEPS), np.pad(_CHROMA_CORNER, (0, 4), constant_values=99)])
_DCT = (np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2).astype(float32)
_DCT[0] /= np.sqrt(2)
_CB_SPAN, _CR_SPAN = 2 * (1 - BLUE), 2 * (1 - RED)
_FROM_CHROMA = np.array([[0, 1], [-BLUE / GREEN, -RED / GREEN], [1, 0]], float32)
_NUDGE = 1 / 512  # Flat areas give exact ties, which every device must round the same way.


def jpeg(frames: Tensor, qualities: np.ndarray) -> Tensor:
    """`frames` (N, 1 or 3, H, W) after compression at `qualities` (N,), from 1 to 100 as in libjpeg."""
    percent = np.where(qualities < 50, 5000 // qualities, 200 - 2 * qualities)
    steps = ((_STEPS * percent[:, None, None, None] + 50) // 100).clip(1, 255).astype(float32)
    if frames.dtype == torch.uint8 and not cuda.uses_cuda(frames):
        return framewise.run_on_cpu(_jpeg, frames, steps)
    with torch.autocast(frames.device.type, enabled=False):
        return _jpeg_in_torch(frames, framewise.upload(steps, frames.device))


def _jpeg_in_torch(frames: Tensor, steps: Tensor) -> Tensor:
    height, width = frames.shape[2:]
    scale = 255 / framewise.white(frames)
    padded = functional.pad(frames * scale, (0, -width % 16, 0, -height % 16), mode="replicate")
    basis = framewise.upload(np.kron(_DCT, _DCT), frames.device)

    def quantised(planes: Tensor, table: Tensor) -> Tensor:
        blocks = planes.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4)
        table = table.reshape(-1, 1, 1, 1, 64)
        kept = (blocks.flatten(4) @ basis.T).div_(table).add_(_NUDGE).round_().mul_(table)
        return (kept @ basis).view(blocks.shape).transpose(3, 4).reshape(planes.shape)

    if frames.shape[1] == 1:
        out = quantised(padded - 128, steps[:, 0]) + 128
    else:
        red, green, blue = padded.split(1, 1)
        luma = (red * RED).add_(green, alpha=GREEN).add_(blue, alpha=BLUE)
        chroma = functional.avg_pool2d(torch.cat([(blue - luma) / _CB_SPAN, (red - luma) / _CR_SPAN], 1), 2)
        cb, cr = functional.interpolate(quantised(chroma, steps[:, 1]), scale_factor=2, mode="bilinear").split(1, 1)
        cb, cr = cb * _CB_SPAN, cr * _CR_SPAN
        out = torch.cat([cr, (cr * RED + cb * BLUE) / -GREEN, cb], 1).add_(quantised(luma - 128, steps[:, 0]) + 128)
    out = out[:, :, :height, :width].clamp(0, 255).contiguous()
    return out.add_(0.5).byte() if frames.dtype == torch.uint8 else out.div_(scale)


@kernel
def _transform(matrix: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`matrix` (8, 8) times the columns of blocks (8, 8, n), and transposed, so that twice makes a block's DCT."""
    for column in range(8):
        for i in range(8):
            a, b, c, d, e, f, g, h = matrix[i]
            for n in range(rows.shape[2]):
                upper = a * rows[0, column, n] + b * rows[1, column, n] + c * rows[2, column, n]
                middle = d * rows[3, column, n] + e * rows[4, column, n] + f * rows[5, column, n]
                out[column, i, n] = upper + middle + g * rows[6, column, n] + h * rows[7, column, n]


@kernel
def _quantise(plane: np.ndarray, steps: np.ndarray) -> None:
    """In place, a row of blocks at a time: the compiler gives each block a lane."""
    width, forward, backward = plane.shape[1], _DCT.copy(), _DCT.T.copy()
    shape = 8, 8, -(-width // 256) * 32
    blocks, half_way = np.zeros(shape, float32), np.zeros(shape, float32)
    for top in range(0, len(plane), 8):
        for y in range(8):
            row = plane[top + y]
            for n in range(width // 8):
                for x in range(8):
                    blocks[y, x, n] = row[np.uint64(8 * n + x)]
        _transform(forward, blocks, half_way)
        _transform(forward, half_way, blocks)
        for y in range(8):
            for x in range(8):
                step, inverse = steps[y, x], float32(1) / steps[y, x]
                for n in range(blocks.shape[2]):
                    blocks[y, x, n] = np.rint(blocks[y, x, n] * inverse + float32(_NUDGE)) * step
        _transform(backward, blocks, half_way)
        _transform(backward, half_way, blocks)
        for y in range(8):
            row = plane[top + y]
            for n in range(width // 8):
                for x in range(8):
                    row[np.uint64(8 * n + x)] = blocks[y, x, n]


@inline
def _byte(value: float32) -> np.int32:
    return np.int32(clamp(value + float32(128.5), float32(0), float32(255)))


@kernel
def _jpeg(frames: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    count, channels, height, width = frames.shape
    rows, columns = (height + 15) // 16 * 8, (width + 15) // 16 * 8  # of the chroma
    luma, chroma = np.empty((2 * rows, 2 * columns), float32), np.empty((2, rows, columns), float32)
    full, near = np.empty((2, 2 * columns), float32), np.empty(columns + 2, float32)
    for n in range(count):
        red, green, blue = frames[n, 0], frames[n, channels // 2], frames[n, -1]
        chroma[:] = 0
        for y in range(2 * rows):
            source = min(y, height - 1)
            for x in range(width):
                r, g, b = float32(red[source, x]), float32(green[source, x]), float32(blue[source, x])
                grey = g + float32(RED) * (r - g) + float32(BLUE) * (b - g)
                luma[y, x], full[0, x], full[1, x] = grey - float32(128), b - grey, r - grey
            for x in range(width, 2 * columns):
                luma[y, x], full[0, x], full[1, x] = luma[y, x - 1], full[0, x - 1], full[1, x - 1]
            for c in range(2):
                weight = float32(0.25 / (_CR_SPAN if c else _CB_SPAN))
                for x in range(columns):
                    chroma[c, y // 2, x] += (full[c, 2 * x] + full[c, 2 * x + 1]) * weight
        _quantise(luma, steps[n, 0])
        if channels == 3:
            _quantise(chroma.reshape(-1, columns), steps[n, 1])
        for y in range(height):
            own, next_ = y // 2, clamp(y // 2 + 2 * (y % 2) - 1, 0, rows - 1)
            for c in range(2):
                weight = float32((_CR_SPAN if c else _CB_SPAN) / 16)
                for x in range(columns):
                    near[x + 1] = (float32(3) * chroma[c, own, x] + chroma[c, next_, x]) * weight
                near[0], near[-1] = near[1], near[-2]
                for x in range(columns):
                    left, middle, right = near[x], float32(3) * near[x + 1], near[x + 2]
                    full[c, 2 * x], full[c, 2 * x + 1] = middle + left, middle + right
            for channel in range(channels):
                from_blue, from_red = _FROM_CHROMA[channel, 0], _FROM_CHROMA[channel, 1]
                for x in range(width):
                    out[n, channel, y, x] = _byte(luma[y, x] + from_blue * full[0, x] + from_red * full[1, x])
