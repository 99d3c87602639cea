"""Coarse alpha, for every cell of a shot's frames."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.models import loading
from dxm2vts.models.backbone import precision
from dxm2vts.segmentation.plate import confidence, evidence
from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.constraints import Constraints
from dxm2vts.segmentation.plate.features import contrast, halved
from dxm2vts.segmentation.plate.shot import Shot


@dataclass(frozen=True)
class Coarse:
    alpha: Tensor  # (N, 1, h, w), from 0 to 1
    context: Tensor  # (N, C, h/2, w/2), for the refiner
    measures: Tensor  # (N, fields of `confidence.Measures`)


def coarse(shot: Shot, numbers: list[int], thumbnails: Tensor, gain: Tensor, constraints: Constraints | None) -> Coarse:
    """For the frames of `shot` that have these rising `numbers`."""
    features = shot.features(thumbnails, gain)
    prior, change = shot.carry(numbers, halved(features))
    inputs = contrast(features, shot.plate), evidence.cues(prior, change, shot.half_plate, shot.knows_people)
    network, dtype = loading.matting(thumbnails.device)[0], precision(thumbnails.device)
    logits, risk, context = network(*(part.to(dtype, memory_format=torch.channels_last) for part in inputs))
    logits += _inside_odds(logits, prior[:, :1], change)
    if constraints is not None:
        logits, risk = constraints.overruled(logits, risk, thumbnails, numbers)
    alpha = logits.sigmoid_()
    return Coarse(alpha, context, confidence.measure(alpha, risk.sigmoid(), prior, change))


def _inside_odds(logits: Tensor, person: Tensor, change: Tensor) -> Tensor:
    """Deep inside the person, the backdrop's colour is likelier a print or a strap than a gap."""
    low, high = limit.INSIDE
    odds = (person - low).clamp_(0, high - low).mul_(limit.INSIDE_ODDS / (high - low))
    # But a place that has changed since the prior saw it, and now looks clear, is one that the person has left.
    left = (change[:, :3].sum(1, keepdim=True) > limit.UNCHANGED) & (halved(logits) < 0)
    return F.interpolate(odds.masked_fill_(left, 0), scale_factor=2)
