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
    low, high = limit.INSIDE
    odds = (prior[:, :1] - low).clamp_(0, high - low).mul_(limit.INSIDE_ODDS / (high - low))
    logits += F.interpolate(odds, scale_factor=2)
    if constraints is not None:
        logits, risk = constraints.applied(logits, thumbnails), constraints.settled(risk, thumbnails)
    alpha = logits.sigmoid_()
    return Coarse(alpha, context, confidence.measure(alpha, risk.sigmoid(), prior, change))
