"""8-bit YUV <-> planar RGB for the common layouts: exact to rounding, the same on every machine, and without the GIL.

swscale's quick path darkens the picture by about one level, and its accurate one is several times slower than these.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import int16, int32, uint8, uint16, uint32

from dxm2vts.backend.cpu import inline, kernel
from dxm2vts.ops.luma import BLUE, LUMA, RED

BT601 = (RED, BLUE)  # the shares of red and blue in luma


@cache
def decoding_weights(shares: tuple[float, float], full_range: bool) -> np.ndarray:
    """The weights of `yuv_to_rgb`: luma, black, and V in red, U in green, V in green, U in blue."""
    red, blue = shares
    green = 1 - red - blue
    luma, chroma, black = (1.0, 1.0, 0) if full_range else (255 / 219, 255 / 224, 16)
    colours = np.array([1 - red, -blue * (1 - blue) / green, -red * (1 - red) / green, 1 - blue]) * 2 * chroma
    return np.rint([luma * 2**13, luma * black * 2**5, *(colours * 2**13)]).astype(np.int16)


@inline
def _times(value: int, weight: int) -> Any:
    """The high half of a 16-bit product: one instruction for 16 pixels."""
    return int16(int32(int16(value)) * int32(weight) >> 16)


@inline
def _level(luma: int, colour: int) -> Any:
    return uint8(min(max(int16(int16(luma + colour) >> 5), int16(0)), int16(255)))


@kernel
def yuv_to_rgb(y: np.ndarray, u: np.ndarray, v: np.ndarray, weights: np.ndarray, rgb: np.ndarray) -> None:
    """4:2:0 or 4:2:2 planes, whose rows may be padded, into `rgb`. Luma and RGB are uint16, a pair of pixels each.

    A chroma sample is repeated, as FFmpeg does, so that writing the frame again restores it. Sums have 5 fraction bits.
    """
    luma_weight, v_red, u_green, v_green, u_blue = weights[0], weights[2], weights[3], weights[4], weights[5]
    offset = int16(17 - weights[1])  # A half to round, and what the products lose by flooring.
    colours, rows_a_chroma = np.empty((3, rgb.shape[2]), np.int16), y.shape[0] // u.shape[0]
    for row in range(rgb.shape[1]):
        if row % rows_a_chroma == 0:
            us, vs = u[row // rows_a_chroma], v[row // rows_a_chroma]
            for x in range(rgb.shape[2]):
                colours[0, x], colours[2, x] = (vs[x] ^ 128) << 8, (us[x] ^ 128) << 8
            for x in range(rgb.shape[2]):
                cr, cb = colours[0, x], colours[2, x]
                colours[0, x] = _times(cr, v_red) + offset
                colours[1, x] = _times(cb, u_green) + _times(cr, v_green) + offset
                colours[2, x] = _times(cb, u_blue) + offset
        ys, reds, greens, blues = y[row], rgb[0, row], rgb[1, row], rgb[2, row]
        for x in range(rgb.shape[2]):
            red, green, blue = colours[0, x], colours[1, x], colours[2, x]
            left = int16(uint32(uint16(ys[x] << 8)) * uint32(uint16(luma_weight)) >> 16)
            right = int16(uint32(uint16(ys[x] & 0xFF00)) * uint32(uint16(luma_weight)) >> 16)
            reds[x] = _level(left, red) | _level(right, red) << 8
            greens[x] = _level(left, green) | _level(right, green) << 8
            blues[x] = _level(left, blue) | _level(right, blue) << 8


def _encoding_weights() -> np.ndarray:
    luma = np.array(LUMA)
    blue, red = (np.eye(3)[2] - luma) / (2 - 2 * luma[2]), (np.eye(3)[0] - luma) / (2 - 2 * luma[0])
    return np.rint(np.array([luma * 219, blue * 224, red * 224]) / 255 * 2**16).astype(np.int32)


(_YR, _YG, _YB), (_UR, _UG, _UB), (_VR, _VG, _VB) = _encoding_weights().tolist()


@inline
def _luma(red: int, green: int, blue: int) -> Any:
    """Each value is given times 256."""
    total = uint16(uint32(uint16(red)) * _YR >> 16) + uint16(uint32(uint16(green)) * _YG >> 16)
    return uint16(total + uint16(uint32(uint16(blue)) * _YB >> 16) + (16 * 256 + 129)) >> 8


@inline
def _luma_pair(red: int, green: int, blue: int) -> Any:
    return _luma(red << 8, green << 8, blue << 8) | _luma(red & 0xFF00, green & 0xFF00, blue & 0xFF00) << 8


@inline
def _block_sum(upper: int, lower: int) -> Any:
    """The mean of 2x2 pixels, times 128."""
    return int16(((upper & 255) + (upper >> 8) + (lower & 255) + (lower >> 8)) << 5)


@kernel
def rgb_to_yuv420(rgb: np.ndarray, y: np.ndarray, u: np.ndarray, v: np.ndarray) -> None:
    """Limited-range BT.601, with the mean chroma of each 2x2 block. RGB and luma are uint16, a pair of pixels each."""
    for row in range(rgb.shape[1]):
        reds, greens, blues, ys = rgb[0, row], rgb[1, row], rgb[2, row], y[row]
        for x in range(rgb.shape[2]):
            ys[x] = _luma_pair(reds[x], greens[x], blues[x])
        if row % 2:
            reds_above, greens_above, blues_above = rgb[0, row - 1], rgb[1, row - 1], rgb[2, row - 1]
            us, vs = u[row // 2], v[row // 2]
            for x in range(rgb.shape[2]):
                red = _block_sum(reds_above[x], reds[x])
                green = _block_sum(greens_above[x], greens[x])
                blue = _block_sum(blues_above[x], blues[x])
                us[x] = int16(_times(red, _UR) + _times(green, _UG) + _times(blue, _UB) + (128 * 128 + 65)) >> 7
                vs[x] = int16(_times(red, _VR) + _times(green, _VG) + _times(blue, _VB) + (128 * 128 + 65)) >> 7
