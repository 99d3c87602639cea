"""Guess the person's and the backdrop's colour in each cell of the band: the guide that `ops.unmix` starts from."""

import numpy as np

from dxm2vts.ops.colour_clouds import F
from dxm2vts.ops.cpu import kernel
from dxm2vts.ops.grid import CLEAR, INNER, OUTER
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices
from dxm2vts.segmentation.plate.board import FAINT, OUTLINE, Board
from dxm2vts.segmentation.plate.model import DISMISSED, FIXTURE, Plate

_SHADOW_FADE = F(0.92)  # per cell


@kernel
def write_guide(cells: Bytes, plate: Plate, board: Board, band: Indices, guide: Bytes, counts: Indices) -> None:
    pitch, marks, offset, state = board.pitch, board.marks, board.offset, plate.state
    for y in range(state.shape[0]):
        for x in range(state.shape[1]):
            guide[y, x, 0] = marks[(y + 1) * pitch + x + 1]
    # The person's colour is carried outwards, and the backdrop's difference from the plate inwards.
    person, drift = np.zeros((len(marks), 4), np.float32), np.zeros((len(marks), 4), np.float32)
    for at in band:
        y, x = at // pitch - 1, at % pitch - 1
        if marks[at] >= INNER:
            person[at, 3] = 1
            for c in range(3):
                person[at, c] = cells[y, x, c]
        elif marks[at] == CLEAR or (marks[at] == OUTER and FIXTURE <= state[y, x] <= DISMISSED):
            guide[y, x, 0] = CLEAR  # A fixture's own edges would pass for the person's.
            drift[at, 3] = 1
            for c in range(3):
                drift[at, c] = offset[at, c]
        if marks[at] == INNER:
            counts[OUTLINE] += 1
            levels = max(abs(offset[at, 0]), abs(offset[at, 1]), abs(offset[at, 2]))
            counts[FAINT] += levels < 9 or board.hue_misfit[at] ** 2 + board.light_misfit[at] ** 2 < 1.3**2
    _spread(person, band, pitch, F(1))
    _spread(drift, band, pitch, _SHADOW_FADE)
    for at in band:
        y, x = at // pitch - 1, at % pitch - 1
        for c in range(3):
            guide[y, x, 1 + c] = person[at, c] + 0.5 if person[at, 3] else cells[y, x, c]
            guide[y, x, 4 + c] = min(255, max(0, cells[y, x, c] - offset[at, c] + drift[at, c])) + 0.5
        guide[y, x, 7] = min(255, 255 * plate.roughness[y, x])


@kernel
def _spread(values: Floats, band: Indices, pitch: int, fade: float) -> None:
    """Give each cell of the band that has no weight, `values[:, 3]`, the mean of its neighbours', ring by ring."""
    waiting, fresh = np.empty_like(band), np.empty((len(band), 4), np.float32)
    count = 0
    for at in band:
        waiting[count] = at
        count += values[at, 3] == 0
    while count:
        for index in range(count):
            r = g = b = weight = F(0)
            for row in range(waiting[index] - pitch, waiting[index] + pitch + 1, pitch):
                for other in range(np.uint32(row - 1), np.uint32(row + 2)):
                    r, g, b = r + values[other, 0], g + values[other, 1], b + values[other, 2]
                    weight += values[other, 3]
            fresh[index, 0], fresh[index, 1], fresh[index, 2], fresh[index, 3] = r, g, b, weight
        left = 0
        for index in range(count):
            at = waiting[index]
            if fresh[index, 3] > 0:
                for c in range(3):
                    values[at, c] = fresh[index, c] * (fade / fresh[index, 3])
                values[at, 3] = 1
            else:
                waiting[left] = at
                left += 1
        count = left if left < count else 0
