"""Turn a studio talking-head corpus into a real-world one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dxm2vts.errors import InputError

if TYPE_CHECKING:
    from dxm2vts import datasets, transforms
    from dxm2vts.masks.matte import Matte
    from dxm2vts.media import read_video
    from dxm2vts.models.face import Face, find_face
    from dxm2vts.segmentation import segment
    from dxm2vts.segmentation.hints import Hints
    from dxm2vts.synthesis import composite

__all__ = [
    "Face",
    "Hints",
    "InputError",
    "Matte",
    "composite",
    "datasets",
    "find_face",
    "read_video",
    "segment",
    "transforms",
]

# Loaded on first use: `dxm2vts --help` must not wait for torch, and GPU machines may lack PyAV.
_HOMES = {
    "Face": "models.face",
    "Hints": "segmentation.hints",
    "Matte": "masks.matte",
    "composite": "synthesis",
    "find_face": "models.face",
    "read_video": "media",
    "segment": "segmentation",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"dxm2vts.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"dxm2vts.{name}")
    raise AttributeError(f"module 'dxm2vts' has no attribute {name!r}")
