"""Find the backdrop in one small frame, with nothing known about it."""

import cv2
import numpy as np

from dxm2vts.segmentation.plate.arrays import Floats, Mask, parts_of
from dxm2vts.segmentation.plate.surface import Surface

_DARK = 24.0  # Added to r + g + b before dividing by it, since ratios of dark colours are mostly noise.
_TO_OPPONENTS = np.array([[0.707, 0, -0.707, 0], [-0.408, 0.816, -0.408, 0], [1, 1, 1, _DARK]], np.float32)
_FLAT_HUE, _FLAT_LIGHT = (0.008, 0.022), (0.04, 0.11)
_SAME_HUE = 0.04


def hue_and_light(picture: Floats, black: float = 0) -> Floats:
    """(h, w, 3): two coordinates of chromaticity, which shading leaves alone, and log brightness."""
    mixed = np.asarray(cv2.transform(np.maximum(picture - black, 0), _TO_OPPONENTS), np.float32)
    mixed[..., :2] /= mixed[..., 2:]
    mixed[..., 2] = np.log(mixed[..., 2])
    return mixed


def find_backdrop(picture: Floats, person: Mask, not_person: Mask) -> Mask:
    """The smooth regions that frame the picture and share a colour, given cells whose kind is known."""
    features = hue_and_light(picture)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    steps = np.asarray(cv2.morphologyEx(features, cv2.MORPH_GRADIENT, cross) / 2, np.float32)
    if features[..., 2].max() < np.log(2 * _DARK):  # In a black frame, one level of noise would be a large step.
        steps[:] = 0
    place = surround(*person.shape)
    flat = _flat(np.maximum(steps[..., 0], steps[..., 1]), place, *_FLAT_HUE) & _flat(
        steps[..., 2], place, *_FLAT_LIGHT
    )
    count, regions = parts_of(flat & ~person)
    area, contact, pointed = (np.bincount(regions.ravel(), w, count) for w in (None, place.ravel(), not_person.ravel()))
    standing = (contact + 0.02 * area) * ((contact > 0) | (pointed > 0)) * np.where(pointed > 0, 3, 1)
    standing[0] = 0
    best = int(standing.argmax())
    if standing[best] == 0:
        return np.zeros_like(flat)

    known = _few(features[regions == best], 64)
    chosen = np.arange(count) == best
    # A head that reaches the top of the frame, or a seam, cuts the backdrop into several regions.
    for region in np.flatnonzero((standing > 0) & ((contact >= 2) | (pointed > 0)) & (area >= flat.size / 200)):
        apart = np.abs(_few(features[regions == region], 32)[:, None] - known)
        chosen[region] |= ((apart[..., :2].max(-1) < _SAME_HUE) & (apart[..., 2] < 0.4)).any(1).mean() > 0.25
    return _without_leaks(features, chosen[regions])


def surround(rows: int, columns: int) -> Floats:
    """How strongly each cell's place says backdrop: bodies leave by the bottom and the lower sides."""
    weight = np.zeros((rows, columns), np.float32)
    depth = max(1, min(rows, columns) // 16)
    sides = np.clip(2.4 - 3 * np.arange(rows) / rows, 0, 1)[:, None]
    weight[:, :depth] = weight[:, -depth:] = sides
    weight[:depth] = 1
    return weight / np.float32(depth)


def _flat(steps: Floats, place: Floats, least: float, most: float) -> Mask:
    """Steps no larger than those that the backdrop itself shows."""
    return steps < np.clip(4 * np.median(steps[place > 0]), least, most)


def _few(rows: Floats, count: int) -> Floats:
    return rows[:: len(rows) // count + 1]


def _without_leaks(features: Floats, region: Mask) -> Mask:
    """Drop what soft hair has joined to the region: cells far from the smooth trend of its colour."""
    kept = region
    for degree in (1, 2, 2):
        residual = features - Surface(kept, degree).fit(features)
        hue, light = np.hypot(residual[..., 0], residual[..., 1]), np.abs(residual[..., 2])
        kept = region & (hue < 0.02 + 4 * np.median(hue[kept])) & (light < 0.2 + 5 * np.median(light[kept]))
    return kept
