"""Bringing a clip and its matte to the training size, without stretching."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dxm2vts.masks.backdrop import MAX_PLATE_SIDE, Backdrop
from dxm2vts.masks.fingerprint import fingerprint
from dxm2vts.masks.matte import Matte
from dxm2vts.ops.resize import resize
from dxm2vts.synthesis.crops import resample

_HEADROOM = 0.1  # of the picture's height


@dataclass(frozen=True)
class Framing:
    """The part of the source that is kept, in its pixels, and the size (H, W) that it is scaled to."""

    top: int
    left: int
    rows: int
    columns: int
    size: tuple[int, int]

    @classmethod
    def around(cls, frames: Tensor, matte: Matte | None, aspect: float, size: tuple[int, int]) -> "Framing":
        """The largest part with the shape of `size`: centred on the person from side to side, and holding the head."""
        height, width = frames.shape[2:]
        shape = size[1] / size[0] / aspect
        rows, columns = min(height, max(1, round(width / shape))), min(width, max(1, round(height * shape)))
        step = max(1, min(height, width) // 64)
        ys, xs = np.nonzero((matte.alpha.numpy()[::4, ::step, ::step] > 127).any(0) if matte else np.zeros((1, 1)))
        if len(xs):
            top, left = ys[0] * step - _HEADROOM * rows, xs.mean() * step - columns / 2
        else:
            top, left = (height - rows) / 2, (width - columns) / 2
        return cls(int(np.clip(top, 0, height - rows)), int(np.clip(left, 0, width - columns)), rows, columns, size)

    def frames(self, frames: Tensor) -> Tensor:
        part = frames[..., self.top : self.top + self.rows, self.left : self.left + self.columns]
        return resize(part, self.size).contiguous()

    def matte(self, matte: Matte, small: Tensor) -> Matte:
        """Scaling mixes alpha just as it mixes colours, so the small matte fits the `small` frames."""
        backdrop = matte.backdrop
        if backdrop is not None:
            per_pixel = torch.tensor(backdrop.plates.shape[:1:-1]) / torch.tensor(matte.alpha.shape[:0:-1])
            extent = torch.tensor([self.columns, self.rows]) * per_pixel
            centre = torch.tensor([self.left, self.top]) * per_pixel + extent / 2 - 0.5
            # One size for every source, so that a batch of mattes is a single run.
            plates = resample(backdrop.plates, centre[None], extent[None], (MAX_PLATE_SIDE, MAX_PLATE_SIDE))
            backdrop = Backdrop(plates, backdrop.scene, backdrop.gain)
        alpha = self.frames(matte.alpha[:, None])[:, 0]
        return matte.replace(alpha=alpha, backdrop=backdrop, fingerprint=fingerprint(small))

    def points(self, points: np.ndarray) -> np.ndarray:
        scale = self.size[1] / self.columns, self.size[0] / self.rows
        return (points + 0.5 - (self.left, self.top)) * scale - 0.5
