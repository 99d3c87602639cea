"""The leak check: how well people are verified by what is not their face."""

from collections import defaultdict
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

# By the beginning of their names in the results.
CUES = {"": "the backdrop", "rim_": "the rim's tint", "person_": "the person's colour"}
_RIM = 0.015  # of the picture's height


def corners(frames: Tensor) -> Tensor:
    """Mean colours of a 4x2 grid over each upper corner, an eighth of the width by a quarter of the height.

    The place is fixed: hiding each person by their matte would leave the outline to know them by, and would also hide
    any backdrop that the matte has kept.
    """
    height, width = frames.shape[2] // 4, frames.shape[3] // 8
    patches = frames[:, :, :height, :width], frames[:, :, :height, -width:]
    return torch.cat([F.adaptive_avg_pool2d(patch.float(), (4, 2)).flatten(1) for patch in patches], dim=1)


def colours(frames: Tensor, alpha: Tensor) -> dict[str, Tensor]:
    """The person's mean colour, and how the hue just inside their outline differs from that a little deeper."""
    width = max(1, round(_RIM * frames.shape[2]))

    def shrunk(mask: Tensor) -> Tensor:
        across = F.max_pool2d(-mask, (1, 2 * width + 1), 1, (0, width))
        return -F.max_pool2d(across, (2 * width + 1, 1), 1, (width, 0))

    def mean(mask: Tensor) -> Tensor:
        return (frames * mask).sum((2, 3)) / mask.sum((2, 3)).clamp(min=1)

    inner = shrunk(solid := (alpha[:, None] > 240).float())
    deep = shrunk(inner)
    tint = mean(solid - inner) - mean(deep - shrunk(deep))
    return {"rim_": tint.diff(dim=1), "person_": mean(inner)}


def leak_scores(protocol: Protocol, batches: Iterable[Batch], when: str) -> dict[str, Scores]:
    """For each of `CUES` that the batches allow, the scores of a verifier that sees nothing else."""
    seen = defaultdict[str, dict[Picture, Tensor]](dict)
    for batch in batches:
        cues = {"": corners(batch.frames)} | ({} if batch.alpha is None else colours(batch.frames, batch.alpha))
        for cue, values in cues.items():
            seen[cue + when] |= zip(batch.pictures, means_by(values, batch.owners).cpu(), strict=True)
    return {name: _scores(protocol, own, name) for name, own in seen.items()}


def _scores(protocol: Protocol, seen: dict[Picture, Tensor], source: str) -> Scores:
    """Enrol the training pictures by LDA, and score the claims of all the others.

    A list of pairs has nothing to learn from, so its pictures are compared as they are.
    """
    probes = tuple(dict.fromkeys((*protocol.evaluation, *protocol.test)))
    models, probed = (torch.stack([seen[picture] for picture in part]) for part in (protocol.training, probes))
    if not isinstance(protocol, PairList):
        clients = torch.tensor([protocol.clients.index(picture.person) for picture in protocol.training])
        subspace = Subspace(models, clients, shrinkage=0.05)
        models, probed = class_means(subspace(models), clients), subspace(probed)
    return protocol.claims(probes).scored(protocol.needed(probes, -torch.cdist(probed, models).numpy()), source)
