"""Which device does the work, and why."""

import logging
import re
from functools import cache

import torch

from dxm2vts.backend import cuda
from dxm2vts.errors import InputError

_log = logging.getLogger("dxm2vts")


def choose_device(request: str | torch.device = "auto") -> torch.device:
    """The device for `auto`, `cpu`, `cuda` or `cuda:N`. `auto` takes CUDA where it works; `cuda` must work."""
    match = re.fullmatch(r"(auto|cpu)|cuda(?::(\d{1,3}))?", str(request).strip().lower())
    if match is None:
        raise InputError(f"device {str(request)!r}: expected auto, cpu, cuda or cuda:N")
    if match[1] == "cpu":
        return torch.device("cpu")
    index = int(match[2]) if match[2] else torch.cuda.current_device() if torch.cuda.is_initialized() else 0
    obstacle = cuda_obstacle(index)
    if obstacle is None:
        return torch.device("cuda", index)
    if match[1] != "auto":
        raise InputError(f"device {request}: {obstacle}")
    if torch.cuda.is_available():
        _say_once(f"dxm2vts: using the CPU, because {obstacle}")
    return torch.device("cpu")


@cache
def cuda_obstacle(index: int = 0) -> str | None:
    """Why GPU `index` cannot be used, or None once a kernel has run on it and given the right answer."""
    if torch.version.cuda is None:
        return f"this torch ({torch.__version__}) was built without CUDA; install a CUDA build, and {cuda.wheel()}"
    if not torch.cuda.is_available():
        return f"torch finds no NVIDIA GPU with a driver for CUDA {torch.version.cuda} (it also needs {cuda.wheel()})"
    if index >= torch.cuda.device_count():
        return f"the last GPU here is cuda:{torch.cuda.device_count() - 1}"
    device = torch.device("cuda", index)
    try:
        with torch.cuda.device(device):
            cuda.compiled("probe", "add_index", device)
        values = torch.ones(64, dtype=torch.int32, device=device)
        cuda.launch("probe", "add_index", 2, 32, values, len(values))
        right = values.tolist() == list(range(1, 65))
    except (InputError, RuntimeError) as error:
        return str(error).strip().splitlines()[0]
    return None if right else f"a test kernel gave a wrong result on {device}"


@cache
def _say_once(message: str) -> None:
    _log.warning(message)
