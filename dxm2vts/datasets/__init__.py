"""Studio clips as a PyTorch dataset."""

from typing import TYPE_CHECKING

from dxm2vts import lazy
from dxm2vts.datasets.samples import collate
from dxm2vts.synthesis.crops import cut_crops

if TYPE_CHECKING:
    from dxm2vts.datasets.built import BuiltClips
    from dxm2vts.datasets.clips import DamascenedClips

__all__ = ["BuiltClips", "DamascenedClips", "collate", "cut_crops"]

# Loaded on first use: the rest works on tensors, also where PyAV is missing.
__getattr__ = lazy.loader(__name__, {"built": ("BuiltClips",), "clips": ("DamascenedClips",)})
