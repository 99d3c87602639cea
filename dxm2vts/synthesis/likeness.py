"""Making person and scene look as if one camera had filmed both. Each frame is measured where it lies."""

import numpy as np
import torch
from torch import Tensor

from dxm2vts.ops import blur, noise
from dxm2vts.ops.framewise import upload

_ROWS = 24
_EDGE = 24  # levels over four pixels
_MOST_VARIANCE, _MOST_NOISE = 1.0, 8.0  # of the blur in square pixels, and in levels


def as_sharp_as(scene: Tensor, frames: Tensor, alpha: Tensor, strengths: np.ndarray) -> Tensor:
    """`scene`, no sharper than the person. One that is softer only looks further away."""
    spread = _edge_variance(_rows(frames[:, 1]), _inside(alpha)) - _edge_variance(_rows(scene[:, 1]))
    variance = spread.clamp(0, _MOST_VARIANCE) * upload(strengths[:, 0], scene.device)
    # Three taps of this weight, twice over, have that variance.
    side, taps = variance / 4, variance.new_zeros(len(scene), 3, 3)
    taps[..., 2] = torch.stack([((1 - 2 * side) ** 2 + 2 * side**2) / 2, 2 * side * (1 - 2 * side), side**2], 1)
    for axis in (0, 1):
        steps = np.zeros((3, 3), np.float32)
        steps[:, axis] = 0, 1, 2
        scene = blur.convolve(scene, taps + upload(steps, scene.device))
    return scene


def as_noisy(
    frames: Tensor, alpha: Tensor, scene: Tensor, strengths: np.ndarray, keys: np.ndarray
) -> tuple[Tensor, Tensor]:
    """`frames` and `scene`, the cleaner of which has gained the noise that it lacked."""
    excess = _noise(_rows(frames[:, 1]), _inside(alpha)) ** 2 - _noise(_rows(scene[:, 1])) ** 2
    sigmas = excess.abs().sqrt().clamp(max=_MOST_NOISE)[:, None] * upload(strengths, scene.device)
    results = []
    for picture, lacks in ((frames, excess < 0), (scene, excess > 0)):
        is_needed = not lacks.is_cpu or lacks.any()
        results.append(noise.add_noise(picture, keys, sigmas * lacks[:, None]) if is_needed else picture)
    return results[0], results[1]


def _rows(planes: Tensor) -> Tensor:
    return planes[:, :: max(1, planes.shape[1] // _ROWS)].float()


def _inside(alpha: Tensor) -> Tensor:
    opaque = _rows(alpha) > 250
    return opaque[..., 4:] & opaque[..., :-4]


def _mean(values: Tensor, chosen: Tensor | None) -> Tensor:
    return values.mean((1, 2)) if chosen is None else (values * chosen).sum((1, 2)) / (chosen.sum((1, 2)) + 1)


def _edge_variance(rows: Tensor, inside: Tensor | None = None) -> Tensor:
    """Across a sharp edge, steps of four pixels hold 4 times the energy of steps of one, and across a ramp 16 times."""
    wide, narrow = rows[..., 4:] - rows[..., :-4], rows[..., 2:-2] - rows[..., 1:-3]
    on_edge = wide.abs().sub_(_EDGE / 2).clamp_(0, _EDGE)
    ratio = (_mean(wide.square() * on_edge, inside) + 8) / (_mean(narrow.square() * on_edge, inside) + 1)
    return 0.85 * (ratio.clamp(4, 13) - 4) / (16 - ratio.clamp(4, 13))


def _noise(rows: Tensor, inside: Tensor | None = None) -> Tensor:
    """From fourth differences, which smooth shading does not reach. By their root, edges count for little."""
    fourth = rows[..., 4:] + rows[..., :-4] - 4 * (rows[..., 3:-1] + rows[..., 1:-3]) + 6 * rows[..., 2:-2]
    return (_mean(fourth.abs_().sqrt_(), inside) / 0.822) ** 2 / 70**0.5
