"""How CPU kernels are compiled and spread over threads."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numba
import torch
from numba.core.caching import FunctionCache

SIMD = os.environ.get("DXM2VTS_SIMD") != "0"

# Reordered sums would let results depend on the processor's vector width, so "reassoc" is left out.
_FAST_MATH = {"nnan", "ninf", "nsz", "arcp", "contract"}
_this_thread = threading.local()
# These hold for the calling thread alone, where torch's own setting also holds for threads that start later.
_set_openmp_threads, _set_mkl_threads = (
    getattr(ctypes.CDLL(torch._C.__file__), name, int)  # Not every build of torch has them.
    for name in ("omp_set_num_threads", "MKL_Set_Num_Threads_Local")
)


class _Cache(FunctionCache):
    """Numba's own raises where its files are damaged or cannot be written. Then we compile again."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # Unpickling fails in any way.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, serial and without the GIL: Numba's own threads do not survive a fork."""
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in every process instead.
        if SIMD:  # The cache could not tell the plain twins' code from the usual.
            compiled._cache = _Cache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper of kernels into its callers, so that their loops still vectorise."""
    return numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH, forceinline=True)(function)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="dxm2vts")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def serial() -> Iterator[None]:
    """Keep `in_parallel` and torch's operations on this thread, for callers that already fill every core."""
    before, threads = getattr(_this_thread, "serial", False), torch.get_num_threads()
    _this_thread.serial = True
    _set_openmp_threads(1)
    mkl_threads = _set_mkl_threads(1)
    try:
        yield
    finally:
        _this_thread.serial = before
        _set_openmp_threads(threads)
        _set_mkl_threads(mkl_threads)


def in_parallel(work: Callable[[int, int], object], count: int) -> None:
    """Call `work(start, stop)` on disjoint ranges that cover `range(count)`, on as many threads as torch uses."""
    threads = 1 if getattr(_this_thread, "serial", False) else max(1, min(count, torch.get_num_threads()))

    if threads == 1:
        work(0, count)
        return

    def part(index: int) -> None:
        with serial():
            # Rounded up, so that this thread, which starts first, gets the longest part.
            work(-(-count * index // threads), -(-count * (index + 1) // threads))

    others = [_pool().submit(part, index) for index in range(1, threads)]
    try:
        part(0)
    finally:
        for other in others:
            other.result()
