"""What the two elastic graph methods share: a grid of feature vectors, compared at every nearby place."""

from abc import abstractmethod

import torch
from torch import Tensor

from dxm2vts.backend.cuda import uses_cuda
from dxm2vts.verification.methods.base import GreyMethod, best_per_client, with_mirror_images
from dxm2vts.verification.methods.subspace import whitening

GRID = 8
SHIFT, OFFSET = 2, 2  # How far the whole grid, and then each node, may move: in pixels of the half-size face.
_REACH = SHIFT + OFFSET
_FACES_AT_ONCE = 32


class GraphMethod(GreyMethod):
    @abstractmethod
    def features(self, faces: Tensor) -> Tensor:
        """Float (N, H, W) to a vector at each pixel, (N, H, W, features)."""

    @abstractmethod
    def energy(self, distances: Tensor) -> Tensor:
        """From the distances (GRID, GRID, down, across, pairs) of each node at each place, the cost of each pair."""

    def enrol(self, faces: Tensor, clients: Tensor) -> None:
        self._count = int(clients.max()) + 1
        prepared, self._clients = with_mirror_images(self.prepare(faces), clients)
        nodes = torch.cat([self._around_nodes(part, 0) for part in prepared.split(_FACES_AT_ONCE)], dim=3)[:, :, 0]
        # Each node plays down the ways in which one client's vectors vary there, and so weighs less if they vary much.
        self._whiten = whitening(nodes, self._clients, shrinkage=0.3)
        nodes = nodes @ self._whiten
        # With these two more features, one product gives squared distances.
        squares = nodes.square().sum(dim=-1, keepdim=True)
        self._references = torch.cat([-2 * nodes, torch.ones_like(squares), squares], dim=-1).mT.contiguous()

    def score(self, faces: Tensor) -> Tensor:
        energies = [self._energies(part) for part in self.prepare(faces).split(_FACES_AT_ONCE)]
        return best_per_client(-torch.cat(energies), self._clients, self._count)

    def _energies(self, faces: Tensor) -> Tensor:
        places = self._around_nodes(faces, _REACH)
        places = (places.flatten(2, 3) @ self._whiten).view_as(places)
        squares = places.square().sum(dim=-1, keepdim=True)
        places = torch.cat([places, squares, torch.ones_like(squares)], dim=-1)
        # A processor is fastest while the distances fit its cache, a GPU on large batches.
        pairs = 32768 if uses_cuda(faces) else 256
        side = 2 * _REACH + 1
        rows = []
        for probes in places.split(max(1, pairs // len(self._clients)), dim=3):
            row = []
            for references in self._references.split(pairs, dim=3):
                distances = (probes.flatten(2, 3) @ references).clamp_(min=0).sqrt_()
                row.append(self.energy(distances.view(GRID, GRID, side, side, -1)).view(probes.shape[3], -1))
            rows.append(torch.cat(row, dim=1))
        return torch.cat(rows)

    def _around_nodes(self, faces: Tensor, reach: int) -> Tensor:
        """(GRID, GRID, places, N, features): the vectors within `reach` of each node."""
        features = self.features(faces).permute(1, 2, 0, 3)
        steps = torch.arange(-reach, reach + 1, device=faces.device)
        y, x = (
            torch.linspace(_REACH, length - 1 - _REACH, GRID).round().to(steps)[:, None] + steps
            for length in faces.shape[1:]
        )
        return features[y[:, None, :, None], x[None, :, None, :]].flatten(2, 3)
