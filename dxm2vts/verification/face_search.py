"""Searching pictures for the pose at which they look most like a generic face."""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.photometric import grey, standardise
from dxm2vts.verification.poses import FACE_HEIGHT, face_width, sample, shrink, upright

# Built from a generic face (h, w), a likeness rates standardised candidates (..., h, w), with differences of about 1.
Likeness = Callable[[Tensor], Callable[[Tensor], Tensor]]
Size = tuple[int, int]

SIZES = _COARSE, _FINE = (16, 12), (28, 24)
# Only the inner part of a face is compared, since the rest shows the background: its scale, and how far down it lies.
_INNER, _INNER_DROP = 0.88, 0.08
_PEAKS = 4
_CANDIDATES_AT_ONCE = 4096
_TRIALS = 20
# The largest change in a round: shift in face widths, then logarithm of scale, rotation and stretch.
_REACH = (0.08, 0.08, 0.1, 0.12, 0.03)
# The size compared, the share of the reach, and the number of poses followed.
_ROUNDS = ((_COARSE, 1, 4), (_COARSE, 0.7, 4), (_FINE, 0.5, 2), (_FINE, 0.35, 1), (_FINE, 0.25, 1), (_FINE, 0.15, 1))
_RELUCTANCE = 0.5  # To faces of another size or tilt than usual.
_HOMING = 0.04  # What a face loses for being a face's width or more from the usual place.
_OUTLIER = 1.5


def robust_correlation(generic: Tensor) -> Callable[[Tensor], Tensor]:
    """The mean of max(0, 1 - (r / d)^2) over the residuals r, so that a pixel far off costs no more than a miss."""
    return lambda candidates: 1 - (candidates - generic).square_().clamp_(max=_OUTLIER**2).mean((-2, -1)) / _OUTLIER**2


class SearchView:
    """Pictures as the search sees them: in local contrast, and as small as the faces sampled from them.

    `usual` is the upright pose that faces are expected to be near, in size at least.
    """

    def __init__(self, pictures: Tensor, usual: Tensor) -> None:
        self.count, _, height, width = pictures.shape
        self.usual, self._aspect, self._width = usual, width / height, float(face_width(usual))
        fine = shrink(grey(pictures)[:, None], self._width * height / _FINE[1])
        self._levels = {_FINE: _local_contrast(fine), _COARSE: _local_contrast(shrink(fine, _FINE[1] / _COARSE[1]))}

    def faces(self, poses: Tensor, size: Size) -> Tensor:
        """From poses (N, K, 2, 3), the standardised inner faces (N, K, *size)."""
        inner = poses @ poses.new_tensor([[_INNER, 0, 0], [0, _INNER, _INNER_DROP], [0, 0, 1]])
        return standardise(sample(self._levels[size], inner, size, self._aspect)[:, 0])

    def promising(self, generic: Mapping[Size, Tensor]) -> Tensor:
        """Upright poses of about the usual size, where the picture correlates best with the generic face."""
        poses = []
        for width in (self._width * 1.17**step for step in range(-2, 3)):
            rows = max(_PEAKS, round(_COARSE[0] / (_INNER * FACE_HEIGHT * width)))
            columns = max(_PEAKS, round(_COARSE[1] * self._aspect / (_INNER * width)))
            scaled = F.interpolate(self._levels[_COARSE], (rows, columns), mode="bilinear")
            match = _correlation(scaled, generic[_COARSE])
            peaks = (match * (match == F.max_pool2d(match, 3, stride=1, padding=1))).flatten(1).topk(_PEAKS).indices
            x, y = (peaks % (columns + 1) / columns - 0.5) * self._aspect, peaks // (columns + 1) / rows - 0.5
            poses.append(upright(x, y - _INNER_DROP * width, torch.full_like(x, width)))
        return torch.cat(poses, dim=1)


def mean_face(views: list[SearchView], poses: list[Tensor]) -> dict[Size, Tensor]:
    """A generic face, from each view's poses (N, 1, 2, 3)."""
    return {
        size: standardise(
            torch.cat([view.faces(pose, size) for view, pose in zip(views, poses, strict=True)]).mean((0, 1))
        )
        for size in SIZES
    }


def around(poses: Tensor) -> Tensor:
    """From poses (N, 1, 2, 3), more of them a little aside and tilted."""
    steps, none = torch.tensor([0, -0.07, 0.07, -0.14, 0.14]), torch.zeros(1)
    changes = torch.cartesian_prod(steps, steps[:3], none, torch.tensor([0, -0.15, 0.15]), none)
    return poses @ _as_matrices(changes).to(poses)


class Search:
    """Calling it follows the best starts (N, K, 2, 3) through quasi-random changes of shrinking size, to one."""

    def __init__(self, generic: Mapping[Size, Tensor], likeness: Likeness = robust_correlation) -> None:
        self.generic = generic
        self._rate = {size: likeness(face) for size, face in generic.items()}

    def __call__(self, view: SearchView, starts: Tensor) -> Tensor:
        sobol = torch.quasirandom.SobolEngine(len(_REACH), scramble=True, seed=0)
        poses, ratings = starts, self._ratings(view, starts, _COARSE)
        for size, step, followed in _ROUNDS:
            poses = poses.take_along_dim(ratings.topk(followed).indices[..., None, None], dim=1)
            changes = F.pad((2 * sobol.draw(_TRIALS) - 1) * torch.tensor(_REACH) * step, (0, 0, 1, 0))
            trials = poses[:, :, None] @ _as_matrices(changes).to(poses)
            ratings, best = self._ratings(view, trials.flatten(1, 2), size).view(trials.shape[:3]).max(dim=2)
            poses = trials.take_along_dim(best[..., None, None, None], dim=2)[:, :, 0]
        return poses

    def _ratings(self, view: SearchView, poses: Tensor, size: Size) -> Tensor:
        parts = poses.split(max(1, _CANDIDATES_AT_ONCE // len(poses)), dim=1)
        likeness = torch.cat([self._rate[size](view.faces(part, size)) for part in parts], dim=1)
        oddness = ((poses - view.usual) / view.usual.diagonal()[:, None]).square().sum(dim=2)
        return likeness - _RELUCTANCE * oddness[..., :2].mean(dim=2) - _HOMING * oddness[..., 2].clamp(max=1)


def _as_matrices(changes: Tensor) -> Tensor:
    x, y, scale, angle, stretch = changes.unbind(1)
    wide, tall, zero = (scale + stretch).exp(), (scale - stretch).exp(), torch.zeros_like(x)
    rows = [wide * angle.cos(), -tall * angle.sin(), x, wide * angle.sin(), tall * angle.cos(), y, zero, zero, zero + 1]
    return torch.stack(rows, dim=1).view(-1, 3, 3)


def _correlation(pictures: Tensor, pattern: Tensor) -> Tensor:
    """With the centre of `pattern`, whose sides are even, at each corner of a pixel: one row and one column more."""
    (rows, columns), (down, across) = pictures.shape[-2:], pattern.shape
    size = [-(-length // 16) * 16 for length in (rows + down, columns + across)]
    full = torch.fft.irfft2(torch.fft.rfft2(pictures, size) * torch.fft.rfft2(pattern.flip(0, 1), size), size)
    return full[..., down // 2 - 1 : down // 2 + rows, across // 2 - 1 : across // 2 + columns]


def _local_contrast(pictures: Tensor) -> Tensor:
    """Makes eyes, nose and mouth count as much as hair and outline, whatever the light."""
    detail = pictures - _local_mean(pictures)
    return detail * (_local_mean(detail.square()) + 0.03**2).rsqrt()


def _local_mean(pictures: Tensor) -> Tensor:
    for side in (7, 5):
        pictures = F.avg_pool2d(pictures, side, stride=1, padding=side // 2, count_include_pad=False)
    return pictures
