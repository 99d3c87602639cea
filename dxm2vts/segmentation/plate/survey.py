"""Fit the clean plate of a scene from a few of its frames."""

import numpy as np

from dxm2vts.ops.grid import CLEAR, OUTER
from dxm2vts.segmentation.plate.advice import Advice
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Mask, grown
from dxm2vts.segmentation.plate.board import COUNTS
from dxm2vts.segmentation.plate.cells import label
from dxm2vts.segmentation.plate.exposure import exposures
from dxm2vts.segmentation.plate.fixtures import find_clothes, find_drapes, find_fixtures
from dxm2vts.segmentation.plate.model import DISMISSED, FIXTURE, HIDDEN, PERSON, SEEN, Plate, fit_plate
from dxm2vts.segmentation.plate.search import find_backdrop, hue_and_light

_SAMPLES = 6
_LEAST_BACKDROP = 0.03  # of the picture


def survey(cells: Bytes, advice: Advice) -> tuple[Plate, Floats] | None:
    """The plate of the scene that opens `cells` (T, h, w, 3), and the gain of each of its frames; or None."""
    first = cells[0].astype(np.float32)
    advice = advice.about(first)
    if advice.photographed is not None and len(gain := exposures(cells, advice.photographed)):
        return advice.photographed, gain

    region = find_backdrop(first, advice.person, advice.not_person)
    if region.mean() < _LEAST_BACKDROP:
        return None
    worn = advice.person | (advice.probably_person & ~grown(region))
    state = np.select([worn, region, advice.not_person], [PERSON, SEEN, DISMISSED], HIDDEN).astype(np.uint8)
    sketch = fit_plate(first, state)
    gain = exposures(cells, sketch, assured=1)
    picks = np.unique(np.linspace(0, len(gain) - 1, _SAMPLES).round().astype(int))
    plate = _refined(sketch, cells[picks], gain[picks])
    return plate, exposures(cells, plate, assured=len(gain))


def _refined(sketch: Plate, cells: Bytes, gain: Floats) -> Plate:
    """Add to one frame's plate the backdrop that others uncover, and what their stillness shows of the studio."""
    region = sketch.state == SEEN
    guide = np.empty((*cells.shape[:3], 8), np.uint8)
    label(cells, sketch, gain, guide, np.zeros((len(cells), COUNTS), np.int32))
    labels = np.ascontiguousarray(guide[..., 0])
    samples = np.divide(cells, np.tile(gain, cells.shape[2]).reshape(len(cells), 1, -1, 3), dtype=np.float32)
    mean = samples.mean(0)
    unrest = np.abs(samples - mean).max(0) @ np.full(3, 1 / 3, np.float32)
    noise = min(np.quantile(unrest[region], 0.2), 3)  # The person may cross much of the region.
    still = unrest < 1.5 + 4 * noise + 0.01 * mean[..., 1]

    covered = labels.min(0) > OUTER
    drapes, creases = find_drapes(mean, sketch.colour, region, covered, still)
    covered &= ~drapes & ~creases
    clear = (labels <= CLEAR) | drapes
    clear[0] |= region & (labels[0] <= OUTER)
    observed, viewed = _brightest(samples, clear), clear.any(0)
    stray = hue_and_light(observed) - hue_and_light(sketch.colour)
    alike = ((np.hypot(stray[..., 0], stray[..., 1]) < 0.05) & (np.abs(stray[..., 2]) < 0.6)) | drapes | region

    kinds = {
        PERSON: (sketch.state == PERSON) | (find_clothes(region, covered) & still),
        DISMISSED: (sketch.state == DISMISSED) & ~(viewed & alike),
        FIXTURE: find_fixtures(mean, covered, still) | creases | (viewed & ~alike & still),
        SEEN: viewed & alike,
    }
    state = np.select(list(kinds.values()), list(kinds), HIDDEN).astype(np.uint8)
    if not (state == SEEN).any():
        return sketch
    picture = np.where((state == SEEN)[..., None], observed, np.where((state == FIXTURE)[..., None], mean, samples[0]))
    return fit_plate(picture, state)


def _brightest(samples: Floats, clear: Mask) -> Floats:
    """Each cell's mean over its brightest clear views: in the others the person's shadow may lie on it."""
    light = clear * (samples @ np.ones(3, np.float32) + 24)
    weight = np.maximum(light - 0.94 * light.max(0), 0)
    return np.einsum("kyx,kyxc->yxc", weight / np.maximum(weight.sum(0), 1e-6), samples)
