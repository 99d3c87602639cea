"""The paper's baseline: the background is whatever lies between one pair of thresholds in each of R, G and B."""

from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.cluster import batch_length
from dxm2vts.ops.hard_key import outside_bounds
from dxm2vts.ops.smooth import smooth
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.paper.options import ThresholdOptions

_CELL = 16  # grey levels a side of the colour histogram's cells
_FOOT = 0.01  # of a peak's height


def key(chunks: Iterable[Tensor], hints: Hints | None = None, **options: Any) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield a clip's uint8 (T, 3, H, W) frames, in stretches, with their hard alpha: 255 on the person."""
    if hints:
        raise InputError("the threshold method takes no hints: set its options low and high, or use another method")
    return _key(chunks, ThresholdOptions.given(options))


def _key(chunks: Iterable[Tensor], options: ThresholdOptions) -> Iterator[tuple[Tensor, Tensor]]:
    low: Any = options.low
    high: Any = options.high
    for chunk in filter(len, chunks):
        for frames in chunk.split(batch_length(chunk)):
            smoothed = smooth(frames, options.filter_size, options.sigma)
            if low is None:
                low, high = _thresholds(smoothed[0].cpu().numpy())
            yield frames, outside_bounds(smoothed, low, high)


def _thresholds(frame: np.ndarray) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """In each channel's histogram, the two ends of the peak that holds the commonest colour."""
    cells = cv2.calcHist(list(frame), [0, 1, 2], None, [256 // _CELL] * 3, [0, 256] * 3)
    bounds = []
    for channel, cell in zip(frame, np.unravel_index(cells.argmax(), cells.shape), strict=True):
        histogram = np.convolve(np.bincount(channel.ravel(), minlength=256), [1, 2, 3, 4, 5, 4, 3, 2, 1], "same")
        peak = int(cell * _CELL + histogram[cell * _CELL :][:_CELL].argmax())
        bounds.append((peak - _descent(histogram[peak::-1]), peak + _descent(histogram[peak:])))
    low, high = zip(*bounds, strict=True)
    return low, high


def _descent(slope: np.ndarray) -> int:
    """Steps from a peak to its foot, or to the first valley under half its height."""
    ends = (slope[1:] < _FOOT * slope[0]) | ((slope[1:] > slope[:-1]) & (2 * slope[:-1] < slope[0]))
    return int(np.append(ends, True).argmax())
