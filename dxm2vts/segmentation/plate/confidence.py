"""How far a frame's matte can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.masks.doubt import TRUSTED, Doubt
from dxm2vts.ops.framewise import upload
from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.clean_plate import plainness
from dxm2vts.segmentation.plate.features import halved
from dxm2vts.segmentation.plate.shot import Shot

Trust = dict[Doubt, np.ndarray]  # under each cause of doubt, the confidence that it leaves to each frame


class Measures(NamedTuple):
    """Of each frame, as shares of the picture."""

    person: np.ndarray
    footing: np.ndarray  # the person's share of the lower edge
    removed: np.ndarray  # what is left out although the prior, seeing it as it is, did not take it for backdrop
    risk: np.ndarray  # the area that the network expects to have wrong, in the worst place
    dispute: np.ndarray  # where it contradicts the prior on cells that the prior saw as they are, in the worst place
    novelty: np.ndarray  # where it contradicts the prior at all, which may only mean that the person has moved

    @classmethod
    def between(cls, rows: dict[int, np.ndarray], count: int) -> Self:
        """For `count` frames, from the `measure` of those that were keyed."""
        keyed = sorted(rows)
        return cls(*(np.interp(range(count), keyed, column) for column in np.stack([rows[n] for n in keyed], 1)))


def measure(alpha: Tensor, risk: Tensor, prior: Tensor, change: Tensor) -> Tensor:
    """(N, fields of `Measures`), on the device."""
    cover, person = halved(alpha), prior[:, :1]
    against = ((0.5 - cover).sign_() * person).sub_(limit.SURE_PRIOR).sign_().relu_()
    unchanged = (limit.UNCHANGED - change[:, :3].sum(1, keepdim=True)).sign_().relu_()
    everywhere, footing = (1, 2, 3), cover[:, :, -limit.PRIOR_SLACK - 1 :]
    removed = (person + limit.SURE_PRIOR).sign_().relu_() * (1 - cover) * unchanged
    extents = cover.mean(everywhere), footing.mean(everywhere), removed.mean(everywhere)
    return torch.stack([*extents, _worst(risk), _worst(against * unchanged), against.mean(everywhere)], 1)


def _worst(wrong: Tensor) -> Tensor:
    """The largest sum over a square of `PATCH` pairs of cells a side."""
    side = limit.PATCH // 2
    sums = F.avg_pool2d(F.pad(halved(wrong), [side // 2] * 4), (side, 1), 1).unfold(3, side, 1).sum(4)
    return sums.amax((1, 2, 3)) * (4 * side / wrong[0].numel())


def clutter(shot: Shot) -> float:
    """The share of the backdrop that is unlike its surroundings."""
    return 1 - float((plainness(halved(halved(shot.seen)), shot.clear) * shot.clear).sum() / shot.clear.sum())


def trust_in(measures: Measures, shot: Shot, cut: float) -> Trust:
    """`cut` is the share of the picture that hints took out of the person."""
    by_colour = limit.RISK_BY_COLOUR, limit.CLUTTER_BY_COLOUR
    risky, cluttered = (limit.RISK, limit.CLUTTER) if shot.knows_people else by_colour
    trust = {
        Doubt.NO_BACKDROP: _falling(0 if shot.photographed else clutter(shot), cluttered),
        Doubt.CLUTTER: _falling(measures.removed * (not shot.knows_people and not shot.photographed), limit.REMOVED),
        Doubt.HINT: _falling(cut, limit.HINT_CUT),
        Doubt.DISPUTED: _falling(measures.dispute * shot.knows_people, limit.DISPUTE),
        Doubt.LOW_CONTRAST: _falling(measures.risk, risky),
        Doubt.LITTLE_BACKDROP: _falling(1 - measures.person, limit.BACKDROP),
    }
    # An empty frame is no fault in a clip, so a frame counts as one only if nothing suggests a lost person.
    empty = (measures.person < limit.NOBODY) & (np.min(np.broadcast_arrays(*trust.values()), 0) >= TRUSTED)
    # Colour cannot tell a whole body from a head whose shirt is lost.
    seated = measures.footing > limit.FOOTING * measures.person
    provable = shot.knows_people | shot.photographed | shot.is_screen & seated
    return trust | {Doubt.UNPROVEN: np.where(empty | provable, 1, limit.UNPROVEN), Doubt.NOBODY: 1.0 - empty}


def trust_in_mask(theirs: Tensor, ours: Tensor) -> Trust:
    """How little another method's mask contradicts our alpha, away from its outline. Both have a pixel of each cell."""
    person, backdrop = (
        F.max_pool2d(side.float(), 2 * limit.MASK_SLACK + 1, 1, limit.MASK_SLACK) for side in (ours > 8, ours < 247)
    )
    wrong = torch.where(theirs > 127, person, backdrop) == 0
    return {Doubt.MISFIT: _falling(wrong.float().mean((1, 2)).cpu().numpy(), limit.MISFIT)}


def verdicts(trusts: Sequence[Trust], device: torch.device) -> tuple[Tensor, Tensor]:
    """For stretches in a row: each frame's confidence, and its worst doubt."""
    table = np.concatenate([np.stack(np.broadcast_arrays(*trust.values())) for trust in trusts], 1)
    confidence = np.rint(table.min(0) * 255).astype(np.float32) / np.float32(255)
    doubt = np.where(confidence > 0.9, Doubt.NONE, np.array(list(trusts[0]))[table.argmin(0)]).astype(np.uint8)
    return upload(confidence, device), upload(doubt, device)


def _falling(measure: np.ndarray | float, scale: tuple[float, float, float]) -> np.ndarray:
    """1, 0.5 and 0 at the three marks of `scale`, which may run either way."""
    way = np.sign(scale[2] - scale[0])
    return np.asarray(np.interp(way * measure, way * np.array(scale), (1, 0.5, 0)))
