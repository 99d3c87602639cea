"""What Surrey's three systems share: faces projected on linear discriminants."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.methods.base import GreyMethod, with_mirror_images
from dxm2vts.verification.methods.subspace import Subspace, class_means


class LdaMethod(GreyMethod):
    """After enrolment, `references` are the projected training faces, and `means` the clients' models."""

    def enrol(self, faces: Tensor, clients: Tensor) -> None:
        prepared, self.clients = with_mirror_images(self.prepare(faces), clients)
        # Copies moved by a pixel teach the discriminants to ignore errors of registration.
        padded = F.pad(prepared, (1, 1, 1, 1), mode="replicate")
        moved = [padded[:, 1:-1, 2:], padded[:, 1:-1, :-2], padded[:, 2:, 1:-1], padded[:, :-2, 1:-1]]
        self._subspace = Subspace(F.avg_pool2d(torch.cat([prepared, *moved]), 2), self.clients.repeat(5))
        self.references = self._subspace(F.avg_pool2d(prepared, 2))
        self.means = class_means(self.references, self.clients)

    def project(self, faces: Tensor) -> Tensor:
        return self._subspace(F.avg_pool2d(self.prepare(faces), 2))
