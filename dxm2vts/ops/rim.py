"""Take the studio's colour out of a person's rim, where light from the screen and the matte's errors have left it.

Each pixel near the outline looks at eight pixels a little way off, and takes the hue of those that lie inward in the
person and are about as bright: wholly where it is partly clear, and otherwise only along the screen's own colour.
"""

import math

import numpy as np
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, inline, kernel
from dxm2vts.ops.blend import Plates, blend
from dxm2vts.ops.framewise import clamp
from dxm2vts.ops.planar import planar

F = np.float32

_REACH = 0.025  # of the picture's side
_MOST = 0.25  # of the screen's colour that an opaque pixel loses or gains


def blend_cleanly(frames: Tensor, alpha: Tensor, backdrop: Plates | None, background: Tensor | None) -> Tensor:
    """`blend`, with the rim mended where the backdrop is known."""
    out = blend(frames, alpha, backdrop, background)
    if backdrop is not None:
        _mend_in_place(out, frames, alpha, backdrop, background)
    return out


def _mend_in_place(out: Tensor, frames: Tensor, alpha: Tensor, backdrop: Plates, background: Tensor | None) -> None:
    count, _, height, width = frames.shape
    frames, alpha, reach = planar(frames), alpha.contiguous(), max(2, round(_REACH * math.sqrt(height * width)))
    screens = backdrop.plates.float().mean((2, 3)).index_select(0, backdrop.scene) * backdrop.gain
    screens = screens - screens.mean(1, keepdim=True)
    if background is not None:
        background = planar(background[:1] if background.stride(0) == 0 else background)
    if cuda.uses_cuda(frames):
        moving, blocks = background is not None and len(background) > 1, (cuda.blocks(height * width, 256), count)
        cuda.launch(
            "rim", "unspill", blocks, 256, frames, alpha, background, screens, out, moving, height, width, reach, _MOST
        )
        return
    behind = np.empty((0, 3, height, width), np.uint8) if background is None else background.numpy()
    arrays = frames.numpy(), alpha.numpy(), behind, screens.numpy(), out.numpy()
    in_parallel(lambda start, stop: _unspill(*arrays, reach, start, stop), count)


@inline
def _tap(tap: int, reach: int) -> tuple[int, int]:
    place = tap + (tap > 3)
    across, down = place % 3 - 1, place // 3 - 1
    step = (reach * 7 + 5) // 10 if across and down else reach
    return across * step, down * step


@kernel
def _unspill(
    frames: np.ndarray,
    alpha: np.ndarray,
    background: np.ndarray,
    screens: np.ndarray,
    out: np.ndarray,
    reach: int,
    first: int,
    last: int,
) -> None:
    _, _, height, width = frames.shape
    least, sums = np.zeros(-(-width // 8) * 8, np.uint8), np.empty((6, width), F)
    groups = least.view(np.uint64)
    for t in range(first, last):
        behind = background[t if len(background) > 1 else 0] if len(background) else frames[t]
        for y in range(height):
            row = alpha[t, y]
            for x in range(width):
                least[x] = row[x]
            for tap in range(8):
                across, down = _tap(tap, reach)
                begin, end = max(0, -across), max(0, min(width, width - across))
                here, there = least[begin:end], alpha[t, clamp(y + down, 0, height - 1), begin + across :]
                for x in range(len(here)):
                    here[x] = min(here[x], there[x])
            least[: reach + 8] = 0  # Taps that would leave the frame stop short.
            least[max(0, width - reach - 8) :] = 0
            for x in range(width):
                least[x] = np.uint8(row[x] != 0) & np.uint8(least[x] != 255)
            least[width:] = 0
            group = 0
            while group < len(groups):
                start, group = 8 * group, group + 1
                if groups[group - 1]:
                    while (
                        group < len(groups)
                        and groups[group]
                        and 2 * reach <= start
                        and 8 * group + 8 + 2 * reach <= width
                    ):
                        group += 1
                    span = y, start, min(8 * group, width), reach
                    _mend(frames[t], alpha[t], behind, F(len(background) > 0), screens[t], out[t], sums, span)


@inline
def _mend(
    frame: np.ndarray,
    alpha: np.ndarray,
    behind: np.ndarray,
    visible: F,
    screen: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
    span: tuple,
) -> None:
    (height, width), (y, start, stop, reach) = alpha.shape, span
    count, at, third = np.uint64(stop - start), np.uint64(start), F(1 / 3)
    for i in range(count):
        seen = (F(1) - F(alpha[y, at + i]) * F(1 / 255)) * visible
        total = F(out[0, y, at + i]) + F(out[1, y, at + i]) + F(out[2, y, at + i])
        sums[5, i] = (
            total - seen * (F(behind[0, y, at + i]) + F(behind[1, y, at + i]) + F(behind[2, y, at + i]))
        ) * third
        sums[0, i] = sums[1, i] = sums[3, i] = sums[4, i] = 0
    for tap in range(8):
        across, down = _tap(tap, reach)
        near_y, far_y = clamp(y + down, 0, height - 1), clamp(y + 2 * down, 0, height - 1)
        back_y, back = clamp(y - down, 0, height - 1), np.uint64(start + clamp(-across, -start, width - stop))
        near = np.uint64(start + clamp(across, -start, width - stop))
        far = np.uint64(start + clamp(2 * across, -start, width - stop))
        for i in range(count):
            r, g, b = F(frame[0, far_y, far + i]), F(frame[1, far_y, far + i]), F(frame[2, far_y, far + i])
            own, cover = (r + g + b) * third, F(alpha[near_y, near + i])
            apart = own * F(alpha[y, at + i]) * F(1 / 255) - sums[5, i]
            inward = (F(263) - F(alpha[back_y, back + i])) * F(1 / 255)
            depth = max(min(cover, F(alpha[far_y, far + i])) - F(223), F(0)) * inward
            scaled = depth / ((F(1) + apart * apart * F(1 / 400)) * (own + F(32)))
            sums[0, i] += scaled * (r - own)
            sums[1, i] += scaled * (g - own)
            sums[3, i] += scaled * (own + F(32))
            sums[4, i] += cover
    ur, ug, ub = screen[0], screen[1], screen[2]
    per_power = F(1) / (ur * ur + ug * ug + ub * ub + F(100))
    for i in range(count):
        share, grey, weights = F(alpha[y, at + i]) * F(1 / 255), sums[5, i], sums[3, i]
        clear, r, g, b = F(1) - share, F(out[0, y, at + i]), F(out[1, y, at + i]), F(out[2, y, at + i])
        scale, sure = (grey + F(32) * share) / (weights + F(1e-3)), weights / (weights + F(1)) * F(share > 0)
        red = sums[0, i] * scale - (r - clear * visible * F(behind[0, y, at + i]) - grey)
        green = sums[1, i] * scale - (g - clear * visible * F(behind[1, y, at + i]) - grey)
        blue, soft = -red - green, min(F(4) * clear, F(1))
        rim = min(F(4) * (F(1) - sums[4, i] * F(1 / 2040)) + F(16) * clear, F(1))
        along = clamp((red * ur + green * ug + blue * ub) * per_power, F(-_MOST), F(_MOST)) * rim * (F(1) - soft)
        sums[0, i], sums[1, i] = r + sure * (soft * red + along * ur), g + sure * (soft * green + along * ug)
        sums[2, i] = b + sure * (soft * blue + along * ub)
    for c in range(3):
        for i in range(count):
            out[c, y, at + i] = np.int32(clamp(sums[c, i], F(0), F(255)) + F(0.5))
