"""Which pixels of a frame are clustered, and in what order."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from torch import Tensor

from dxm2vts.backend.cpu import kernel
from dxm2vts.ops.cluster import Clustering, cluster
from dxm2vts.ops.framewise import upload
from dxm2vts.segmentation.paper.options import PaperOptions


@dataclass(frozen=True)
class Route:
    order: Tensor | None  # int64 (N,): indices into the flattened frame; None for all of it, line by line
    starts: Tensor | None  # int32 (H + 1,): where each row begins, if rows are clustered apart

    def cluster(self, smoothed: Tensor, options: PaperOptions) -> Clustering:
        """Cluster frames (T, 3, H, W). The labels are in the route's order."""
        pixels = smoothed.flatten(2)
        if self.order is not None:
            pixels = pixels.gather(2, self.order.expand(len(pixels), 3, -1))
        return cluster(pixels, options.limits, options.passes, options.max_clusters, self.starts)

    def spread(self, values: Tensor, elsewhere: Tensor) -> Tensor:
        """Put `values` (T, N) back in their places, over copies of the picture `elsewhere` (H, W)."""
        if self.order is not None:
            values = elsewhere.flatten().expand(len(values), -1).scatter(1, self.order.expand_as(values), values)
        return values.view(-1, *elsewhere.shape)


def plan(frames: Tensor, options: PaperOptions, within: np.ndarray | None = None) -> Route:
    """The traversal of frames like these, or of the part where the boolean picture `within` is true."""
    height, width = frames.shape[-2:]
    order = starts = None
    if options.traversal in ("hilbert", "random"):
        order = _order(options.traversal, height, width, options.seed)
    if within is not None:
        order = np.flatnonzero(within) if order is None else order[within.ravel()[order]]
    if options.traversal == "rows":
        starts = np.cumsum([0, *(np.full(height, width) if within is None else within.sum(1))], dtype=np.int32)
    return Route(*(None if part is None else upload(part, frames.device) for part in (order, starts)))


def narrow_band(alpha: np.ndarray, width: int) -> np.ndarray:
    """Where a hard mask is within half of `width` pixels of its outline, across, down or both."""
    outwards, inwards = (np.ones((2 * reach + 1,) * 2, np.uint8) for reach in (width - width // 2, width // 2))
    return cv2.dilate(alpha, outwards) != cv2.erode(alpha, inwards)


@lru_cache(maxsize=2)
def _order(traversal: str, height: int, width: int, seed: int) -> np.ndarray:
    if traversal == "random":
        return np.random.RandomState(seed).permutation(height * width)  # Its stream is the same in every NumPy.
    return np.argsort(_hilbert_positions(height, width, 1 << (max(height, width) - 1).bit_length()))


@kernel
def _hilbert_positions(height: int, width: int, side: int) -> np.ndarray:
    """How far along the Hilbert curve of a square each pixel lies. The curve runs from top left to top right."""
    positions = np.zeros(height * width, np.int64)
    for index in range(height * width):
        y, x = divmod(index, width)
        half = side // 2
        while half:
            right, lower = x >= half, y >= half
            positions[index] += half * half * (3 * right ^ lower)
            x, y = x & half - 1, y & half - 1
            if not lower:
                x, y = (half - 1 - y, half - 1 - x) if right else (y, x)
            half //= 2
    return positions
