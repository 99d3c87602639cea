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
U = np.uint64

_REACH = 0.025  # of the picture's side
_MOST = 0.25  # of the screen's colour that an opaque pixel loses or gains
_GROUPS = 32  # of eight pixels, mended at once
N = 8 * _GROUPS
# The rows of a batch of groups, after the three of its colour. Each tap has a near and a far alpha, and a colour.
_BEHIND, _ALPHA, _TAPS = 3, 6, 7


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
    if width < 8:
        return
    words = [_words(part) for part in (frames, alpha, out if background is None else background, out)]
    stride, visible = (0 if background is None or len(background) == 1 else 3 * height * width), background is not None
    colours, shape = screens.numpy(), (height, width, reach, stride)
    in_parallel(lambda start, stop: _unspill(*words, colours, F(visible), shape, start, stop), count)


def _words(pictures: Tensor) -> np.ndarray:
    """The eight pixels from each one on, as one number."""
    return np.ndarray(pictures.numel() - 7, np.uint64, pictures.numpy(), strides=(1,))


@kernel
def _unspill(
    frames: np.ndarray,
    alpha: np.ndarray,
    background: np.ndarray,
    out: np.ndarray,
    screens: np.ndarray,
    visible: F,
    shape: tuple,
    first: int,
    last: int,
) -> None:
    """The rim is too narrow for loops to vectorise, so its groups of eight pixels are first laid end to end."""
    height, width, reach, stride = shape
    plane, slant = height * width, (reach * 7 + 5) // 10
    steps = np.array(
        [
            (-slant, -slant),
            (0, -reach),
            (slant, -slant),
            (-reach, 0),
            (reach, 0),
            (-slant, slant),
            (0, reach),
            (slant, slant),
        ]
    )
    columns, rows = np.empty((width // 8, 16), U), np.empty(16, U)  # Of the eight near taps, then of the far ones.
    for group, tap in np.ndindex(columns.shape):
        columns[group, tap] = clamp(8 * group + (1 + tap // 8) * steps[tap % 8, 0], 0, width - 8)
    groups, places, sums = np.zeros((_TAPS + 8 * 5, _GROUPS), U), np.empty(_GROUPS, U), np.empty(6 * N, F)
    pixels = groups.ravel().view(np.uint8)
    for t in range(first, last):
        held, cover, frame, behind = 0, U(t * plane), U(3 * t * plane), U(t * stride)
        for y in range(height):
            for tap in range(16):
                rows[tap] = clamp(y + (1 + tap // 8) * steps[tap % 8, 1], 0, height - 1) * width
            for group in range(len(columns)):
                place = U(y * width + 8 * group)
                solid = alpha[cover + place]
                if not solid:
                    continue
                for tap in range(8):
                    solid &= alpha[cover + rows[tap] + columns[group, tap]]
                if not ~solid:
                    continue
                for tap in range(8):
                    near, far = rows[tap] + columns[group, tap], rows[8 + tap] + columns[group, 8 + tap]
                    groups[_TAPS + 5 * tap, held] = alpha[cover + near]
                    groups[_TAPS + 5 * tap + 1, held] = alpha[cover + far]
                    for c in range(3):
                        groups[_TAPS + 5 * tap + 2 + c, held] = frames[frame + U(c * plane) + far]
                for c in range(3):
                    groups[c, held] = out[frame + U(c * plane) + place]
                    groups[_BEHIND + c, held] = background[behind + U(c * plane) + place]
                groups[_ALPHA, held], places[held] = alpha[cover + place], frame + place
                held += 1
                if held == _GROUPS:
                    _mend(pixels, visible, screens[t], sums)
                    _put_back(groups, places, out, plane)
                    held = 0
        _mend(pixels, visible, screens[t], sums)
        _put_back(groups, places[:held], out, plane)


@inline
def _put_back(groups: np.ndarray, places: np.ndarray, out: np.ndarray, plane: int) -> None:
    for c in range(3):
        for number, place in enumerate(places):
            out[U(c * plane) + place] = groups[c, number]


@kernel
def _mend(pixels: np.ndarray, visible: F, screen: np.ndarray, sums: np.ndarray) -> None:
    """Both arrays are flat, with rows of `N`: at fixed distances, the compiler knows that rows do not overlap."""
    third, reds, greens, blues, weights, covers, greys = F(1 / 3), 0, N, 2 * N, 3 * N, 4 * N, 5 * N
    for i in range(N):
        seen = (F(1) - F(pixels[_ALPHA * N + i]) * F(1 / 255)) * visible
        behind = F(pixels[_BEHIND * N + i]) + F(pixels[(_BEHIND + 1) * N + i]) + F(pixels[(_BEHIND + 2) * N + i])
        sums[greys + i] = (F(pixels[i]) + F(pixels[N + i]) + F(pixels[2 * N + i]) - seen * behind) * third
        sums[reds + i] = sums[greens + i] = sums[weights + i] = sums[covers + i] = 0
    for tap in range(8):
        own, opposite = pixels[(_TAPS + 5 * tap) * N :], pixels[(_TAPS + 5 * (7 - tap)) * N :]
        for i in range(N):
            near, far, r, g, b = F(own[i]), F(own[N + i]), F(own[2 * N + i]), F(own[3 * N + i]), F(own[4 * N + i])
            grey, inward = (r + g + b) * third, (F(263) - F(opposite[i])) * F(1 / 255)
            apart = grey * F(pixels[_ALPHA * N + i]) * F(1 / 255) - sums[greys + i]
            depth = max(min(near, far) - F(223), F(0)) * inward
            scaled = depth / ((F(1) + apart * apart * F(1 / 400)) * (grey + F(32)))
            sums[reds + i] += scaled * (r - grey)
            sums[greens + i] += scaled * (g - grey)
            sums[weights + i] += scaled * (grey + F(32))
            sums[covers + i] += near
    ur, ug, ub = screen[0], screen[1], screen[2]
    per_power = F(1) / (ur * ur + ug * ug + ub * ub + F(100))
    for i in range(N):
        share, grey, weight = F(pixels[_ALPHA * N + i]) * F(1 / 255), sums[greys + i], sums[weights + i]
        clear, r, g, b = F(1) - share, F(pixels[i]), F(pixels[N + i]), F(pixels[2 * N + i])
        scale, sure = (grey + F(32) * share) / (weight + F(1e-3)), weight / (weight + F(1)) * F(share > 0)
        red = sums[reds + i] * scale - (r - clear * visible * F(pixels[_BEHIND * N + i]) - grey)
        green = sums[greens + i] * scale - (g - clear * visible * F(pixels[(_BEHIND + 1) * N + i]) - grey)
        blue, soft = -red - green, min(F(4) * clear, F(1))
        rim = min(F(4) * (F(1) - sums[covers + i] * F(1 / 2040)) + F(16) * clear, F(1))
        along = clamp((red * ur + green * ug + blue * ub) * per_power, F(-_MOST), F(_MOST)) * rim * (F(1) - soft)
        sums[reds + i] = r + sure * (soft * red + along * ur)
        sums[greens + i] = g + sure * (soft * green + along * ug)
        sums[blues + i] = b + sure * (soft * blue + along * ub)
    for i in range(3 * N):
        pixels[i] = np.int32(clamp(sums[i], F(0), F(255)) + F(0.5))
