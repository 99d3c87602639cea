"""Count what makes GPU code slow: launches, and waits of the host for the device."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

from dxm2vts.ops import cuda

READS = {"item", "tolist", "numpy", "cpu", "__array__", "__bool__", "__int__", "__float__", "__index__", "equal"}
SIZED_BY_DATA = {"nonzero", "argwhere", "unique", "unique_consecutive", "masked_select", "bincount"}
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
        if args and isinstance(args[0], torch.Tensor) and cuda.uses_cuda(args[0]) and _waits(name, args):
            self.traffic.syncs.append(name)
        return function(*args, **(kwargs or {}))


def _waits(name, args):
    if name == "__getitem__":
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        return any(isinstance(i, torch.Tensor) and (i.dtype == torch.bool or i.ndim == 0) for i in indices)
    return name in READS | SIZED_BY_DATA | CHECKED_ON_HOST or (name == "where" and len(args) == 1)


@contextmanager
def count_traffic():
    """Record this thread's traffic. Under the shim every tensor counts as being on the device."""
    traffic, run = Traffic(), cuda._run

    def counted(stem, name, *rest):
        traffic.launches.append(name)
        run(stem, name, *rest)

    with mock.patch.object(cuda, "_run", counted), _Watcher(traffic):
        yield traffic
