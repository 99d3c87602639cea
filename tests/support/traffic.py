"""Count what makes GPU code slow: launches, and waits of the host for the device."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

from dxm2vts.backend import cuda

READS = {"item", "tolist", "numpy", "cpu", "__array__", "__bool__", "__int__", "__float__", "__index__", "equal"}
SIZED_BY_DATA = {"nonzero", "argwhere", "unique", "unique_consecutive", "masked_select", "bincount"}
COPIES = {"to", "tensor", "as_tensor"}  # Even an upload waits for the stream, unless it is non_blocking.
CHECKED_ON_HOST = {"linalg_solve", "linalg_inv", "linalg_cholesky", "linalg_lstsq", "linalg_eigh", "linalg_svd"}


@dataclass
class Traffic:
    launches: list = field(default_factory=list)  # names of our kernels
    syncs: list = field(default_factory=list)  # torch calls that wait for the device
    torch_calls: int = 0


class _Watcher(TorchFunctionMode):
    def __init__(self, traffic):
        super().__init__()
        self.traffic = traffic

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        self.traffic.torch_calls += name != "__get__"
        if args and _on_device(args[0]) and _waits(name, args):
            self.traffic.syncs.append(name)
        result = function(*args, **(kwargs or {}))
        if name in COPIES and _on_device(result) != _on_device(args[0]) and not (kwargs or {}).get("non_blocking"):
            self.traffic.syncs.append(name)
        return result


def _on_device(value):
    return isinstance(value, torch.Tensor) and cuda.uses_cuda(value)


def _waits(name, args):
    if name == "__getitem__":
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        return any(isinstance(i, list) or (isinstance(i, torch.Tensor) and _index_waits(i)) for i in indices)
    return name in READS | SIZED_BY_DATA | CHECKED_ON_HOST or (name == "where" and len(args) == 1)


def _index_waits(index):
    return index.dtype == torch.bool or (index.ndim == 0) == _on_device(index)


@contextmanager
def count_traffic():
    """Record this thread's traffic."""
    traffic, run = Traffic(), cuda._run

    def counted(stem, name, *rest):
        traffic.launches.append(name)
        run(stem, name, *rest)

    with mock.patch.object(cuda, "_run", counted), _Watcher(traffic):
        yield traffic
