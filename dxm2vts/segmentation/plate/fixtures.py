"""Things in a studio that are neither its backdrop nor the person, yet touch the person in the picture."""

import cv2
import numpy as np

from dxm2vts.segmentation.plate.arrays import Floats, Mask, grown, joined, parts_of, shrunk
from dxm2vts.segmentation.plate.model import relief
from dxm2vts.segmentation.plate.search import hue_and_light

_FOLDED = 0.008  # the relief of brightness above which a backdrop is cloth, not paint or paper
_HIGHEST_BLACK = 20
_LIMB = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))


def find_drapes(picture: Floats, plate: Floats, backdrop: Mask, covered: Mask, still: Mask) -> tuple[Mask, Mask]:
    """Where a studio is hung with creased cloth: more cloth of about its hue, over a chair or a seam, and the black
    creases that hang on the person's outline."""
    nothing = np.zeros_like(backdrop)
    black = min(_HIGHEST_BLACK, float(picture.min()))  # A deep shadow keeps its hue only above the black level.
    expected = hue_and_light(plate, black)
    if relief(expected, backdrop)[1] < _FOLDED:
        return nothing, nothing
    features, key = hue_and_light(picture, black), np.median(expected[backdrop][::7, :2], axis=0)
    if (strength := float(key @ key)) < 0.05**2:
        return nothing, nothing
    along = features[..., :2] @ key / strength
    across = np.abs(features[..., :2] @ np.array([key[1], -key[0]])) / strength
    cloth = (along > 0.5) & (across < 0.7 * along)
    body = covered & ~cloth
    sharp = np.abs(features[..., 2] - cv2.blur(features[..., 2], (3, 3))) > 0.08
    creases = sharp & shrunk(cloth & still) & ~grown(body, 2)
    if creases.sum() < creases.size / 160:
        return nothing, nothing

    count, parts = parts_of(cloth & covered)
    rim = grown(~covered) & covered
    edge, resting = (np.bincount(parts[cells], minlength=count) for cells in (rim, rim & still))
    chosen = (edge > 0) & (resting > 0.7 * edge)
    chosen[0] = False
    if body.any():  # What reaches the floor below the head is clothing.
        columns = np.nonzero(body)[1]
        middle, reach = columns.mean(), columns.std() / 2
        chosen[parts[-1, max(0, int(middle - reach)) : int(middle + reach) + 1]] = False
    # Beside the body, dark hair dims the cloth as a crease would: only creases further out vouch for those cells.
    deep = creases & (features[..., 2] < cv2.blur(features[..., 2], (3, 3)) - 0.12)
    drapes = (chosen[parts] | (cloth & ~covered)) & still & ~backdrop & (~grown(body) | grown(deep, 3))

    rest = covered & ~drapes
    count, cores = parts_of(shrunk(body))
    is_large = np.bincount(cores.ravel(), minlength=count) > rest.size / 200
    is_large[0] = False
    return drapes, rest & still & ~grown(is_large[cores], 2) & (features[..., 2] < expected[..., 2] - 0.4)


def find_clothes(backdrop: Mask, covered: Mask) -> Mask:
    """Under a head that floats, what has the backdrop's colour but is parted from it by an edge."""
    if covered.any() and not covered[-1].any():
        apart = grown(shrunk(~backdrop, 2), 2)
        below = joined(apart, covered)
        below[: np.flatnonzero(covered.any(1))[0]] = False
        if below[-1, covered.any(0)].mean() > 0.7:
            return shrunk(below) & ~covered
    return np.zeros_like(covered)


def find_fixtures(picture: Floats, covered: Mask, still: Mask) -> Mask:
    """Thin, motionless things that reach the person from the frame's edge: the backdrop's end, a gap, a pole."""
    rows, columns = covered.shape
    thick = cv2.morphologyEx(
        covered.view(np.uint8), cv2.MORPH_OPEN, _LIMB, borderType=cv2.BORDER_CONSTANT, borderValue=0
    )
    count, parts, boxes, _ = cv2.connectedComponentsWithStats((covered & (thick == 0)).view(np.uint8))
    away = cv2.distanceTransform(1 - thick, cv2.DIST_L2, 3)
    found = np.zeros_like(covered)
    for index in range(1, count):
        left, top, width, height, area = boxes[index]
        at_side = left == 0 or left + width == columns
        if area < 6 or not (top == 0 or at_side):
            continue
        part = parts == index
        far = part & (away >= max(3, min(6, away[part].max() / 2)))
        if away[part].max() < 4 or still[far].mean() < 0.6:
            continue
        if top == 0 or height > rows / 4 or _is_skirting(picture, far, thick.view(bool) & grown(part, 2)):
            near = grown(part, 4)
            if not at_side:  # What hangs from the top has no shoulder in it, and may go on down beside the head.
                far, near = part, near | (part[0] & grown(~covered, width))
            own, near = picture[far][:: far.sum() // 64 + 1], near & covered & still
            near[near] = (np.abs(picture[near][:, None] - own).max(-1) < 2 + 0.08 * own.max(-1)).any(1)
            core = joined(far | near, far)
            found |= core | (grown(core) & (thick == 0) & still & grown(~covered))
    return found


def _is_skirting(picture: Floats, part: Mask, beside: Mask) -> bool:
    """The wall under a backdrop's lower edge is level and unlike the clothes beside it. A shoulder is neither."""
    heights = part.sum(0)[part.any(0)]
    if not beside.any() or len(heights) < 5 or not part[-1].any():
        return False
    unlike = np.abs(np.median(picture[part], axis=0) - np.median(picture[beside], axis=0)).max() > 40
    return bool(unlike and (heights == np.median(heights)).mean() > 0.7)
