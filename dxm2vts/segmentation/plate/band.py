"""Lay the band along the person's outline, and guess the person's and the backdrop's colour in each of its cells."""

import numpy as np
from numpy.typing import NDArray

from dxm2vts.ops.cpu import inline, kernel
from dxm2vts.ops.grid import CLEAR, DEEP, EDGE, EMPTY, INNER, OUTER, SOLID, VEIL
from dxm2vts.segmentation.plate.model import Plate

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Queue = NDArray[np.int32]

MARGIN = 32
_DEEPEST_VEIL = 5


@kernel
def _grow(marks: Bytes, queue: Queue, start: int, stop: int, end: int, over: int, mark: int, pitch: int) -> int:
    """Turn the `over` cells round `queue[start:stop]` into `mark`, queue them at `end`, and return the new end."""
    for at in queue[start:stop]:
        for row in range(at - pitch, at + pitch + 1, pitch):
            for beside in range(row - 1, row + 2):
                if marks[beside] == over:
                    queue[end], marks[beside] = beside, mark
                    end += 1
    return end


@inline
def _shows_through(marks: Bytes, offsets: Floats, at: int, pitch: int) -> bool:
    """Whether a cell has the backdrop's tint, and is a mix of it and a cell nearby, as loose hair is."""
    if offsets[at, 3] < 0.06:
        return False
    own = offsets[at, 0] ** 2 + offsets[at, 1] ** 2 + offsets[at, 2] ** 2
    for step in (1, -1, pitch, -pitch, pitch + 1, pitch - 1, 1 - pitch, -1 - pitch):
        beside = at + step
        for _ in range(3):
            if marks[beside] == MARGIN:
                break
            if offsets[beside, 3] < min(0.15, offsets[at, 3] - 0.12):
                other = offsets[beside, 0] ** 2 + offsets[beside, 1] ** 2 + offsets[beside, 2] ** 2
                shared = offsets[at, 0] * offsets[beside, 0] + offsets[at, 1] * offsets[beside, 1] + offsets[at, 2] * offsets[beside, 2]
                if 0 < shared < 0.88 * other and own * other - shared * shared < (0.06 * other) ** 2:
                    return True
            beside += step
    return False


@kernel
def draw_band(marks: Bytes, offsets: Floats, queue: Queue, pitch: int) -> int:
    """Mark the rings either side of the line between SOLID and EMPTY, put them in `queue`, and count them."""
    solid, empty, size = np.int64(SOLID), np.int64(EMPTY), np.int64(0)
    for at in range(pitch, len(marks) - pitch):
        if marks[at] == SOLID and min(marks[at - 1], marks[at + 1], marks[at - pitch], marks[at + pitch]) == EMPTY:
            queue[size], marks[at] = at, EDGE
            size += 1
    first, edge = np.int64(0), size
    outer = _grow(marks, queue, first, edge, edge, empty, np.int64(OUTER), pitch)
    start = _grow(marks, queue, edge, outer, outer, empty, np.int64(CLEAR), pitch)
    inner = start
    size = _grow(marks, queue, first, edge, start, solid, np.int64(INNER), pitch)
    for _ in range(_DEEPEST_VEIL):
        stop = size
        for index in range(start, stop):
            if _shows_through(marks, offsets, queue[index], pitch):
                marks[queue[index]] = VEIL
                size = _grow(marks, queue, index, index + 1, size, solid, np.int64(INNER), pitch)
        start = stop
    return _grow(marks, queue, inner, size, size, solid, np.int64(DEEP), pitch)


@kernel
def _spread(values: Floats, marks: Bytes, band: Queue, pitch: int, keep: float) -> None:
    """Give each cell of the band that has no weight, `values[:, 3]`, the mean of its neighbours', ring by ring."""
    waiting, fresh = band.copy(), np.empty((len(band), 4), np.float32)
    count = len(band)
    while count:
        left = 0
        for at in waiting[:count]:
            if values[at, 3] == 0:
                r = g = b = weight = np.float32(0)
                for row in range(at - pitch, at + pitch + 1, pitch):
                    for beside in range(row - 1, row + 2):
                        r, g, b = r + values[beside, 0], g + values[beside, 1], b + values[beside, 2]
                        weight += values[beside, 3]
                waiting[left] = at
                fresh[left, 0], fresh[left, 1], fresh[left, 2], fresh[left, 3] = r, g, b, weight
                left += 1
        count = 0
        for index in range(left):
            at = waiting[index]
            if fresh[index, 3] > 0:
                for c in range(3):
                    values[at, c] = keep * fresh[index, c] / fresh[index, 3]
                values[at, 3] = 1
            else:
                waiting[count] = at
                count += 1
        if count == left:
            break


@kernel
def write_guide(cells: Bytes, plate: Plate, gain: Floats, marks: Bytes, band: Queue, guide: Bytes) -> tuple[int, int]:
    """Write each cell's label, and in the band both colours. Count the outline's cells, and those of faint contrast."""
    rows, columns = plate.state.shape
    pitch, colour = columns + 2, plate.colour
    for y in range(rows):
        for x in range(columns):
            guide[y, x, 0] = marks[(y + 1) * pitch + x + 1]
    person, drift = np.zeros((2, len(marks), 4), np.float32)
    for at in band:
        y, x = at // pitch - 1, at % pitch - 1
        if marks[at] >= INNER:
            person[at, 3] = 1
            for c in range(3):
                person[at, c] = cells[y, x, c]
        elif marks[at] == CLEAR:
            drift[at, 3] = 1
            for c in range(3):
                drift[at, c] = cells[y, x, c] - min(255, colour[y, x, c] * gain[c])
    _spread(person, marks, band, pitch, 1.0)
    _spread(drift, marks, band, pitch, 0.9)
    outline, faint = 0, 0
    for at in band:
        y, x = at // pitch - 1, at % pitch - 1
        contrast, level = 0.0, 0.0
        for c in range(3):
            behind = min(255, max(0, min(255, colour[y, x, c] * gain[c]) + drift[at, c]))
            guide[y, x, 1 + c] = person[at, c] + 0.5 if person[at, 3] else cells[y, x, c]
            guide[y, x, 4 + c] = behind + 0.5
            contrast, level = max(contrast, abs(person[at, c] - behind)), max(level, behind)
        guide[y, x, 7] = min(255, 255 * plate.light_slack[y, x])
        if marks[at] == EDGE:
            outline += 1
            faint += contrast < 6 + level * (0.08 + plate.light_slack[y, x])
    return outline, faint
