"""Spread torch's work on frames over a CPU's cores, or give it to a GPU whole."""

from collections.abc import Callable
from typing import TypeVar

from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, serial

Answer = TypeVar("Answer")


def in_batches(work: Callable[[slice], Answer], count: int, length: int, like: Tensor) -> list[Answer]:
    """`work` on `range(count)` in batches of at most `length`, or all at once if `like` lies on a GPU.

    A batch has one thread to itself. For small operations that scales better than torch's own threads, and their
    number cannot change the result.
    """
    if cuda.uses_cuda(like):
        return [work(slice(0, count))]
    parts = min(count, 2 * cuda.blocks(count, 2 * length))  # An even number, since cores come in pairs.
    batches = [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
    results: dict[int, Answer] = {}

    def some(first: int, stop: int) -> None:
        with serial():
            results.update((index, work(batches[index])) for index in range(first, stop))

    in_parallel(some, len(batches))
    return [results[index] for index in range(len(batches))]
