"""Surrey: a support vector machine per client, against the other clients (Jonsson, Kittler, Li and Matas)."""

import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.methods.lda import LdaMethod
from dxm2vts.verification.methods.machines import SupportVectorMachines


class Svm(LdaMethod):
    def enrol(self, faces: Tensor, clients: Tensor) -> None:
        super().enrol(faces, clients)
        self._machines = SupportVectorMachines(F.normalize(self.references), F.one_hot(self.clients).bool())

    def score(self, faces: Tensor) -> Tensor:
        return self._machines(F.normalize(self.project(faces)))
