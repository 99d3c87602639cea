"""Find the picture inside a frame's blanking strips or letterbox."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from dxm2vts.ops.grid import Grid

_BLACK = 20  # Mean of r, g and b: chroma bleeds from the picture into a strip.
_LINES = 24


def picture_grid(frames: Tensor) -> Grid:
    """The grid over what the first, middle and last of `frames` show."""
    count, _, height, width = frames.shape
    some = frames[:: max(1, (count - 1) // 2)]
    rows, columns = some[:, :, :: max(1, height // _LINES)], some[..., :: max(1, width // _LINES)]
    across = rows.cpu().numpy().sum(1, dtype=np.int16).reshape(-1, width).T
    down = columns.cpu().numpy().sum(1, dtype=np.int16).transpose(1, 0, 2).reshape(height, -1)
    left, top = _strip(across), _strip(down)
    return Grid.over(top, left, height - top - _strip(down[::-1]), width - left - _strip(across[::-1]))


def _strip(lines: NDArray[np.int16]) -> int:
    """How many leading lines are black all along, if they end in a straight step, as a dark backdrop does not."""
    black = (lines[: len(lines) * 2 // 5] < 3 * _BLACK).mean(1) > 0.95
    width = int(black.argmin())
    if width == 0:
        return 0
    step = lines[min(width + 1, len(lines) - 1)] - lines[width - 1]
    return width if (step > 24).mean() > 0.4 else 0
