"""The clean plate: what a scene looks like with nobody in it."""

from typing import NamedTuple

import cv2
import numpy as np

from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices, Mask
from dxm2vts.segmentation.plate.search import hue_and_light
from dxm2vts.segmentation.plate.surface import Surface, fill

# What is known of a cell. A DISMISSED one is a FIXTURE that the user pointed out, and so no cause for doubt.
HIDDEN, SEEN, FIXTURE, DISMISSED, PERSON = range(5)
_PROBES = 200


class Plate(NamedTuple):
    colour: Floats  # (h, w, 3) of the backdrop, continued behind the person and the fixtures
    picture: Floats  # (h, w, 3): what stood in the cells that are neither HIDDEN nor SEEN
    state: Bytes  # (h, w)
    hue_slack: Floats  # (h, w): how far the backdrop may stray from `colour` across it, as a share of its size,
    light_slack: Floats  # and along it
    roughness: Floats  # (h, w): how much brightness may vary within a cell, as a share of it
    softness: float  # the most that a shadow changes brightness from one cell to the next
    probes: Indices  # a few SEEN cells, as flat indices


def fit_plate(picture: Floats, state: Bytes) -> Plate:
    """Continue the SEEN cells of `picture`, of which there is at least one, across the others."""
    seen = state == SEEN
    trend = np.maximum(Surface(seen, 3).fit(picture), 0) + 16
    colour = np.clip(fill((picture + 16) / trend, seen) * trend - 16, 0, 255)

    # How unlike its surroundings the backdrop is where it shows says how wrong a guess may be where it does not.
    features = hue_and_light(colour)
    hue, light = relief(features, seen)
    away = cv2.distanceTransform((~seen).view(np.uint8), cv2.DIST_L2, 3)
    hue_slack = 0.023 + 3.5 * hue + (0.0023 + 1.7 * hue) * np.minimum(away, 6)
    light_slack = 0.032 + light * (0.8 + 1.2 * np.minimum(away, 3)) + 0.004 * np.minimum(away, 12)

    fixtures = (state == FIXTURE) | (state == DISMISSED)
    brightness = np.where(fixtures, hue_and_light(picture)[..., 2], features[..., 2])
    roughness = cv2.dilate(np.abs(brightness - cv2.blur(brightness, (3, 3))), np.ones((3, 3), np.uint8))
    probes = np.flatnonzero(seen).astype(np.int32)
    probes = probes[np.linspace(0, len(probes) - 1, _PROBES).astype(int)]
    return Plate(colour, picture, state, hue_slack, light_slack, np.asarray(roughness), 0.06 + 1.2 * light, probes)


def relief(features: Floats, where: Mask) -> tuple[float, float]:
    """How far hue and log brightness typically lie from their surroundings' mean, up to what creased cloth shows."""
    means = cv2.mean(cv2.absdiff(features, cv2.blur(features, (7, 7))), where.view(np.uint8))
    return min(0.7 * (means[0] + means[1]), 0.01), min(means[2], 0.06)
