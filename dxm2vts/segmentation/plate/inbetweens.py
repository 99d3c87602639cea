"""While the outline stands nearly still, a frame's alpha is interpolated between keyed frames either side of it."""

import math

import torch
from torch import Tensor

from dxm2vts.backend.batches import in_batches
from dxm2vts.ops.grid import Grid
from dxm2vts.segmentation.plate import thresholds as limit

Gap = tuple[int, int]  # two keyed frames, with none between them
_GAPS = 4  # of a CPU's batch


def restless(gaps: list[Gap], alpha: Tensor, thumbnails: Tensor, grid: Grid) -> list[Gap]:
    """The gaps that cannot be interpolated. It waits for the device."""

    def unrest(some: slice) -> Tensor:
        return torch.stack([_unrest(alpha[a], alpha[b], thumbnails[a : b + 1, :3], grid) for a, b in gaps[some]])

    found = torch.cat(in_batches(unrest, len(gaps), _GAPS, alpha)).tolist() if gaps else []
    return [gap for gap, amount in zip(gaps, found, strict=True) if amount > 1]


def interpolate(gaps: list[Gap], alpha: Tensor) -> None:
    """Fill the gaps of uint8 (T, H, W), in 128ths."""

    def fill(some: slice) -> None:
        for a, b in gaps[some]:
            start = alpha[a].short()
            change, start = alpha[b] - start, start.mul_(128).add_(64)
            for step in range(1, b - a):
                alpha[a + step] = torch.add(start, change, alpha=128 * step // (b - a)).bitwise_right_shift_(7)

    in_batches(fill, len(gaps), _GAPS, alpha)


def _unrest(first: Tensor, last: Tensor, colours: Tensor, grid: Grid) -> Tensor:
    """Over 1 if the outline moves from end to end of a gap, or if something comes and goes within it."""
    least = torch.minimum(first, last)
    moved = torch.maximum(first, last).sub_(least).clamp_(limit.JUMP, limit.JUMP + 1).sub_(limit.JUMP).count_nonzero()
    # What happens inside the person, such as speech, does not change their alpha.
    outside = least[grid.top :: grid.cell, grid.left :: grid.cell][: colours.shape[2], : colours.shape[3]] < 255
    colours = colours[..., : outside.shape[0], : outside.shape[1]]
    shares = torch.linspace(0, 1, len(colours), dtype=colours.dtype, device=colours.device)[1:-1, None, None, None]
    expected = torch.addcmul(colours[0], colours[-1] - colours[0], shares)
    excess = (colours[1:-1] - expected).abs_().sub_(expected, alpha=limit.SAME_DRIFT).amax(1).sub_(limit.SAME_NOISE)
    unexplained = excess.sign_().relu_().mul_(outside.float()).mean((1, 2)).max()
    return torch.maximum(moved / (limit.MOVED * math.sqrt(first.numel())), unexplained / limit.UNEXPLAINED)
