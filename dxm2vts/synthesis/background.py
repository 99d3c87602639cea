"""One background: which of its frames shows at a given time, and how it is fitted to a clip."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.resize import resize
from dxm2vts.synthesis.pixels import as_bytes, check_frames, check_range, plain

if TYPE_CHECKING:
    from dxm2vts.media import Video

_CLOCK_ERROR = 0.0015  # Some containers round every time to a millisecond.


class Background:
    """A file, which is opened only when needed, or frames at `rate`."""

    def __init__(self, source: Path | Tensor, rate: float) -> None:
        if isinstance(source, Tensor):
            check_frames(source, "background", "(3, H, W) or (T, 3, H, W)", dimensions=(3, 4))
            check_range(source, "background")
            source = as_bytes(plain(source).reshape(-1, *source.shape[-3:]))
            if not len(source):
                raise InputError("background: expected at least one frame")
        self.source = source
        # Not cached_property: before Python 3.12 all instances share its lock, which a fork may leave held.
        self._opened: Video | None = None
        self._edges = np.arange(len(source) + 1) / rate if isinstance(source, Tensor) else None

    @property
    def _video(self) -> "Video":
        if self._opened is None:
            from dxm2vts.media import Video

            self._opened = Video(str(self.source), threads=1)  # A paused decoder's threads would hang a fork.
        return self._opened

    @property
    def edges(self) -> np.ndarray:
        """(n + 1,): when each frame begins, and when the last ends."""
        if self._edges is None:
            video = self._video
            self._edges = np.array([0.0, 1.0]) if video.info.is_still else video.edges
        return self._edges

    def __len__(self) -> int:
        return len(self.edges) - 1

    def numbers(self, times: np.ndarray) -> np.ndarray:
        """The frames shown at `times`: 0, 1, ... n-1, n-2, ... 1, 0, 1, ..., each for its own duration."""
        edges = self.edges
        if len(edges) == 2:
            return np.zeros(1, np.int64)
        end, turn = edges.item(-1), edges.item(-2)
        moments = times + min(_CLOCK_ERROR, end / len(edges) / 4)
        if len(moments) and not 0 <= moments.min() <= moments.max() < end:
            moments %= end + turn - edges[1]
            moments = np.where(moments < end, moments, turn - (moments - end))
        return edges.searchsorted(moments, "right") - 1

    def between_keyframes(self, start: int, stop: int) -> tuple[int, int]:
        """The frames around `start` to `stop` that are decoded along with them, or could not be without them."""
        if isinstance(self.source, Tensor):
            return start, stop
        keyframes = np.append(self._video.keyframes, len(self))
        return int(keyframes[keyframes <= start][-1]), int(keyframes[keyframes >= stop][0])

    def frames_from(self, start: int) -> Iterator[tuple[int, Tensor]]:
        """Each frame's number, and the frame as (1, 3, h, w)."""
        if isinstance(self.source, Tensor):
            return ((number, self.source[number : number + 1]) for number in range(start, len(self)))
        return ((chunk.start, chunk.frames) for chunk in self._video.chunks(start, length=1))

    def fitted(self, frame: Tensor, size: Sequence[int], aspect: float) -> Tensor:
        """One of its frames as (3, H, W), in memory of its own."""
        if isinstance(self.source, Tensor):
            own_aspect = aspect if self.has_size(size) else 1.0
        else:
            own_aspect = float(self._video.info.aspect)
        return _fill(frame, own_aspect, size, aspect)[0].clone()

    def has_size(self, size: Sequence[int]) -> bool:
        """A tensor of the clip's own size is taken to have the clip's pixels, square or not."""
        return isinstance(self.source, Tensor) and list(self.source.shape[2:]) == list(size)


def _fill(frames: Tensor, own_aspect: float, size: Sequence[int], aspect: float) -> Tensor:
    """Cut the largest middle part that has the shape of `size` on screen, and scale it to that."""
    height, width = frames.shape[2:]
    shape = size[1] * aspect / size[0] / own_aspect
    rows, columns = min(height, max(1, round(width / shape))), min(width, max(1, round(height * shape)))
    top, left = (height - rows) // 2, (width - columns) // 2
    return resize(frames[:, :, top : top + rows, left : left + columns], size)
