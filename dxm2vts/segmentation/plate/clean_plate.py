"""The clean plate: the backdrop with nobody and nothing in front of it, as a smooth surface."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.ops.grid import Grid
from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.features import halved, on_axes

_STORED_SIDE = 16


def surely_backdrop(person: Tensor) -> Tensor:
    """From the prior's logits at half the grid's resolution, a weight from 0 to 1 at a quarter of it."""
    near = F.max_pool2d(person, 2 * limit.PRIOR_SLACK + 1, 1, limit.PRIOR_SLACK)
    # In a close crop, all of the backdrop may lie within the slack.
    return F.avg_pool2d(torch.sigmoid(-near) ** 8 + 1e-3 * torch.sigmoid(-person) ** 8, 2) + 1e-9


def fit_plate(features: Tensor, weight: Tensor, photo: Tensor | None = None) -> Tensor:
    """Some frames' features (K, 4, h, w), and their `surely_backdrop` weights -> the plate's features (1, 4, h, w).

    A `photo` of the empty backdrop gives the plate its detail, and the frames correct its light.
    """
    if photo is not None:
        colours = F.pad(photo[:, :3], (0, 0, 0, 0, 0, 1))  # Its grain is not the video's.
        return colours + fit_plate(features - colours, weight)
    seen = weight.sum(0, keepdim=True)
    observed = (halved(halved(features)) * weight).sum(0, keepdim=True) / seen
    weight = weight.amax(0, keepdim=True)
    trusted = weight * plainness(observed, weight) ** 4 + 1e-12
    return F.interpolate(_filled(observed, trusted), features.shape[2:], mode="bilinear")


def plainness(features: Tensor, weight: Tensor) -> Tensor:
    """From 0 to 1, how much of the backdrop round each point looks like it, at the resolution of `weight`.

    It is low on logos, stands, stray hair and furniture. A floor or a patch of shade is large, and so is plain.
    """
    side = 2 * limit.PLAIN_REACH + 1
    padded = F.pad(torch.cat([features[:, :3], weight], 1), [limit.PLAIN_REACH] * 4)
    colours, weights = F.unfold(padded, side).unflatten(1, (4, -1)).split([3, 1], 1)
    apart = (colours - features[:, :3].flatten(2)[:, :, None]).square_().sum(1, keepdim=True)
    return ((apart.div_(-(limit.PLAIN**2)).exp_() * weights).sum(2) / weights.sum(2)).view_as(weight)


def stored(plate: Tensor, axes: Tensor, grid: Grid, size: Sequence[int]) -> Tensor:
    """A halved plate as a `Backdrop` keeps it: RGB over the whole frame, too coarse to show a silhouette."""
    colours = (torch.linalg.inv_ex(axes).inverse @ on_axes(plate).flatten(2)).unflatten(2, plate.shape[2:])
    bottom, right = (
        side - start - cells * grid.cell for side, start, cells in zip(size, grid[:2], grid.shape, strict=True)
    )
    strips = [round(pixels / (2 * grid.cell)) for pixels in (grid.left, right, grid.top, bottom)]
    return F.adaptive_avg_pool2d(F.pad(colours, strips, "replicate"), _STORED_SIDE).round_().clamp_(0, 255).byte()


def _filled(values: Tensor, weight: Tensor) -> Tensor:
    """Pull-push: where weight is lacking, a cell takes the values of a coarser picture."""
    if max(values.shape[2:]) == 1:
        return values
    pooled = F.avg_pool2d(torch.cat([values * weight, weight], 1), 2, ceil_mode=True)
    total = pooled[:, -1:]
    coarser = _filled(pooled[:, :-1] / total.clamp(min=1e-30), (4 * total).clamp(max=1))
    coarser = F.interpolate(coarser, values.shape[2:], mode="bilinear")
    return torch.lerp(coarser, values, weight.clamp(max=1))
