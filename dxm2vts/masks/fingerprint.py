"""Eight bytes a frame that tell which video a matte belongs to, and nothing of what it shows.

Each byte is a sum, with fixed random signs, of the differences in brightness between neighbouring cells. Brightness
ignores how chroma was upsampled, differences ignore offsets and cells average rounding away, so what remains is
where the edges lie.
"""

import hashlib
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from dxm2vts.ops.luma_cells import luma_cells

LENGTH = 8
_BANDS = 16
_BAND_ROWS = 3
_CELLS = 64
_UNIT = 96
_STEP = 0.125  # With that unit, cells whose means are off by this many levels (RMS) move a byte by 1 (RMS).
_LONGEST_LAG = 32


def fingerprint(frames: Tensor) -> Tensor:
    """uint8 (T, 3, H, W) -> uint8 (T, 8), in exact arithmetic and so the same on every device."""
    height, width = frames.shape[2:]
    rows, signs = _pattern(height, frames.device)
    cell, count = _cell_width(width), min(_CELLS, width // 2 * 2)
    cells = luma_cells(frames, rows, (width - cell * count) // 2, cell, count)
    # Doubles hold these sums exactly, and neither autocast nor TF32 touches them.
    sums = cells.flatten(1).double() @ signs[:, :count].flatten(0, 1)
    return sums.long().div_(_UNIT * cell, rounding_mode="floor").byte()


def mismatch(stored: Tensor, found: Tensor, width: int) -> str | None:
    """Say how two runs of fingerprints, of frames `width` wide, disagree; None if they are of the same frames."""
    ours, theirs = stored.numpy(force=True), found.numpy(force=True)
    if np.array_equal(ours, theirs):
        return None
    # Rounding noise of a few levels a pixel, averaged over a cell, on top of what clipping and gain errors leave.
    tolerance = 0.5 + 2.0 / np.sqrt(_BAND_ROWS * _cell_width(width))
    if lag := _better_lag(ours, theirs, tolerance):
        frames = f"{abs(lag)} frame{'s' if abs(lag) > 1 else ''}"
        return f"is out of step with the video, which starts {frames} {'later' if lag > 0 else 'earlier'}"
    return None if _within(_levels(theirs - ours), tolerance) else "was made from a different video"


def _levels(difference: np.ndarray) -> np.ndarray:
    return difference.view(np.int8) * _STEP


def _within(errors: np.ndarray, tolerance: float) -> bool:
    squares = np.mean(errors**2, axis=1)
    allowed = tolerance * (1 + 0.6 / np.sqrt(len(errors)))  # Few frames give a rougher estimate.
    return bool(squares.mean() <= allowed**2 and squares.max() <= (3 * tolerance) ** 2)


def _better_lag(ours: np.ndarray, theirs: np.ndarray, tolerance: float) -> int:
    """The shift in time that explains the motion far better than none, or 0. It finds shifts of a still sitter."""
    count = len(ours)
    longest = min(count - 4, 2 * count // 3, _LONGEST_LAG)
    best, best_gain = 0, 5.0
    for lag in range(-longest, longest + 1):
        overlap = slice(max(-lag, 0), count - max(lag, 0))
        shifted = _levels(theirs[overlap] - ours[overlap.start + lag : overlap.stop + lag])
        unshifted = _levels(theirs[overlap] - ours[overlap])
        gain = unshifted.var(axis=0).mean() / (shifted.var(axis=0).mean() + _STEP**2 / 6)
        if gain > best_gain and _within(shifted, tolerance):
            best, best_gain = lag, gain
    return best


def _cell_width(width: int) -> int:
    return max(width // _CELLS, 1)


@lru_cache(maxsize=16)
def _pattern(height: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows of each band, and each cell's sign in each of the sums."""
    tops = (2 * np.arange(_BANDS) + 1) * height // (2 * _BANDS)
    rows = np.minimum(tops[:, None] + np.arange(_BAND_ROWS), height - 1)
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"dxm2vts").digest(_BANDS * _CELLS // 2), np.uint8))
    pairs = 2.0 * bits.reshape(_BANDS, -1, 1, LENGTH) - 1
    signs = np.concatenate([pairs, -pairs], axis=2).reshape(_BANDS, _CELLS, LENGTH)
    return torch.from_numpy(rows).to(device), torch.from_numpy(signs).to(device)
