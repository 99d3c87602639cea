"""HDR (PQ or HLG, BT.2020) -> ordinary 8-bit RGB, with one fixed curve so that nothing flickers."""

from functools import cache

import numpy as np

from dxm2vts.backend.cpu import kernel

PQ, HLG = 16, 18  # transfer characteristics of H.273
_WHITE = 203  # cd/m2: HDR's reference white in BT.2408
_KNEE = 0.5  # Light below this share of white is kept; the rest is rolled off.
_STEPS = 4096
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map(signal: np.ndarray, transfer: int, rgb: np.ndarray) -> None:
    """`signal` is uint16 (H, W, 3), and `rgb` uint8 (3, H, W)."""
    _tone_map(np.ascontiguousarray(signal), *_tables(transfer), rgb)


@cache
def _tables(transfer: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """BT.2100's curves: signal -> light, and root of luminance -> gain; then root of light -> BT.1886 level."""
    x = np.linspace(0, 1, _STEPS)
    if transfer == PQ:
        root = x ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        gain = np.full(_STEPS, 10_000 / _WHITE)
    else:
        light = np.where(x <= 0.5, x**2 / 3, (np.exp((x - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        gain = (x**2) ** 0.2 * 1000 / _WHITE
    return light.astype(np.float32), gain.astype(np.float32), np.rint((x**2) ** (1 / 2.4) * 255).astype(np.uint8)


@kernel
def _tone_map(signal: np.ndarray, light: np.ndarray, gain: np.ndarray, levels: np.ndarray, rgb: np.ndarray) -> None:
    m, top = _BT2020_TO_BT709, _STEPS - 1
    for y in range(signal.shape[0]):
        for x in range(signal.shape[1]):
            r, g, b = light[signal[y, x, 0] >> 4], light[signal[y, x, 1] >> 4], light[signal[y, x, 2] >> 4]
            scale = gain[int(np.sqrt(0.2627 * r + 0.678 * g + 0.0593 * b) * top)]
            red = max(m[0, 0] * r + m[0, 1] * g + m[0, 2] * b, 0.0)
            green = max(m[1, 0] * r + m[1, 1] * g + m[1, 2] * b, 0.0)
            blue = max(m[2, 0] * r + m[2, 1] * g + m[2, 2] * b, 0.0)
            # All channels share the roll-off of the brightest, which keeps the hue.
            peak = max(red, green, blue) * scale
            if peak > _KNEE:
                scale *= (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
            rgb[0, y, x] = levels[int(np.sqrt(red * scale) * top + 0.5)]
            rgb[1, y, x] = levels[int(np.sqrt(green * scale) * top + 0.5)]
            rgb[2, y, x] = levels[int(np.sqrt(blue * scale) * top + 0.5)]
