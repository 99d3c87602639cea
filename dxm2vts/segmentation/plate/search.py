"""Find the backdrop in one small frame, with nothing known about it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dxm2vts.segmentation.plate.surface import Surface

Mask = NDArray[np.bool_]
Picture = NDArray[np.float32]

_DARK = 24.0  # Added to r + g + b before dividing by it, since ratios of dark colours are mostly noise.
_FLAT_HUE, _FLAT_LIGHT = (0.008, 0.022), (0.04, 0.11)
_SAME_HUE = 0.04


def hue_and_light(picture: Picture) -> Picture:
    """(h, w, 3): two coordinates of chromaticity, which shading leaves alone, and log brightness."""
    mixed = cv2.transform(picture, np.float32([[0.707, 0, -0.707, 0], [-0.408, 0.816, -0.408, 0], [1, 1, 1, _DARK]]))
    mixed[..., :2] /= mixed[..., 2:]
    mixed[..., 2] = np.log(mixed[..., 2])
    return mixed


def find_backdrop(picture: Picture, allowed: Mask, pointed: Mask) -> Mask:
    """The smooth regions that frame the picture and share a colour. They lie in `allowed`, and `pointed` picks them."""
    features = hue_and_light(picture)
    steps = cv2.morphologyEx(features, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) / 2
    surround = _surround(*allowed.shape)
    flat = _flat(np.maximum(steps[..., 0], steps[..., 1]), surround, *_FLAT_HUE) & allowed
    flat &= _flat(steps[..., 2], surround, *_FLAT_LIGHT)
    count, regions = cv2.connectedComponents(flat.view(np.uint8), connectivity=4)
    contact = np.bincount(regions.ravel(), (surround + 1000 * pointed).ravel(), count)
    area = np.bincount(regions.ravel(), minlength=count)
    contact[0] = 0
    best = int(np.argmax(contact + 0.02 * area * (contact > 0)))
    if contact[best] == 0:
        return np.zeros_like(flat)

    known = _few(features[regions == best], 64)
    chosen = np.zeros(count, bool)
    chosen[best] = True
    # A head that reaches the top of the frame, or a seam, cuts the backdrop into several regions.
    for region in np.flatnonzero((contact >= 2) & (area >= flat.size / 200)):
        apart = np.abs(_few(features[regions == region], 32)[:, None] - known)
        alike = ((apart[..., :2].max(-1) < _SAME_HUE) & (apart[..., 2] < 0.4)).any(1)
        chosen[region] = alike.mean() > 0.25 or contact[region] >= 1000
    return _without_leaks(features, chosen[regions])


def _surround(rows: int, columns: int) -> Picture:
    """How strongly each cell's place says backdrop: bodies leave by the bottom and the lower sides."""
    weight = np.zeros((rows, columns), np.float32)
    depth = max(1, min(rows, columns) // 16)
    sides = np.clip(2.4 - 3 * np.arange(rows) / rows, 0, 1)[:, None]
    weight[:, :depth] = weight[:, -depth:] = sides
    weight[:depth] = 1
    return weight / depth


def _flat(steps: Picture, surround: Picture, least: float, most: float) -> Mask:
    """Steps no larger than those that the backdrop itself shows."""
    return steps < np.clip(4 * np.median(steps[surround > 0]), least, most)


def _few(rows: Picture, count: int) -> Picture:
    return rows[:: len(rows) // count + 1]


def _without_leaks(features: Picture, region: Mask) -> Mask:
    """Drop what soft hair has joined to the region: cells far from the smooth trend of its colour."""
    kept = region
    for degree in (1, 2, 2):
        residual = features - Surface(kept, degree).fit(features)
        hue, light = np.hypot(residual[..., 0], residual[..., 1]), np.abs(residual[..., 2])
        kept = region & (hue < 0.02 + 4 * np.median(hue[kept])) & (light < 0.2 + 5 * np.median(light[kept]))
    return kept
