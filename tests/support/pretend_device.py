"""A device that keeps its tensors in host memory, and is as strict as a GPU about what may meet what.

Its tensors say that they are on `meta`. A forgotten `.to(device)` or `.cpu()` fails here as it would on a GPU.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("meta")

CROSS_DEVICES = {"copy_", "__getitem__", "__setitem__", "index_put_", "expand_as", "view_as", "reshape_as"}
CROSS_DEVICES |= {"__set__", "_has_compatible_shallow_copy_type"}  # as a module moves its parameters
NEED_FLOATS = {"matmul", "__matmul__", "mm", "bmm", "mv", "dot", "conv1d", "conv2d", "avg_pool2d", "max_pool2d"}
UNINITIALISED = {"empty", "empty_like", "new_empty"}


def _there(tensor):
    return getattr(tensor.untyped_storage(), "pretend_device", False)


def _refuse_what_cuda_lacks(name, args, kwargs, tensors):
    if name in ("numpy", "__array__") and not kwargs.get("force"):
        raise TypeError("a device tensor cannot become a NumPy array: call .cpu() first")
    if name == "pin_memory":
        raise RuntimeError("only CPU tensors can be pinned")
    resamples = name == "interpolate" and not kwargs.get("mode", "nearest").startswith("nearest")
    if (name in NEED_FLOATS or resamples) and not (args[0].is_floating_point() or args[0].is_complex()):
        raise RuntimeError(f"{name} is not implemented for {args[0].dtype} on CUDA")
    strays = [tensor for tensor in tensors if tensor.ndim and not _there(tensor)]
    if name == "__getitem__" and not _there(args[0]):
        raise RuntimeError("a CPU tensor cannot be indexed by a device tensor")
    if strays and name not in CROSS_DEVICES:
        raise RuntimeError(f"{name}: expected all tensors on the device, but one of {strays[0].shape} is on the CPU")


class Autocast(torch.autocast):
    """Torch has no autocast for `meta`, and the work is done on the CPU."""

    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu" if device_type == DEVICE.type else device_type, *args, **kwargs)


class PretendDevice(TorchFunctionMode):
    """Marks the storage of whatever is made on the device, or from tensors on it, in this thread."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if function == Tensor.device.__get__:
            return DEVICE if _there(args[0]) else function(*args)
        if function == Tensor.is_cpu.__get__:
            return not _there(args[0])
        if name in ("__get__", "untyped_storage", "_parse_to"):
            return function(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        source = any(map(_there, tensors))
        target = "cpu" if name == "cpu" else kwargs.pop("device", None)
        if name == "to":
            if len(args) > 1 and isinstance(args[1], Tensor):
                args = (args[0], DEVICE if _there(args[1]) else "cpu", args[1].dtype, *args[2:])
            if len(args) > 1 and isinstance(args[1], str | torch.device):
                args, target = (args[0], "cpu", *args[2:]), args[1]
            source = _there(args[0])
        elif source:
            _refuse_what_cuda_lacks(name, args, kwargs, tensors)
        result = function(*args, **kwargs)
        if target is None and name in CROSS_DEVICES:
            source = _there(args[0])
        ends_there = source if target is None else torch.device(target) == DEVICE
        if ends_there and kwargs.get("generator") is not None:
            raise RuntimeError(f"{name}: a CPU generator cannot fill a device tensor")
        if target is not None and ends_there != source and isinstance(result, Tensor):
            result = result.clone()
        if ends_there:
            for tensor in result if isinstance(result, tuple | list) else [result]:
                if isinstance(tensor, Tensor) and all(tensor is not given for given in tensors):
                    tensor.untyped_storage().pretend_device = True
            if name in UNINITIALISED:
                result.untyped_storage().fill_(0xFD)
        return result
