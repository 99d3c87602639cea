"""The leak check: how well people are verified by their backdrop alone."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.methods.base import means_by
from dxm2vts.verification.methods.subspace import Subspace, class_means
from dxm2vts.verification.pairs import PairList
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
    """Enrol the corners of the training pictures by LDA, and score the claims of all the others.

    A list of pairs has nothing to learn from, so its corners are compared as they are.
    """
    seen: dict[Picture, Tensor] = {}
    for batch in batches:
        seen |= zip(batch.pictures, means_by(corners(batch.frames), batch.owners).cpu(), strict=True)
    probes = tuple(dict.fromkeys((*protocol.evaluation, *protocol.test)))
    models, probed = (torch.stack([seen[picture] for picture in part]) for part in (protocol.training, probes))
    if not isinstance(protocol, PairList):
        clients = torch.tensor([protocol.clients.index(picture.person) for picture in protocol.training])
        subspace = Subspace(models, clients, shrinkage=0.05)
        models, probed = class_means(subspace(models), clients), subspace(probed)
    return protocol.claims(probes).scored(protocol.needed(probes, -torch.cdist(probed, models).numpy()), source)
