"""Each network, loaded once for each process and device."""

import os
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from dxm2vts.errors import InputError
from dxm2vts.models.backbone import SHAPES, Backbone, precision
from dxm2vts.models.checkpoint import REPOSITORY, checkpoint
from dxm2vts.models.landmarks import FaceHead
from dxm2vts.models.matting import CoarseNet, Refiner
from dxm2vts.models.person import LAYERS, PersonHead

WEIGHTS = Path(__file__).with_name("weights")
Loaded = TypeVar("Loaded")
Network = TypeVar("Network", bound=nn.Module)
_locks = [threading.Lock()]

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _locks.append(threading.Lock()))


def _once(load: Callable[[torch.device], Loaded]) -> Callable[[torch.device], Loaded]:
    """Threads that start together wait for the first. What is loaded must outlast the caller's inference mode."""
    cached = cache(load)

    @wraps(cached)
    def loaded(device: torch.device) -> Loaded:
        with _locks[-1], torch.inference_mode(False):
            return cached(device)

    return loaded


@_once
def backbone(device: torch.device) -> Backbone:
    path, remedy = checkpoint(), "`dxm2vts download` fetches it again"
    try:
        tensors = load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: the model is damaged ({error}); {remedy}") from error
    if any(name not in tensors or tensors[name].shape != shape for name, shape in SHAPES.items()):
        raise InputError(f"{path}: is not {REPOSITORY}; {remedy}")
    return Backbone(tensors, max(LAYERS), device)


@_once
def person_head(device: torch.device) -> PersonHead:
    return _shipped(PersonHead, "person", device, torch.float32)


@_once
def face_head(device: torch.device) -> FaceHead:
    return _shipped(FaceHead, "face", device, torch.float32)


@_once
def matting(device: torch.device) -> tuple[CoarseNet, Refiner]:
    return _shipped(CoarseNet, "coarse", device, precision(device)), _shipped(
        Refiner, "refiner", device, precision(device)
    )


def _shipped(kind: Callable[[], Network], name: str, device: torch.device, dtype: torch.dtype) -> Network:
    with torch.random.fork_rng(devices=[]):  # Layers draw their first values, which must not shift the user's draws.
        network = kind()
    network.load_state_dict(load_file(WEIGHTS / f"{name}.safetensors"))
    return network.requires_grad_(False).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
