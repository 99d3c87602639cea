"""IDIAP: elastic graph matching on Gabor magnitudes (Duc, Fischer and Bigun)."""

import math

import torch
from torch import Tensor

from dxm2vts.verification.methods.gabor import gabor_magnitudes
from dxm2vts.verification.methods.graph import GRID, OFFSET, SHIFT, GraphMethod

_STIFFNESS = 0.05
_SWEEPS = 2


class GaborGraph(GraphMethod):
    def features(self, faces: Tensor) -> Tensor:
        return gabor_magnitudes(faces, math.pi / 8, math.pi, 3).sqrt_()

    def energy(self, distances: Tensor) -> Tensor:
        return _deform(_around_best_shift(distances))


def _around_best_shift(distances: Tensor) -> Tensor:
    """Rigid matching: keep, as (GRID, GRID, offsets, pairs), the places within OFFSET of the grid's best shift."""
    side, shifts, pairs = distances.shape[2], 2 * SHIFT + 1, distances.shape[-1]
    best = distances[:, :, OFFSET:-OFFSET, OFFSET:-OFFSET].sum((0, 1)).flatten(0, 1).argmin(dim=0)
    steps = torch.arange(2 * OFFSET + 1, device=best.device)
    places = (steps[:, None] * side + steps).view(-1, 1) + best // shifts * side + best % shifts
    return distances.flatten(2, 3).gather(2, places.expand(GRID, GRID, -1, pairs))


def _deform(distances: Tensor) -> Tensor:
    """Deformable matching: move each node to its best place given its neighbours, half the nodes at a time.

    The energy is the nodes' distances plus the stiffness times the squared change of every edge.
    """
    steps = torch.arange(-OFFSET, OFFSET + 1).to(distances)
    offsets = torch.cartesian_prod(steps, steps)
    line = torch.arange(GRID, device=distances.device)
    nodes = torch.cartesian_prod(line, line)
    joined = ((nodes[:, None] - nodes).abs().sum(dim=2) == 1).to(distances)
    colours = (nodes.sum(dim=1) % 2).argsort(stable=True).chunk(2)
    distances = distances.flatten(0, 1)
    costs = distances + _STIFFNESS * joined.sum(dim=1)[:, None, None] * offsets.square().sum(dim=1)[:, None]
    chosen = torch.full_like(distances[:, 0], len(offsets) // 2, dtype=torch.long)
    for movers in colours * _SWEEPS:
        pull = (joined[movers] @ offsets[chosen].flatten(1)).unflatten(1, (-1, 2))
        chosen[movers] = (costs[movers] - 2 * _STIFFNESS * offsets @ pull.mT).min(dim=1).indices
    moved = offsets[chosen].unflatten(0, (GRID, GRID))
    strain = moved.diff(dim=0).square().sum((0, 1, 3)) + moved.diff(dim=1).square().sum((0, 1, 3))
    return (distances.gather(1, chosen[:, None]).sum((0, 1)) + _STIFFNESS * strain) / GRID**2
