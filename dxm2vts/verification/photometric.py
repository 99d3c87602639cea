"""Photometric normalisations of grey faces, float (N, H, W) in 0..1. Each face is treated on its own."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.luma import LUMA


def grey(pictures: Tensor) -> Tensor:
    """uint8 (N, 3, H, W) to float (N, H, W) in 0..1."""
    red, green, blue = pictures.unbind(1)
    return (red * (LUMA[0] / 255)).add_(green, alpha=LUMA[1] / 255).add_(blue, alpha=LUMA[2] / 255)


def zero_mean(faces: Tensor) -> Tensor:
    return faces - faces.mean((-2, -1), keepdim=True)


def standardise(faces: Tensor) -> Tensor:
    centred = zero_mean(faces)
    return centred * centred.square().mean((-2, -1), keepdim=True).clamp(min=1e-8).rsqrt()


def equalise(faces: Tensor) -> Tensor:
    """Each level becomes its cumulative frequency."""
    levels = faces.flatten(1).contiguous()
    return (torch.searchsorted(levels.sort().values, levels, right=True) / levels.shape[1]).view_as(faces)


def homomorphic(faces: Tensor) -> Tensor:
    """Take slow changes of light out of the logarithm, then equalise."""
    logarithm = (faces + 0.1).log()
    height, width = faces.shape[1:]
    light = F.interpolate(logarithm[:, None], (4, 3), mode="bilinear", antialias=True)
    return equalise(logarithm - F.interpolate(light, (height, width), mode="bicubic")[:, 0])


NORMALISATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": torch.clone,
    "zero-mean": zero_mean,
    "standardise": standardise,
    "equalise": equalise,
    "homomorphic": homomorphic,
}


def normalisation(name: str) -> Callable[[Tensor], Tensor]:
    if name not in NORMALISATIONS:
        raise InputError(f"unknown normalisation {name!r}: choose from {', '.join(NORMALISATIONS)}")
    return NORMALISATIONS[name]
