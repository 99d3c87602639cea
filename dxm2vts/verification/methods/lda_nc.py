"""Surrey: normalised correlation in the space of linear discriminants (Kittler, Li and Matas)."""

import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.methods.lda import LdaMethod


class LdaCorrelation(LdaMethod):
    def score(self, faces: Tensor) -> Tensor:
        return F.normalize(self.project(faces)) @ F.normalize(self.means).T
