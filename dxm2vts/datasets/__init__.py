"""Studio clips as a PyTorch dataset."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dxm2vts.datasets.crops import cut_crops
from dxm2vts.datasets.samples import collate

if TYPE_CHECKING:
    from dxm2vts.datasets.clips import DamascenedClips

__all__ = ["DamascenedClips", "collate", "cut_crops"]


def __getattr__(name: str) -> Any:
    if name == "DamascenedClips":  # The rest works on tensors, also where PyAV is missing.
        return import_module(f"{__name__}.clips").DamascenedClips
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
