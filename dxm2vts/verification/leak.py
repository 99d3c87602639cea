"""The leak check: how well people are verified by their backdrop alone."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.methods.subspace import Subspace, class_means
from dxm2vts.verification.pictures import Batch
from dxm2vts.verification.protocol import Picture, Protocol
from dxm2vts.verification.scores import Scores


def corners(frames: Tensor) -> Tensor:
    """Mean colours of a 4x2 grid over each upper corner, an eighth of the width by a quarter of the height.

    The place is fixed: hiding each person by their matte would leave the outline to know them by, and would also hide
    any backdrop that the matte has kept.
    """
    height, width = frames.shape[2] // 4, frames.shape[3] // 8
    patches = frames[:, :, :height, :width], frames[:, :, :height, -width:]
    return torch.cat([F.adaptive_avg_pool2d(patch.float(), (4, 2)).flatten(1) for patch in patches], dim=1)


def backdrop_scores(protocol: Protocol, batches: Iterable[Batch], source: str) -> Scores:
    """Enrol the corners of the training pictures by LDA, and score the claims of all the others."""
    seen: dict[Picture, Tensor] = {}
    for batch in batches:
        seen |= zip(batch.pictures, corners(batch.frames).cpu(), strict=True)
    probes = (*protocol.evaluation, *protocol.test)
    training, probed = (torch.stack([seen[picture] for picture in part]) for part in (protocol.training, probes))
    clients = torch.tensor([protocol.clients.index(picture.person) for picture in protocol.training])
    subspace = Subspace(training, clients, shrinkage=0.05)
    distances = torch.cdist(subspace(probed), class_means(subspace(training), clients))
    return protocol.claims(probes).scored(-distances.numpy(), source)
