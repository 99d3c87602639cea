"""Sew the person onto a background, without the backdrop that shows through their edges.

A pixel is alpha * person + (1 - alpha) * backdrop, so subtracting the second term leaves the person. Spill and
blurred chroma leave some of the backdrop's tint in it, which goes too. Opaque pixels are never touched.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, inline, kernel
from dxm2vts.ops.luma import BLUE, GREEN, RED
from dxm2vts.ops.planar import empty, planar

F = np.float32
Bytes = NDArray[np.uint8]
Between = tuple[int, int, F]

_GROUP = 8  # pixels in a row that share one colour of the plate
DESPILL = 6.0  # The most tint taken from a pixel, in backdrops per unit of transparency: a blue coat stays blue.


class Plates(Protocol):
    """Frame `t` was shot against `plates[scene[t]] * gain[t]`."""

    plates: Tensor
    scene: Tensor
    gain: Tensor


def blend(frames: Tensor, alpha: Tensor, backdrop: Plates | None, background: Tensor | None) -> Tensor:
    """The spill-free person over `background` (1 or T, 3, H, W), or premultiplied over black."""
    count, _, height, width = frames.shape
    frames, alpha, out = planar(frames), alpha.contiguous(), empty(frames.shape, frames)
    if background is not None:
        background = planar(background[:1] if background.stride(0) == 0 else background)
    model = [] if backdrop is None else [x.contiguous() for x in (backdrop.plates, backdrop.scene, backdrop.gain)]
    if cuda.uses_cuda(frames):
        pointers: Sequence[Tensor | None] = model or [None, None, None]
        moving = background is not None and len(background) > 1
        sizes = (height, width, *(model[0].shape[2:] if model else (0, 0)))
        blocks = (cuda.blocks(height * cuda.blocks(width, 4), 256), count)
        cuda.launch(
            "blend",
            "blend",
            blocks,
            256,
            frames,
            alpha,
            background,
            *pointers,
            out,
            moving,
            *sizes,
            DESPILL,
        )
        return out
    behind = np.empty((0, 3, height, width), np.uint8) if background is None else background.numpy()
    plain = np.empty((0, 3, 0, 0), np.uint8), np.empty(0, np.int32), np.empty((0, 3), np.float32)
    arrays = frames.numpy(), alpha.numpy(), behind, *([x.numpy() for x in model] or plain), out.numpy()
    in_parallel(lambda start, stop: _blend(*arrays, start, stop), count)
    return out


@inline
def luma_of(r: Any, g: Any, b: Any) -> Any:
    return F(RED) * r + F(GREEN) * g + F(BLUE) * b


@inline
def _between(place: int, pixels: int, cells: int) -> Between:
    """The two plate cells either side of a pixel, and the second's share."""
    at = min(max((F(place) + F(0.5)) * (F(cells) / F(pixels)) - F(0.5), F(0)), F(cells - 1))
    return int(at), min(int(at) + 1, cells - 1), at - F(int(at))


@inline
def _sample(plate: Bytes, c: int, rows: Between, columns: Between) -> F:
    upper = F(plate[c, rows[0], columns[0]]) + columns[2] * (
        F(plate[c, rows[0], columns[1]]) - F(plate[c, rows[0], columns[0]])
    )
    lower = F(plate[c, rows[1], columns[0]]) + columns[2] * (
        F(plate[c, rows[1], columns[1]]) - F(plate[c, rows[1], columns[0]])
    )
    return upper + rows[2] * (lower - upper)


@inline
def _over(colour: F, level: F, behind: F) -> Any:
    return np.int32(min(max(colour, F(0)), level) + behind + F(0.5))


@kernel
def _blend(
    frames: Bytes,
    alpha: Bytes,
    background: Bytes,
    plates: Bytes,
    scene: NDArray[np.int32],
    gain: NDArray[np.float32],
    out: Bytes,
    start: int,
    stop: int,
) -> None:
    _, _, height, width = frames.shape
    black, partial = np.zeros(width, np.uint8), np.zeros(-(-width // _GROUP) * _GROUP, np.uint8)
    groups = partial.view(np.uint64)
    for t in range(start, stop):
        frame, cover, result = frames[t], alpha[t], out[t]
        behind = background[t if len(background) > 1 else 0] if len(background) else frame
        plate = plates[min(scene[t], len(plates) - 1)] if len(plates) else frame
        visible, bare = F(len(background) > 0), F(len(plates) == 0)
        for y in range(height):
            row = cover[y]
            for c in range(3):
                person, back, target = frame[c, y], behind[c, y] if len(background) else black, result[c, y]
                for x in range(width):
                    front, rear = person[x], back[x]
                    target[x] = front if row[x] else rear
            for x in range(width):
                partial[x] = np.uint8(row[x] + 1) >> 1
            rows = _between(y, height, plates.shape[2])
            for group in range(len(groups)):
                if groups[group] == 0:
                    continue
                pr = pg = pb = F(0)
                if len(plates):
                    columns = _between(group * _GROUP + _GROUP // 2, width, plates.shape[3])
                    pr = min(F(255), _sample(plate, 0, rows, columns) * gain[t, 0])
                    pg = min(F(255), _sample(plate, 1, rows, columns) * gain[t, 1])
                    pb = min(F(255), _sample(plate, 2, rows, columns) * gain[t, 2])
                grey, luma = (pr + pg + pb) * F(1 / 3), luma_of(pr, pg, pb)
                ur, ug, ub = pr - grey, pg - grey, pb - grey
                per_tint = F(1) / (ur * ur + ug * ug + ub * ub + F(50))
                for x in range(np.uint64(group * _GROUP), np.uint64(min((group + 1) * _GROUP, width))):
                    level = F(row[x])
                    clear = (F(255) - level) * F(1 / 255)
                    r, g, b = F(frame[0, y, x]), F(frame[1, y, x]), F(frame[2, y, x])
                    r, g, b = r - clear * (pr + bare * r), g - clear * (pg + bare * g), b - clear * (pb + bare * b)
                    tint = min(max((r * ur + g * ug + b * ub) * per_tint, F(0)), clear * F(DESPILL))
                    r, g, b = r - tint * (pr - luma), g - tint * (pg - luma), b - tint * (pb - luma)
                    # The less of the person a pixel holds, the more of its hue is the codec's invention.
                    own, fade, seen = luma_of(r, g, b), clear * clear * (F(1) - bare), clear * visible
                    result[0, y, x] = _over(r + fade * (own - r), level, seen * F(behind[0, y, x]))
                    result[1, y, x] = _over(g + fade * (own - g), level, seen * F(behind[1, y, x]))
                    result[2, y, x] = _over(b + fade * (own - b), level, seen * F(behind[2, y, x]))
