"""What a verification method is."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification import photometric
from dxm2vts.verification.face_search import Likeness, robust_correlation
from dxm2vts.verification.poses import FACE_SIZE


class Method(ABC):
    """Faces are registered, uint8 (N, 3, *size). A method works on the device that they are on."""

    size: tuple[int, int] = FACE_SIZE
    oval = False  # Whether a face that is cut from a larger picture comes with its surroundings faded out.

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def likeness(self) -> Likeness:
        """What automatic registration maximises."""
        return robust_correlation

    @abstractmethod
    def enrol(self, faces: Tensor, clients: Tensor) -> None:
        """Learn every client's model. `clients` numbers each face's person, from 0 and without gaps."""

    @abstractmethod
    def score(self, faces: Tensor) -> Tensor:
        """(faces, clients), higher for a better match. A face's scores must not depend on the other faces."""

    def score_clips(self, faces: Tensor, clips: Tensor) -> Tensor:
        """(clips, clients): the mean of each clip's scores. `clips` numbers each face's, from 0 and without gaps."""
        return means_by(self.score(faces), clips)


class GreyMethod(Method):
    """A method that looks at grey faces of half the size, 56x46, after a photometric normalisation."""

    oval = True
    usual_normalisation = "standardise"

    def __init__(self, normalisation: str | None = None) -> None:
        self._normalise = photometric.normalisation(normalisation or self.usual_normalisation)

    def prepare(self, faces: Tensor) -> Tensor:
        return self._normalise(F.avg_pool2d(photometric.grey(faces)[:, None], 2)[:, 0])


def means_by(rows: Tensor, numbers: Tensor) -> Tensor:
    """The mean of the rows that have each number."""
    counts = numbers.bincount()
    return rows.new_zeros(len(counts), rows.shape[1]).index_add_(0, numbers, rows) / counts[:, None]


def with_mirror_images(faces: Tensor, clients: Tensor) -> tuple[Tensor, Tensor]:
    """A mirror image stands in for the head turned the other way."""
    return torch.cat([faces, faces.flip(-1)]), clients.repeat(2)


def best_per_client(scores: Tensor, clients: Tensor, count: int) -> Tensor:
    """From (faces, references) to (faces, clients), by each client's best reference."""
    best = scores.new_empty(len(scores), count)
    return best.scatter_reduce_(1, clients.expand_as(scores), scores, "amax", include_self=False)
