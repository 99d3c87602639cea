"""AUT: elastic graph matching on multiscale dilations and erosions (Kotropoulos, Tefas and Pitas)."""

import math
from collections import defaultdict
from functools import reduce
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.methods.graph import OFFSET, SHIFT, GraphMethod
from dxm2vts.verification.photometric import standardise

SCALES = 9
_GREY_LEVELS = 50  # To a deviation of the face: the hemispheres' heights are grey levels.
_STIFFNESS = 0.05


class MorphGraph(GraphMethod):
    usual_normalisation = "equalise"

    def features(self, faces: Tensor) -> Tensor:
        levels = _GREY_LEVELS * standardise(faces)
        return torch.cat([dilations(levels), levels[..., None], -dilations(-levels)], dim=-1)

    def energy(self, distances: Tensor) -> Tensor:
        """Given the grid's shift the nodes are independent, so the least energy is found exactly, axis by axis."""
        for axis in (2, 3):
            best = distances.narrow(axis, OFFSET, 2 * SHIFT + 1)
            for step in range(1, OFFSET + 1):
                either_way = (distances.narrow(axis, OFFSET + sign * step, 2 * SHIFT + 1) for sign in (-1, 1))
                moved = torch.minimum(*either_way).add_(_STIFFNESS * step**2)
                best = torch.minimum(best, moved, out=moved)
            distances = best
        return distances.mean((0, 1)).amin((0, 1))


def dilations(levels: Tensor) -> Tensor:
    """(N, H, W) to (N, H, W, SCALES): grey-level dilations by hemispheres of radius 1 to SCALES."""
    height, width = levels.shape[1:]
    padded = F.pad(levels, (SCALES,) * 4, value=-torch.inf)
    rings = defaultdict(list)
    for y, x in product(range(2 * SCALES + 1), repeat=2):
        if (square := (y - SCALES) ** 2 + (x - SCALES) ** 2) <= SCALES**2:
            rings[square].append(padded[:, y : y + height, x : x + width])
    # A hemisphere has one height on a ring, so each ring's maximum serves every scale.
    peaks = {square: reduce(torch.maximum, ring) for square, ring in rings.items()}

    def dilation(radius: int) -> Tensor:
        lowered = (peak + (math.sqrt(radius**2 - r2) - radius) for r2, peak in peaks.items() if r2 <= radius**2)
        return reduce(torch.maximum, lowered)

    return torch.stack([dilation(radius) for radius in range(1, SCALES + 1)], dim=-1)
