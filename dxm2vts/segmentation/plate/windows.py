"""Cut a stream of frames where the frames' size alone says, so that a matte does not depend on how they arrived."""

from collections.abc import Iterable, Iterator

from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.planar import empty

_WINDOW_BYTES = 100e6


def window_length(height: int, width: int) -> int:
    """How many frames are keyed together, and so how many a stream holds."""
    return min(max(int(_WINDOW_BYTES / (3 * height * width)) // 8 * 8, 8), 80)


def in_windows(chunks: Iterable[tuple[Tensor, ...]], ends_clip: bool) -> Iterator[tuple[Tensor, ...]]:
    """Regroup tuples of tensors, all one length, into windows and what is left at the end."""
    filling: tuple[Tensor, ...] = ()
    size, filled = None, 0
    for chunk in chunks:
        size = size or chunk[0].shape[2:]
        if chunk[0].shape[2:] != size:
            raise InputError(f"the frames change size from {tuple(size)} to {tuple(chunk[0].shape[2:])}")
        window = window_length(*size)
        while count := len(chunk[0]):
            if filled or (count < window and not ends_clip):
                taken = min(count, window - filled)
                filling = filling or tuple(empty((window, *part.shape[1:]), part) for part in chunk)
                for target, part in zip(filling, chunk, strict=True):
                    target[filled : filled + taken] = part[:taken]
                filled += taken
                if filled == window:
                    yield filling
                    filling, filled = (), 0
            else:
                taken = min(count, window)
                yield tuple(part[:taken] for part in chunk)
            chunk = tuple(part[taken:] for part in chunk)
    if filled:
        yield tuple(target[:filled] for target in filling)
