"""Spread torch's work on frames over a CPU's cores, or give it to a GPU whole."""

from collections.abc import Callable
from typing import TypeVar

from torch import Tensor

from dxm2vts.ops import cuda
from dxm2vts.ops.cpu import in_parallel, serial

Result = TypeVar("Result")


def in_batches(work: Callable[[slice], Result], frames: Tensor, length: int) -> list[Result]:
    """`work` on each `length` of `frames` in turn, or on all at once where they lie on a GPU.

    A batch has one thread to itself. For small operations that scales better than torch's own threads, and their
    number cannot change the result.
    """
    if cuda.uses_cuda(frames):
        return [work(slice(0, len(frames)))]
    batches = [slice(start, min(start + length, len(frames))) for start in range(0, len(frames), length)]
    results: dict[int, Result] = {}

    def some(first: int, stop: int) -> None:
        with serial():
            results.update((index, work(batches[index])) for index in range(first, stop))

    in_parallel(some, len(batches))
    return [results[index] for index in range(len(batches))]
