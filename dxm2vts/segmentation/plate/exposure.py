"""Follow the exposure from frame to frame, and notice when a plate no longer fits."""

import numpy as np

from dxm2vts.ops.cpu import kernel
from dxm2vts.segmentation.plate.arrays import Bytes, Floats
from dxm2vts.segmentation.plate.model import Plate

_LEVELS = 96  # bins per unit of gain


def exposures(cells: Bytes, plate: Plate, assured: int = 0) -> Floats:
    """The gain (n, 3) of the first n frames, after which the plate no longer fits. It fits the first `assured`."""
    gain = np.empty((len(cells), 3), np.float32)
    probed = np.take(cells.reshape(len(cells), -1, 3), plate.probes, axis=1)
    fitting = _track(probed, plate.colour.reshape(-1, 3)[plate.probes], gain, assured)
    return gain[:fitting].astype(np.float16).astype(np.float32)  # as a Backdrop stores it


@kernel
def _track(probed: Bytes, plate: Floats, gain: Floats, assured: int) -> int:
    for t in range(len(probed)):
        level = _commonest_gain(probed[t], plate)
        gain[t, 0] = gain[t, 1] = gain[t, 2] = level
        # The person and their shadow cover some probes: average the others, ever more strictly.
        for tolerance in (0.12, 0.06, 0.06):
            matching = _refine(probed[t], plate, tolerance, gain[t])
        fits = matching > 0.35 * len(plate) and _drifted(probed[t], plate, gain[t]) < 0.08 * len(plate)
        if t >= assured and not (fits and 0.7 < level < 1.4):
            return t
    return len(probed)


@kernel
def _commonest_gain(seen: Bytes, plate: Floats) -> float:
    votes = np.zeros(256 + 4, np.int32)
    for i in range(len(plate)):
        ratio = (seen[i, 0] + seen[i, 1] + seen[i, 2] + 24) / (plate[i, 0] + plate[i, 1] + plate[i, 2] + 24)
        for spread in range(5):
            votes[min(255, int(ratio * _LEVELS)) + spread] += 3 - abs(spread - 2)
    return max(votes.argmax() - 1.5, 1) / _LEVELS


@kernel
def _refine(seen: Bytes, plate: Floats, tolerance: float, gain: Floats) -> int:
    """Fit `gain` again to the probes that it already explains, and count them."""
    count, sums = 0, np.ones((2, 3))
    for i in range(len(plate)):
        worst = brightest = 0.0
        for c in range(3):
            predicted = min(255, plate[i, c] * gain[c])
            worst, brightest = max(worst, abs(seen[i, c] - predicted)), max(brightest, predicted)
        if worst < 2 + tolerance * brightest:
            count += 1
            for c in range(3):
                sums[0, c] += seen[i, c] + 2  # A channel that is nearly dark says nothing of its gain.
                sums[1, c] += plate[i, c] + 2
    for c in range(3):
        gain[c] = sums[0, c] / sums[1, c]
    return count


@kernel
def _drifted(seen: Bytes, plate: Floats, gain: Floats) -> int:
    """Count the probes that are a little off. Far off is the person, and darker is their shadow."""
    count = 0
    for i in range(len(plate)):
        r, g, b = min(255, plate[i, 0] * gain[0]), min(255, plate[i, 1] * gain[1]), min(255, plate[i, 2] * gain[2])
        ratio = min(1.0, (seen[i, 0] * r + seen[i, 1] * g + seen[i, 2] * b) / (r * r + g * g + b * b + 1))
        off = max(abs(seen[i, 0] - ratio * r), abs(seen[i, 1] - ratio * g), abs(seen[i, 2] - ratio * b))
        count += ratio > 0.7 and 0.03 < (off - 3) / max(r, g, b, 1) < 0.15
    return count
