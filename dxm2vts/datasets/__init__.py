"""Studio clips as a PyTorch dataset."""

from dxm2vts.datasets.clips import DamascenedClips
from dxm2vts.datasets.crops import cut_crops
from dxm2vts.datasets.samples import collate

__all__ = ["DamascenedClips", "collate", "cut_crops"]
