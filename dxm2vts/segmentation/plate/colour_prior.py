"""Without the person prior: guess the backdrop from one small frame's colours alone. It runs on the host."""

import cv2
import numpy as np
from torch import Tensor

from dxm2vts.ops.framewise import upload
from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.features import halved, key_axes, light_and_hue
from dxm2vts.segmentation.plate.regions import Floats, Mask, grown, parts_of, shrunk, surround

_BACKDROP, _STRAY, _BODY, _NO_FACE = -6.0, -1.5, 2.0, -8.0  # logits; the networks were fitted with these


def colour_prior(thumbnails: Tensor) -> Tensor:
    """(N, 4, h, w) -> logits (N, 2, h/2, w/2) that stand in for the person prior's."""
    top_row = thumbnails[0, :3, 0].mean(1)
    features = halved(light_and_hue(thumbnails, key_axes(top_row)[None]))
    pictures = features[:, :3].permute(0, 2, 3, 1).cpu().contiguous().numpy()
    backdrops = [_backdrop(picture) for picture in pictures]
    person = np.array(
        [np.select([backdrop, _bodies(_off_ledges(~backdrop))], [_BACKDROP, _BODY], _STRAY) for backdrop in backdrops]
    )
    return upload(np.stack([person, np.full_like(person, _NO_FACE)], 1).astype(np.float32), thumbnails.device)


def _backdrop(picture: Floats) -> Mask:
    """The smooth region that best frames the picture, and others of its colour."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    steps = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, cross) / 2
    place = surround(*picture.shape[:2])
    smooth = _smooth(steps[..., 0], place, limit.SMOOTH_LIGHT) & _smooth(
        steps[..., 1:].max(-1), place, limit.SMOOTH_HUE
    )
    count, regions = parts_of(smooth)
    contact = np.bincount(regions.ravel(), place.ravel(), count)
    contact[0] = 0
    if not contact.any():
        return smooth & False
    chosen = np.arange(count) == contact.argmax()
    known = _few(picture[chosen[regions]])
    # A head that reaches the top of the frame, or a seam, cuts the backdrop into several regions.
    for region in np.flatnonzero(contact >= limit.FRAMING_PAIRS):
        apart = np.abs(np.median(picture[regions == region], axis=0) - known)
        chosen[region] |= ((apart[:, 0] < limit.SAME_LIGHT) & (apart[:, 1:].max(1) < limit.SAME_HUE)).any()
    return chosen[regions]


def _bodies(rest: Mask) -> Mask:
    """Of what is not backdrop, the thick parts that are a fair share of the largest."""
    count, parts = parts_of(
        shrunk(np.pad(rest, limit.LIMB), limit.LIMB)[limit.LIMB : -limit.LIMB, limit.LIMB : -limit.LIMB].copy()
    )
    areas = np.bincount(parts.ravel(), minlength=count)
    areas[0] = 0
    return grown((areas > limit.COMPANY * areas.max())[parts], 2 * limit.LIMB)


def _off_ledges(rest: Mask) -> Mask:
    """Less a table or a skirting, where it shows beside the person."""
    rows, columns = rest.shape
    heights = rest[::-1].cumprod(0).sum(0)
    spans = np.lib.stride_tricks.sliding_window_view(heights, max(2, round(limit.LEDGE_WIDTH * columns)))
    level = (np.ptp(spans, axis=1) <= 1) & (spans.min(1) > 0) & (spans.max(1) < limit.LEDGE_HEIGHT * rows)
    top = spans[level].max(initial=0)
    return rest & ~((heights <= top) & (np.arange(rows)[:, None] >= rows - top))


def _smooth(steps: np.ndarray, place: Floats, bounds: tuple[float, float]) -> Mask:
    return steps < np.clip(limit.SMOOTH_STEPS * np.median(steps[place > 0]), *bounds)


def _few(rows: Floats) -> Floats:
    return rows[:: len(rows) // 64 + 1]
