"""Where a face lies in a picture, and cutting it out.

A pose is a (2, 3) affine map from the face's frame to the picture's. Both have their origin at the centre; the face's
unit is its width, and the picture's its height, so that a pose holds at any resolution.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

FACE_SIZE = (112, 92)
FACE_HEIGHT = FACE_SIZE[0] / FACE_SIZE[1]
EYES = ((-0.2, -0.06), (0.2, -0.06))
MOUTH = (0.0, 0.36)
# Where InsightFace puts the eyes, the nose tip and the mouth's corners, in a face of 112x112 pixels.
ARCFACE = ((38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041))


def upright(x: Tensor, y: Tensor, width: Tensor) -> Tensor:
    zero = torch.zeros_like(width)
    return torch.stack([width, zero, x, zero, width, y], dim=-1).unflatten(-1, (2, 3))


def face_width(poses: Tensor) -> Tensor:
    return (poses[..., 0, 0] * poses[..., 1, 1] - poses[..., 0, 1] * poses[..., 1, 0]).abs().sqrt()


def whole_picture(pictures: Tensor, size: tuple[int, int] = FACE_SIZE) -> Tensor:
    """The poses at which a face cut at `size` is the whole picture, stretched."""
    height, width = pictures.shape[-2:]
    pose = torch.tensor(
        [[width / height * size[0] / size[1] / FACE_HEIGHT, 0, 0], [0, 1 / FACE_HEIGHT, 0]], device=pictures.device
    )
    return pose.expand(len(pictures), 2, 3)


def from_eyes(eyes: Tensor, size: Sequence[int]) -> Tensor:
    """The poses that put `eyes`, (N, 2, 2) in pixels with the left one of the picture first, at EYES."""
    left, right = _from_centre(eyes, size).unbind(1)
    across = (right - left) / (EYES[1][0] - EYES[0][0])
    down = torch.stack([-across[:, 1], across[:, 0]], dim=1)
    return torch.stack([across, down, (left + right) / 2 - EYES[0][1] * down], dim=2)


def from_five_points(points: Tensor, size: Sequence[int]) -> Tensor:
    """The rotations, scales and shifts that put `points`, (N, 5, 2) in pixels, nearest to ARCFACE by least squares."""
    found = torch.view_as_complex(_from_centre(points, size).contiguous())
    wanted = torch.view_as_complex(FACE_HEIGHT * _from_centre(points.new_tensor(ARCFACE), (112, 112)))
    spread = found - found.mean(dim=1, keepdim=True)
    across = spread.abs().square().sum(dim=1) / (spread.conj() * wanted).sum(dim=1)
    return torch.view_as_real(torch.stack([across, 1j * across, found.mean(dim=1) - across * wanted.mean()], dim=1)).mT


def _from_centre(points: Tensor, size: Sequence[int]) -> Tensor:
    height, width = size
    return (points - points.new_tensor([width - 1, height - 1]) / 2) / height


def sample(
    pictures: Tensor,
    poses: Tensor,
    size: tuple[int, int],
    aspect: float,
    height: float = FACE_HEIGHT,
    beyond: str = "border",
) -> Tensor:
    """Sample float (N, C, H, W) at poses (N, K, 2, 3), giving (N, C, K, *size).

    `aspect` is the pictures' width over height before any shrinking; `height` is that of the sampled frame.
    """
    y, x = (((torch.arange(n, device=poses.device) + 0.5) / n - 0.5) for n in size)
    points = torch.stack([x.expand(size), height * y[:, None].expand(size), x.new_ones(size)], dim=-1).flatten(0, 1)
    to_grid = poses * poses.new_tensor([[2 / aspect], [2]])
    grid = (to_grid @ points.T).transpose(-1, -2)
    return F.grid_sample(pictures, grid, padding_mode=beyond, align_corners=False).unflatten(-1, size)


def shrink(pictures: Tensor, factor: float) -> Tensor:
    """Float (N, C, H, W), made smaller by `factor` without aliasing; never larger."""
    size = [max(1, round(length / max(factor, 1))) for length in pictures.shape[-2:]]
    return F.interpolate(pictures, size, mode="bilinear", antialias=True)


def within_oval(faces: Tensor) -> Tensor:
    """Fade uint8 faces to their mean colour outside an oval, so that the background beside them has no say."""
    y, x = (torch.linspace(-1, 1, length, device=faces.device) for length in faces.shape[2:])
    weight = ((1 - torch.hypot(x / 0.8, (y[:, None] + 0.04) / 0.94)) / 0.12).clamp(0, 1)
    mean = (faces * weight).sum((2, 3), keepdim=True) / weight.sum()
    return torch.lerp(mean, faces.float(), weight).round_().to(torch.uint8)


def cut_faces(pictures: Tensor, poses: Tensor, size: tuple[int, int] = FACE_SIZE, beyond: str = "border") -> Tensor:
    """uint8 (N, 3, *size). A `size` of other proportions than the face's shows more or less beside it.

    `beyond` the picture lies its "border", or "zeros".
    """
    height, width = pictures.shape[-2:]
    widened = poses * poses.new_tensor([size[1] / size[0] * FACE_HEIGHT, 1, 1])
    factors = (face_width(poses) * FACE_HEIGHT * height / size[0]).tolist()
    faces = [
        sample(shrink(picture[None].float(), factor), pose[None, None], size, width / height, beyond=beyond)[0, :, 0]
        for picture, pose, factor in zip(pictures, widened, factors, strict=True)
    ]
    return torch.stack(faces).round_().to(torch.uint8)
