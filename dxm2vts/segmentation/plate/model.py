"""The clean plate, and how well a frame matches it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxm2vts.ops.cpu import kernel

# What is known of a cell of the plate.
HIDDEN, SEEN, FIXTURE, PERSON = range(4)


class Plate(NamedTuple):
    colour: NDArray[np.float32]  # (h, w, 3) of the backdrop, continued behind the person and the fixtures
    fixture: NDArray[np.float32]  # (h, w, 3) of the things in front of it that are not the person
    state: NDArray[np.uint8]  # (h, w)
    hue_slack: NDArray[np.float32]  # (h, w): how far backdrop may stray from `colour`, as a share of it, across it
    light_slack: NDArray[np.float32]  # and along it
    probes: NDArray[np.int32]  # a few SEEN cells, as flat indices


@kernel
def track(cells: NDArray[np.uint8], colour: NDArray[np.float32], probes: NDArray[np.int32], gain: NDArray[np.float32]) -> int:
    """Write each frame's exposure relative to the plate into `gain`, and count the frames until one does not fit."""
    ratios = np.empty((len(probes), 3), np.float32)
    votes = np.empty(256, np.int32)
    for t in range(len(cells)):
        votes[:] = 0
        for i, probe in enumerate(probes):
            for c in range(3):
                ratios[i, c] = (cells[t, probe, c] + 8) / (colour[probe, c] + 8)
            votes[min(255, int((ratios[i, 0] + ratios[i, 1] + ratios[i, 2]) * 32))] += 1
        mode, most = 0, -1
        for level in range(2, 254):
            near = votes[level - 2] + 2 * votes[level - 1] + 3 * votes[level] + 2 * votes[level + 1] + votes[level + 2]
            if near > most:
                mode, most = level, near
        gain[t] = (mode + 0.5) / 96
        # The person and their shadow cover some probes: average the others, ever more strictly.
        for tolerance in (0.12, 0.06, 0.06):
            count, seen_r, seen_g, seen_b, plate_r, plate_g, plate_b = 0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0
            for i, probe in enumerate(probes):
                worst = 0.0
                for c in range(3):
                    worst = max(worst, abs(cells[t, probe, c] - min(255, colour[probe, c] * gain[t, c])))
                if worst < 2 + tolerance * gain[t, 1] * max(colour[probe, 0], colour[probe, 1], colour[probe, 2]):
                    count += 1
                    seen_r, plate_r = seen_r + cells[t, probe, 0], plate_r + colour[probe, 0]
                    seen_g, plate_g = seen_g + cells[t, probe, 1], plate_g + colour[probe, 1]
                    seen_b, plate_b = seen_b + cells[t, probe, 2], plate_b + colour[probe, 2]
            gain[t, 0], gain[t, 1], gain[t, 2] = seen_r / plate_r, seen_g / plate_g, seen_b / plate_b
        if count < 0.5 * len(probes) or not 0.7 < gain[t, 1] < 1.4:
            return t
    return len(cells)
