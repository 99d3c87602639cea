"""Fit the clean plate of a scene from a few of its frames."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dxm2vts.ops.grid import CLEAR, OUTER
from dxm2vts.segmentation.plate import cells as decisions
from dxm2vts.segmentation.plate.fixtures import find_drapes, find_fixtures
from dxm2vts.segmentation.plate.model import FIXTURE, HIDDEN, SEEN, Plate, track
from dxm2vts.segmentation.plate.search import Mask, Picture, find_backdrop, hue_and_light
from dxm2vts.segmentation.plate.surface import Surface, fill

SAMPLES = 6
_LEAST_BACKDROP = 0.03


def exposures(cells: NDArray[np.uint8], plate: Plate) -> Picture:
    """The gain (n, 3) of each of the first n frames, after which the plate no longer fits."""
    gain = np.empty((len(cells), 3), np.float32)
    fitting = track(cells.reshape(len(cells), -1, 3), plate.colour.reshape(-1, 3), plate.probes, gain)
    return gain[:fitting].astype(np.float16).astype(np.float32)


def survey(cells: NDArray[np.uint8]) -> Plate | None:
    """The plate of the scene that opens `cells` (T, h, w, 3), or None if it has no backdrop."""
    first = cells[0].astype(np.float32)
    everywhere = np.ones(first.shape[:2], bool)
    region = find_backdrop(first, everywhere, ~everywhere)
    if region.mean() < _LEAST_BACKDROP:
        return None
    sketch = _plate(first, region, ~everywhere)
    gain = exposures(cells, sketch)
    if not len(gain):
        return None
    picks = np.unique(np.linspace(0, len(gain) - 1, SAMPLES).round().astype(int))
    guide = np.empty((len(picks), *region.shape, 8), np.uint8)
    decisions.label(cells[picks], sketch, gain[picks], guide, np.empty((len(picks), decisions.COUNTS), np.int32))
    labels = guide[..., 0]
    samples = cells[picks] / gain[picks, None, None]

    mean = samples.mean(0)
    unrest = cv2.transform(np.abs(samples - mean).max(0), np.full((1, 3), 1 / 3))
    still = unrest < 1.5 + 3 * np.median(unrest[region]) + 0.01 * mean[..., 1]
    features = hue_and_light(mean)
    covered = (labels > OUTER).all(0)
    drapes = find_drapes(features, hue_and_light(sketch.colour), region, still)
    fixtures = find_fixtures(mean, covered & ~drapes, still)

    clear = (labels <= CLEAR) | drapes
    clear[0] |= region
    views = clear.sum(0)
    observed = np.einsum("kyx,kyxc->yxc", clear.astype(np.float32), samples) / np.maximum(views, 1)[..., None].astype(np.float32)
    stray = hue_and_light(observed) - hue_and_light(sketch.colour)
    alike = (np.hypot(stray[..., 0], stray[..., 1]) < 0.04) & (np.abs(stray[..., 2]) < 0.5)
    seen = (views > 0) & (alike | drapes | region) & ~fixtures
    return _plate(np.where(fixtures[..., None], mean, observed), seen, fixtures)


def _plate(picture: Picture, seen: Mask, fixtures: Mask) -> Plate:
    trend = np.maximum(Surface(seen, 3).fit(picture), 0) + 16
    colour = np.clip(fill((picture + 16) / trend, seen) * trend - 16, 0, 255)
    colour[seen] = picture[seen]

    # How unlike its surroundings the backdrop is where it shows says how wrong a guess may be where it does not.
    features = hue_and_light(colour)
    relief = np.abs(features - cv2.blur(features, (7, 7)))[seen]
    hue, light = np.maximum(relief[:, 0], relief[:, 1]).mean(), relief[:, 2].mean()
    away = np.minimum(cv2.distanceTransform((~seen).view(np.uint8), cv2.DIST_L2, 3), 12)
    hue_slack = 0.02 + 3 * hue + (0.002 + 1.5 * hue) * np.minimum(away, 6)
    light_slack = 0.04 + light * (1 + 1.5 * np.minimum(away, 3)) + 0.005 * away
    state = np.where(fixtures, FIXTURE, np.where(seen, SEEN, HIDDEN)).astype(np.uint8)
    probes = np.flatnonzero(seen)
    probes = probes[np.linspace(0, len(probes) - 1, 200).astype(int)].astype(np.int32)
    return Plate(colour, picture, state, hue_slack.astype(np.float32), light_slack.astype(np.float32), probes)
