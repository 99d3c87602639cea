"""A rough place for the head: from a face detector, or from its outline against a plain backdrop."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.trials.cascade import largest_faces
from dxm2vts.verification.photometric import grey
from dxm2vts.verification.poses import FACE_HEIGHT, shrink, upright

_DETECTOR_ROWS = 128
_ROWS = 96
_WIDEST_HEAD = 0.62  # Of the picture's width. A wider one is a picture already cut to the face.


def detected_poses(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Poses (N, 2, 3) of the largest faces that scikit-image's LBP cascade finds, and whether it finds any."""
    small = shrink(grey(pictures)[:, None], pictures.shape[-2] / _DETECTOR_ROWS)
    rows, columns = small.shape[-2:]
    left, top, right, _ = torch.from_numpy(largest_faces(small[:, 0].cpu().numpy())).nan_to_num().T.to(small)
    side = right - left
    x, y = left + 0.5 * side - columns / 2, top + 0.48 * side - rows / 2
    return upright(x / rows, y / rows, 0.86 * side / rows), side > 0


def outlined_poses(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Poses (N, 2, 3) of the heads in uint8 (N, 3, H, W), and whether each stands clear of a backdrop at all."""
    small = shrink(pictures.float(), pictures.shape[-2] / _ROWS)
    rows, columns = small.shape[-2:]
    person = _outline(small)
    x, y = (torch.arange(length, device=small.device) for length in (columns, rows))
    left = torch.where(person, x, columns).amin(dim=2)
    right = torch.where(person, x + 1, 0).amax(dim=2)
    widths = (right - left).clamp(min=0)
    top = (widths > 0.06 * rows).float().argmax(dim=1, keepdim=True)
    widest_so_far, widest_row = (widths * (y >= top)).cummax(dim=1)
    # Going down a head, its full width has been reached by the time the depth is 0.7 of the width.
    deep_enough = (y - top >= 0.7 * widest_so_far) & (widest_so_far > 0)
    row = widest_row.gather(1, deep_enough.float().argmax(dim=1, keepdim=True))
    width, centre = widths.gather(1, row)[:, 0], (left + right).gather(1, row)[:, 0] / 2
    found = deep_enough.any(dim=1) & (width < _WIDEST_HEAD * columns) & (width > 0.08 * rows)
    face = 0.92 * width.clamp(min=1)
    middle = top[:, 0] + (0.12 + FACE_HEIGHT / 2) * face
    return upright((centre - columns / 2) / rows, middle / rows - 0.5, face / rows), found


def _outline(small: Tensor) -> Tensor:
    """Where the colour differs from the backdrop's, which is taken from both sides of the picture's upper half."""
    rows, columns = small.shape[-2:]
    margin = max(1, columns // 8)
    upper = small[:, :, : (rows + 1) // 2]
    left, right = (side.flatten(2).median(dim=2).values for side in (upper[..., :margin], upper[..., -margin:]))
    backdrop = torch.lerp(left[..., None, None], right[..., None, None], torch.linspace(0, 1, columns).to(small))
    # Uneven light changes a backdrop's brightness far more than its hue.
    difference, hue = small - backdrop, F.normalize(backdrop + 1, dim=1)
    brighter = (difference * hue).sum(dim=1, keepdim=True)
    other_hue = (difference - brighter * hue).square().sum(dim=1, keepdim=True) > 22**2
    differs = other_hue | (brighter.abs() > 15 + 0.45 * backdrop.norm(dim=1, keepdim=True))
    differs[..., : margin // 3] = differs[..., columns - margin // 3 :] = False  # The black strips of DV frames.
    return F.avg_pool2d(differs.float(), 5, stride=1, padding=2)[:, 0] > 0.5
