"""Cut a stream of frames where the frames' size alone says, so that a matte does not depend on how they arrived."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.planar import empty_bytes

_WINDOW_BYTES = 100e6
_BATCH_WINDOWS = 8


def window_length(height: int, width: int) -> int:
    """How many frames a survey may look at, and so how many a stream holds."""
    return min(max(int(_WINDOW_BYTES / (3 * height * width)) // 8 * 8, 8), 80)


def in_windows(chunks: Iterable[tuple[Tensor, ...]], ends_clip: bool) -> Iterator[tuple[Tensor, ...]]:
    """Regroup tuples of tensors, all one length, into whole numbers of windows and what is left at the end."""
    held: list[tuple[Tensor, ...]] = []
    size = None
    for chunk in chunks:
        size = size or chunk[0].shape[2:]
        if chunk[0].shape[2:] != size:
            raise InputError(
                f"the frames change size from {size[1]}x{size[0]} to {chunk[0].shape[3]}x{chunk[0].shape[2]}"
            )
        window = window_length(*size)
        while count := len(chunk[0]):
            waiting = sum(len(part[0]) for part in held)
            if held or (count < window and not ends_clip):
                taken = min(count, window - waiting)
                held.append(tuple(tensor[:taken] for tensor in chunk))
                if waiting + taken == window:
                    yield _joined(held)
            else:
                taken = min(count if ends_clip else count // window * window, _BATCH_WINDOWS * window)
                yield tuple(tensor[:taken] for tensor in chunk)
            chunk = tuple(tensor[taken:] for tensor in chunk)
    if held:
        yield _joined(held)


def _joined(held: list[tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    """Empties `held`, so that its frames are freed."""
    columns = list(zip(*held, strict=True))
    held.clear()
    if len(columns[0]) == 1:
        return tuple(parts[0] for parts in columns)
    return tuple(
        torch.cat(parts, out=empty_bytes((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].device))
        for parts in columns
    )
