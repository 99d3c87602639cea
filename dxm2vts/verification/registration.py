"""Finding faces without eye marks, by a generic face that is learnt from the training pictures."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from dxm2vts.ops.resize import resize
from dxm2vts.verification.face_search import Likeness, Search, SearchView, around, mean_face, robust_correlation
from dxm2vts.verification.head import detected_poses, outlined_poses
from dxm2vts.verification.poses import face_width, whole_picture

_THUMBNAIL_ROWS = 192
_SURVEYED = 20
_CUT_FACE = 0.62  # A face wider than this share of its picture is taken to be cut out already.


def thumbnails(pictures: Tensor) -> Tensor:
    """The pictures with no more detail than registration uses."""
    height, width = pictures.shape[2:]
    if height <= _THUMBNAIL_ROWS:
        return pictures
    return resize(pictures, (_THUMBNAIL_ROWS, max(1, round(width * _THUMBNAIL_ROWS / height))))


class Registration:
    """Learns from batches of studio pictures, uint8 (N, 3, H, W), how large faces are and what they look like."""

    def __init__(self, training: Sequence[Tensor]) -> None:
        surveyed = _survey(training)
        self._usual = torch.cat([pose for _, pose in surveyed]).median(dim=0).values if surveyed else None
        views = [self._view(pictures) for pictures in training]
        # The mean of roughly placed faces is blurred; that of faces aligned to it is sharper.
        if surveyed:
            rough = mean_face([self._view(picture) for picture, _ in surveyed], [pose[None] for _, pose in surveyed])
        else:
            rough = mean_face(views, [view.usual.expand(view.count, 1, 2, 3) for view in views])
        aligned = [self._poses(*pair, Search(rough)) for pair in zip(training, views, strict=True)]
        self._generic = mean_face(views, aligned)

    @property
    def pictures_are_cut(self) -> bool:
        return self._usual is None

    def __call__(self, pictures: Tensor, likeness: Likeness = robust_correlation) -> Tensor:
        """The poses (N, 2, 3). Each picture's depends on itself and on training alone."""
        return self._poses(pictures, self._view(pictures), Search(self._generic, likeness))[:, 0]

    def _view(self, pictures: Tensor) -> SearchView:
        return SearchView(pictures, whole_picture(pictures)[0] if self._usual is None else self._usual)

    def _poses(self, pictures: Tensor, view: SearchView, search: Search) -> Tensor:
        usual = view.usual.expand(view.count, 1, 2, 3)
        if self.pictures_are_cut:
            return search(view, around(usual))
        outlined, found = outlined_poses(pictures)
        plausible = found & ((face_width(outlined) / face_width(view.usual)).log().abs() < 0.3)
        rough = torch.where(plausible[:, None, None, None], outlined[:, None], usual)
        return search(view, torch.cat([around(rough), view.promising(search.generic)], dim=1))


def _survey(training: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
    """Some training pictures, each with a rough pose. None if the faces fill them, or mostly cannot be found."""
    pictures = [picture[None] for batch in training for picture in batch]
    pictures = pictures[:: math.ceil(len(pictures) / _SURVEYED)]
    for locate in (detected_poses, outlined_poses):
        located = [(picture, pose) for picture in pictures for pose, found in [locate(picture)] if found]
        if len(located) > len(pictures) / 2:
            shares = torch.cat([face_width(pose) * picture.shape[2] / picture.shape[3] for picture, pose in located])
            return located if shares.median() < _CUT_FACE else []
    return []
