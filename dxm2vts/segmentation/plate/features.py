"""Colour as the keyer measures it: light and hue, on axes that are turned to the backdrop's colour."""

import torch
from torch import Tensor

from dxm2vts.ops.framewise import upload
from dxm2vts.ops.luma import BLUE, GREEN, RED

# The networks were fitted with these.
_DARK = 16.0  # levels added to luma, since ratios of dark colours are mostly noise
_SMOOTH = 0.5  # levels added to detail, likewise
_SCALES = (16.0, 16.0, 16.0, 1.5)  # of a difference in each feature


def key_axes(colour: Tensor) -> Tensor:
    """(3, 3), for a backdrop of RGB `colour`. Its rows give luma, chroma along the backdrop's, and chroma across it."""
    luma, bluish = constant(colour, (RED, GREEN, BLUE), (-0.01, -0.01, 0.02))
    along = colour - colour.mean() + bluish  # Grey has no direction of its own.
    along = along / along.norm().clamp(min=1e-6)
    return torch.stack([luma, along, (along.roll(1) - along.roll(-1)) / 3**0.5])


def light_and_hue(thumbnails: Tensor, axes: Tensor) -> Tensor:
    """(N, 4, h, w) on `axes` (N, 3, 3) -> log luma, the two chromas over luma, which shade leaves alone, log detail."""
    features = torch.empty_like(thumbnails)
    colour = (axes @ thumbnails[:, :3].flatten(2)).unflatten(2, thumbnails.shape[2:])
    luma = colour[:, :1].add_(_DARK)
    torch.log(luma, out=features[:, :1])
    torch.div(colour[:, 1:], luma, out=features[:, 1:3])
    torch.log(thumbnails[:, 3:] + _SMOOTH, out=features[:, 3:])
    return features


def on_axes(features: Tensor) -> Tensor:
    """Features (N, 4, h, w) back to luma and the two chromas, in levels."""
    luma = features[:, :1].exp()
    return torch.cat([luma - _DARK, features[:, 1:3] * luma], 1)


def contrast(features: Tensor, reference: Tensor) -> Tensor:
    """The difference, compressed so that one of a level or two still counts beside one of a hundred."""
    difference = (features - reference).mul_(constant(features, *_SCALES)[:, None, None])
    return difference.mul_(difference.abs().add_(1).rsqrt_())


def halved(maps: Tensor) -> Tensor:
    """The means of 2x2 points of (N, C, h, w). On a CPU this is several times faster than `avg_pool2d`."""
    rows = maps[:, :, ::2] + maps[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def constant(like: Tensor, *values: object) -> Tensor:
    return upload(torch.tensor(values, dtype=torch.float32), like.device)
