"""Things in a studio that are neither its backdrop nor the person, yet touch the person in the picture."""

import cv2
import numpy as np

from dxm2vts.segmentation.plate.search import Mask, Picture

_FOLDED = 0.01  # Mean relief of log brightness above which a backdrop is cloth, not paint or paper.
_LIMB = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
_AROUND = np.ones((3, 3), np.uint8)


def find_drapes(features: Picture, plate: Picture, backdrop: Mask, still: Mask) -> Mask:
    """More cloth of about the backdrop's hue, over a chair or a seam, in a studio that is hung with cloth."""
    relief = np.abs(plate[..., 2] - cv2.blur(plate[..., 2], (7, 7)))[backdrop].mean()
    key = np.median(plate[backdrop][::7, :2], axis=0)
    strength = float(key @ key)
    if relief < _FOLDED or strength < 0.05**2:
        return np.zeros_like(backdrop)
    along = features[..., :2] @ key / strength
    across = np.abs(features[..., :2] @ np.float32([key[1], -key[0]])) / strength
    return _joined((along > 0.7) & (across < 0.7 * along) & still | backdrop, backdrop) & ~backdrop


def find_fixtures(picture: Picture, covered: Mask, still: Mask) -> Mask:
    """Thin, motionless things that come in from the top or run down a side: the backdrop's end, a gap, a pole."""
    rows, columns = covered.shape
    body = cv2.morphologyEx(covered.view(np.uint8), cv2.MORPH_OPEN, _LIMB, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    count, parts, boxes, _ = cv2.connectedComponentsWithStats((covered & (body == 0)).view(np.uint8))
    seeds = np.zeros_like(covered)
    away = cv2.distanceTransform(1 - body, cv2.DIST_L2, 3)
    for index in range(1, count):
        left, top, width, height = boxes[index, :4]
        if top == 0 or ((left == 0 or left + width == columns) and height > rows / 4):
            part = parts == index
            if away[part].max() >= 4 and still[part].mean() > 0.6:
                seeds |= part
    return seeds


def _joined(mask: Mask, seeds: Mask) -> Mask:
    count, regions = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return (np.bincount(regions[seeds & mask], minlength=count) > 0)[regions]
