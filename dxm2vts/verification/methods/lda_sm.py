"""Surrey: the gradient-direction metric in the space of linear discriminants (Kittler, Li and Matas)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.methods.lda import LdaMethod


class LdaGradient(LdaMethod):
    def score(self, faces: Tensor) -> Tensor:
        # With the within-class variance of 1, the nearest rival alone would set the direction.
        variance = 4 * self.means.var(dim=0).mean() + 1e-12
        return -torch.cat([gradient_distances(part, self.means, variance) for part in self.project(faces).split(32)])


def gradient_distances(probes: Tensor, means: Tensor, variance: Tensor | float) -> Tensor:
    """How far each probe lies from each client's mean, along the line on which the client's posterior falls fastest."""
    exponents = -torch.cdist(probes, means).square() / (2 * variance)
    itself = torch.eye(len(means), dtype=torch.bool, device=means.device)
    rivals = exponents[:, None].masked_fill(itself, -torch.inf).softmax(dim=2)
    gradients = F.normalize(rivals @ means - means, dim=2)
    return ((probes[:, None] - means) * gradients).sum(dim=2)
