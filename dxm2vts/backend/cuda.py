"""Running the kernels in `kernels/` on torch tensors, through CuPy. CuPy is imported on the first launch."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
OPTIONS = ("--std=c++17",)

Shape = int | Sequence[int]
Argument = Tensor | int | float | np.generic | None

_MAX_GRID = (2**31 - 1, 65535, 65535)
_device_type = "cuda"  # The tests' host shim runs the same sources on a pretend device.


def uses_cuda(tensor: Tensor) -> bool:
    """Whether operations on `tensor` take the CUDA path."""
    return tensor.device.type == _device_type


def blocks(count: int, per_block: int) -> int:
    """How many blocks cover `count` items."""
    return -(-count // per_block)


def launch(stem: str, name: str, grid: Shape, block: Shape, *arguments: Argument, shared: int = 0) -> None:
    """Queue kernel `name` of `kernels/<stem>.cu` on torch's current stream, on the device of its tensors.

    A tensor arrives as a pointer to its own memory, None as a null pointer, an int or bool as `int`, a float as
    `float`, and a NumPy scalar as its own type. `shared` is the dynamic shared memory in bytes, at most 48 kB.
    """
    grid, block = _three(grid), _three(block)
    if 0 in grid:  # CuPy would run one block.
        return
    if any(size > limit for size, limit in zip(grid, _MAX_GRID, strict=True)):
        raise InputError(f"too many frames or rows for one call on the GPU ({name}, grid {grid}): pass fewer at once")
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    device = tensors[0].device
    for position, tensor in enumerate(tensors, 1):
        if tensor.device != device or not uses_cuda(tensor):
            raise InputError(f"{name}: expected every tensor on one GPU, got {device} and {tensor.device}")
        if not tensor.is_contiguous():
            raise ValueError(f"{name}: tensor {position} is not contiguous, and kernels do not see strides")
    _run(stem, name, grid, block, [_typed(argument) for argument in arguments], shared, device)


def read_later(*tensors: Tensor) -> Callable[[], list[Tensor]]:
    """Start copying small `tensors` to the host. The function that gives them does not wait for work queued since."""
    if not tensors or not tensors[0].is_cuda:
        return lambda: [tensor.cpu() for tensor in tensors]
    copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
    copied = torch.cuda.current_stream(tensors[0].device).record_event()
    return lambda: copied.synchronize() or copies


@cache
def source(stem: str) -> str:
    """The text of `kernels/<stem>.cu` with its headers pasted in, so that CuPy's disk cache notices their changes."""
    seen = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = (KERNELS / name).read_text(encoding="utf-8").replace("#pragma once", "")
        return re.sub(r'^#include "(.+)"', lambda match: expand(match[1]), text, flags=re.MULTILINE)

    return expand(f"{stem}.cu")


def wheel() -> str:
    """The CuPy wheel that matches this torch."""
    return f"cupy-cuda{(torch.version.cuda or '13').split('.')[0]}x"


@cache
def compiled(stem: str, name: str, device: torch.device) -> Any:
    """The kernel, built for `device`. Every way in which CuPy can be unusable ends in one short error."""
    text = source(stem)
    try:
        import cupy

        kernel = cupy.RawKernel(text, name, options=OPTIONS)
        with cupy.cuda.Device(device.index):
            kernel.compile()
    except Exception as error:  # A mismatched CuPy raises ImportError, OSError, RuntimeError or types of its own.
        cause = next((line.strip() for line in str(error).splitlines() if any(map(str.isalpha, line))), "")
        raise InputError(
            f"CuPy cannot run kernels on {device} ({type(error).__name__}: {cause}); "
            f"install the one wheel that matches torch: pip install {wheel()}"
        ) from error
    return kernel


def _three(shape: Shape) -> tuple[int, ...]:
    return (*map(int, shape), 1, 1)[:3] if isinstance(shape, Sequence) else (int(shape), 1, 1)


def _typed(argument: Argument) -> Tensor | np.generic | None:
    """Left alone, CuPy would pass Python's numbers in 64 bits."""
    if argument is None or isinstance(argument, Tensor | np.generic):
        return argument
    return np.int32(argument) if isinstance(argument, int) else np.float32(argument)


@cache
def _stream(stream: torch.cuda.Stream) -> Any:
    """Torch's stream as CuPy's. Kept for good, since a CuPy stream may destroy its handle when it is collected."""
    import cupy

    if hasattr(cupy.cuda.Stream, "from_external"):
        return cupy.cuda.Stream.from_external(stream)
    return cupy.cuda.ExternalStream(stream.cuda_stream)  # CuPy 13


def _run(
    stem: str,
    name: str,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    arguments: list[Tensor | np.generic | None],
    shared: int,
    device: torch.device,
) -> None:
    # A pointer is passed as its 64-bit address. Torch's allocator keeps the memory valid in stream order.
    values = tuple(
        value if isinstance(value, np.generic) else np.uint64(0 if value is None else value.data_ptr())
        for value in arguments
    )
    with torch.cuda.device(device):
        kernel = compiled(stem, name, device)
        import cupy

        with cupy.cuda.Device(device.index), _stream(torch.cuda.current_stream(device)):
            kernel(grid, block, values, shared_mem=shared)
