"""Ask the backbone about one frame: where a face may be, and where its points are."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch

from dxm2vts.models import loading
from dxm2vts.models.landmarks import LAYERS, MIRRORED, SIDE, SPAN, View
from dxm2vts.models.person import PATCHES, patch_features

SURE = 0.5
_CERTAIN = 0.99  # needed where the person head sees only a hint of a face
_SEARCHES = 130, PATCHES  # The cheap one finds a head and shoulders.
_FACE_AREA = 2.9  # of what the person head calls face, in squared eye distances
_SMALLEST_VIEW = 14  # pixels


class Sighting(NamedTuple):
    points: np.ndarray  # complex (5,)
    confidence: float


class Looker:
    """Frames are uint8 (3, H, W) on the host, and the networks run on `device`."""

    def __init__(self, device: torch.device) -> None:
        self.device, self._backbone = device, loading.backbone(device)
        self._person, self._face = loading.person_head(device), loading.face_head(device)
        self._mirrored = False

    def look(self, frame: np.ndarray, view: View) -> Sighting:
        """The face in or near `view`, which is moved until it frames it well."""
        for _ in range(4):
            points, confidence = self._glance(frame, view)
            before, view = view, View.of(points)
            if abs(view.across) < _SMALLEST_VIEW or not inside(view, frame):
                return Sighting(points, 0)
            moved = max(abs(view.centre - before.centre), abs(view.across - before.across) / 2) / abs(view.across)
            if moved < 0.06 or confidence < 0.1:
                break
        return Sighting(points, confidence if moved < 0.15 else 0)  # On anything but a face, the view wanders.

    def search(self, frame: np.ndarray) -> Sighting | None:
        """The largest face anywhere."""
        for patches in _SEARCHES:
            for view, hint in islice(self._candidates(frame, patches), 3):
                if (sighting := self.look(frame, view)).confidence >= (SURE if hint > SURE else _CERTAIN):
                    return sighting
        return None

    def _glance(self, frame: np.ndarray, view: View) -> Sighting:
        """Every other one is in a mirror: the head errs differently there, and the smoother takes the mean."""
        picture = torch.from_numpy(view.cut(frame, SIDE)).to(self.device)[None].float()
        mirrored, self._mirrored = self._mirrored, not self._mirrored
        within, presence, *_ = self._face(self._backbone(picture.flip(3) if mirrored else picture, LAYERS))
        points = within[0].cpu().numpy() @ [1, 1j]
        return Sighting(view.to_frame(-points[MIRRORED].conj() if mirrored else points), presence.sigmoid().item())

    def _candidates(self, frame: np.ndarray, patches: int) -> Iterator[tuple[View, float]]:
        """Views of what the person head calls face, the largest first, each with its highest probability."""
        features = patch_features(self._backbone, torch.from_numpy(frame)[None].to(self.device), patches)
        face = self._person(features)[0, 1].sigmoid().cpu().numpy()
        cell = np.divide(frame.shape[:0:-1], face.shape[::-1])
        _, parts, sizes, centres = cv2.connectedComponentsWithStats((face > max(face.max() / 3, 0.02)).view(np.uint8))
        for part in 1 + np.argsort(-np.bincount(parts.ravel(), face.ravel())[1:]):
            side = SPAN * math.sqrt(max(sizes[part, cv2.CC_STAT_AREA], 9) * cell.prod() / _FACE_AREA)
            yield View(complex(*(centres[part] + 0.5) * cell - 0.5), side), face[parts == part].max()


def inside(view: View, frame: np.ndarray) -> bool:
    return 0 <= view.centre.real < frame.shape[2] and 0 <= view.centre.imag < frame.shape[1]
