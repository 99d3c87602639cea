"""What the distortion primitives share: frames (N, C, H, W), uint8 or float32, with a row of parameters for each."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel, inline
from dxm2vts.ops.planar import empty

_BLOCK = (32, 8)


def upload(table: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """`table` on `device`. Through pinned memory, the copy does not wait for the work that is queued."""
    tensor = table.contiguous() if isinstance(table, Tensor) else torch.from_numpy(np.ascontiguousarray(table))
    if tensor.device.type == "cpu" and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type != "cpu")


def white(frames: Tensor) -> float:
    return 255.0 if frames.dtype == torch.uint8 else 1.0


def run(stem: str, name: str, on_cpu: Callable[..., None], frames: Tensor, *tables: Any, per_thread: int = 4) -> Tensor:
    """New frames from a kernel `(frames, *tables, out)`, where each table has a row for each frame."""
    if cuda.uses_cuda(frames):
        return run_on_cuda(stem, name, frames, *tables, per_thread=per_thread)
    return run_on_cpu(on_cpu, frames, *tables)


def run_on_cuda(stem: str, name: str, frames: Tensor, *tables: Any, per_thread: int = 4) -> Tensor:
    """The kernel is `<name>_uint8` or `<name>_float32`, and a thread makes `per_thread` pixels of a row.

    It is also given the channels, the height, the width and the length of a row of the last table.
    """
    frames = frames.contiguous()
    out = torch.empty_like(frames)
    count, channels, height, width = frames.shape
    grid = (cuda.blocks(width, _BLOCK[0] * per_thread), cuda.blocks(height, _BLOCK[1]), count)
    tables = tuple(upload(table, frames.device) for table in tables)
    name = f"{name}_{str(frames.dtype).removeprefix('torch.')}"
    cuda.launch(stem, name, grid, _BLOCK, frames, *tables, out, channels, height, width, tables[-1].shape[1])
    return out


def run_on_cpu(compiled: Callable[..., None], frames: Tensor, *tables: Any) -> Tensor:
    out = empty(frames.shape, frames)
    arrays = [np.ascontiguousarray(a.numpy() if isinstance(a, Tensor) else a) for a in (frames, *tables, out)]
    in_parallel(lambda start, stop: compiled(*(array[start:stop] for array in arrays)), len(frames))
    return out


@inline
def levels(frames: np.ndarray) -> tuple[np.float32, np.float32]:
    """White, and what to add before storing, so that a byte is rounded and not cut."""
    return (np.float32(255), np.float32(0.5)) if frames.itemsize == 1 else (np.float32(1), np.float32(0))


@inline
def clamp(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)
