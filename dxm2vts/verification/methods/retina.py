"""EPFL: a log-polar retina of Gabor responses, steered to the eyes and mouth by saccades (Smeraldi and Bigun)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.methods.base import GreyMethod, with_mirror_images
from dxm2vts.verification.methods.gabor import gabor_magnitudes
from dxm2vts.verification.methods.machines import SupportVectorMachines
from dxm2vts.verification.poses import EYES, MOUTH

RINGS, POINTS = 5, 10
_RADII = (2.0, 15.0)  # Of the innermost and outermost ring, in pixels of the half-size face.
_SACCADES = (2.0, 1.0)  # The lengths of successive jumps.
_MISS = 3.0  # How far from a landmark its finder learns to say no.
_FINDER_FACES = 120
_FACES_AT_ONCE = 64
_KERNEL_WIDTH = 4.0


class Retina(GreyMethod):
    def enrol(self, faces: Tensor, clients: Tensor) -> None:
        prepared, clients = with_mirror_images(self.prepare(faces), clients)
        height, width = prepared.shape[1:]
        self._landmarks = width * prepared.new_tensor([*EYES, MOUTH]) + prepared.new_tensor([width - 1, height - 1]) / 2
        self._finders = self._train_finders(prepared[:: math.ceil(len(prepared) / _FINDER_FACES)])
        members = F.one_hot(clients).bool()
        self._experts = [SupportVectorMachines(seen, members, _KERNEL_WIDTH) for seen in self._fixate(prepared)]

    def score(self, faces: Tensor) -> Tensor:
        views = zip(self._experts, self._fixate(self.prepare(faces)), strict=True)
        return torch.stack([expert(seen).sigmoid() for expert, seen in views]).sum(dim=0)

    def _train_finders(self, faces: Tensor) -> list[SupportVectorMachines]:
        """Each tells the view at a landmark's usual place from views beside it."""
        responses = _responses(faces)
        jumps = _MISS * _jumps(faces)[[0, 2, 4, 5, 7]]
        on_target = (jumps == 0).all(dim=1).repeat(len(faces))[:, None]
        views = (_look(responses, (landmark + jumps).expand(len(faces), -1, 2)) for landmark in self._landmarks)
        return [SupportVectorMachines(seen.flatten(0, 1), on_target, _KERNEL_WIDTH, penalty=1.0) for seen in views]

    def _fixate(self, faces: Tensor) -> Tensor:
        """(landmarks, N, features): what the retina sees once its saccades have ended."""
        parts = []
        for part in faces.split(_FACES_AT_ONCE):
            responses, every, views = _responses(part), torch.arange(len(part), device=part.device), []
            for landmark, finder in zip(self._landmarks, self._finders, strict=True):
                gaze = landmark.expand(len(part), 2)
                for length in _SACCADES:
                    candidates = gaze[:, None] + length * _jumps(part)
                    ratings = finder(_look(responses, candidates).flatten(0, 1)).view(len(part), -1)
                    gaze = candidates[every, ratings.argmax(dim=1)]
                views.append(_look(responses, gaze[:, None])[:, 0])
            parts.append(torch.stack(views))
        return torch.cat(parts, dim=1)


def _responses(faces: Tensor) -> Tensor:
    return F.normalize(gabor_magnitudes(faces, math.pi / 16, math.pi, 5).sqrt_(), dim=-1)


def _jumps(like: Tensor) -> Tensor:
    """Staying put, then a step in each of eight directions."""
    steps = like.new_tensor([0, -1, 1])
    return torch.cartesian_prod(steps, steps)


def _look(responses: Tensor, gazes: Tensor) -> Tensor:
    """From responses (N, H, W, filters) and gazes (N, K, 2) as x and y, the retina's views (N, K, features)."""
    count, height, width, _ = responses.shape
    radii = torch.logspace(math.log10(_RADII[0]), math.log10(_RADII[1]), RINGS).to(gazes)[:, None]
    angles = 2 * math.pi / POINTS * (torch.arange(POINTS) + torch.arange(RINGS)[:, None] / 2).to(gazes)
    x = (gazes[..., :1] + (radii * angles.sin()).flatten()).round().long().clamp(0, width - 1)
    y = (gazes[..., 1:] + (radii * angles.cos()).flatten()).round().long().clamp(0, height - 1)
    return responses[torch.arange(count, device=x.device)[:, None, None], y, x].flatten(2)
