"""Decide, cell by cell, what is backdrop, what is person, and where the band between them runs.

Arrays here are flat, with a margin of one cell all round, so that a neighbour is an offset.
"""

import math

import numpy as np
from numpy.typing import NDArray

from dxm2vts.ops.cpu import inline, kernel
from dxm2vts.ops.grid import EMPTY, SOLID
from dxm2vts.segmentation.plate.band import MARGIN, draw_band, write_guide
from dxm2vts.segmentation.plate.model import FIXTURE, PERSON, SEEN, Plate

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Queue = NDArray[np.int32]

# A cell's colour: unlike the backdrop, like it in some light, like it in a plausible shadow, or the same.
_UNLIKE, _LIKE, _SHADED, _SAME = 16, 17, 18, 19
_VISITED = 20
# What `label` counts in each frame.
BODY_CELLS, BACKDROP_CELLS, CLUTTER_CELLS, OUTLINE_CELLS, FAINT_CELLS, FRAMING_CELLS, COUNTS = range(7)


@kernel
def label(cells: Bytes, plate: Plate, gain: Floats, guide: Bytes, counts: NDArray[np.int32]) -> None:
    """Fill `guide` (T, h, w, 8) and `counts` (T, COUNTS) from the mean colours `cells` (T, h, w, 3)."""
    frames, rows, columns = guide.shape[:3]
    pitch = columns + 2
    marks = np.full((rows + 2) * pitch, MARGIN, np.uint8)
    light, offsets = np.zeros(len(marks), np.float32), np.zeros((len(marks), 4), np.float32)
    queue = np.empty(len(marks), np.int32)
    for t in range(frames):
        _compare(cells[t], plate, gain[t], marks, light, offsets)
        _flood_backdrop(plate, marks, light, queue)
        _open_gaps(marks, light, queue, pitch)
        _keep_bodies(plate, marks, queue, counts[t])
        size = draw_band(marks, offsets, queue, pitch)
        counts[t, OUTLINE_CELLS], counts[t, FAINT_CELLS] = write_guide(
            cells[t], plate, gain[t], marks, queue[:size], guide[t]
        )


@kernel
def _compare(cells: Bytes, plate: Plate, gain: Floats, marks: Bytes, light: Floats, offsets: Floats) -> None:
    """Split each cell's difference from the plate into a change of light and a change of hue."""
    rows, columns = plate.state.shape
    one, third, brightest = np.float32(1), np.float32(1 / 3), np.float32(255)
    colour, hue_slack, light_slack = plate.colour, plate.hue_slack, plate.light_slack
    for y in range(rows):
        for x in range(columns):
            at = (y + 1) * (columns + 2) + x + 1
            r, g, b = np.float32(cells[y, x, 0]), np.float32(cells[y, x, 1]), np.float32(cells[y, x, 2])
            pr = min(brightest, colour[y, x, 0] * gain[0])
            pg = min(brightest, colour[y, x, 1] * gain[1])
            pb = min(brightest, colour[y, x, 2] * gain[2])
            power, along = pr * pr + pg * pg + pb * pb + one, r * pr + g * pg + b * pb + one
            ratio, size = along / power, math.sqrt(power)
            across = math.sqrt(max(np.float32(0), r * r + g * g + b * b + one - along * ratio))
            chroma = power - (pr + pg + pb) ** 2 * third
            change = abs(ratio - one)
            hue = 1.5 + min(ratio, one) * size * (hue_slack[y, x] + 0.04 * change)
            same = light_slack[y, x] + 3 / size
            # On a grey backdrop a shadow cannot be told from grey clothes by its hue.
            shade = min(0.4, 1.2 * math.sqrt(chroma / power))
            mark = _UNLIKE
            if across < hue and 1 - same - shade < ratio < 1 + same:
                mark = _SAME if change < same else _SHADED
            elif across < hue + 0.15 * change * ratio * size and 0.35 < ratio < 1.6:
                mark = _LIKE
            marks[at], light[at] = mark, ratio
            offsets[at, 0], offsets[at, 1], offsets[at, 2] = r - pr, g - pg, b - pb
            offsets[at, 3] = (along - (r + g + b) * (pr + pg + pb) * third) / (chroma + 100)


@inline
def _is_flat(marks: Bytes, light: Floats, at: int, pitch: int) -> bool:
    """A cell that an edge crosses differs from a neighbour by half the edge's contrast or more."""
    for beside in (at - 1, at + 1, at - pitch, at + pitch):
        if marks[beside] == _UNLIKE or (marks[beside] != MARGIN and abs(light[beside] - light[at]) > 0.05):
            return False
    return True


@kernel
def _flood_backdrop(plate: Plate, marks: Bytes, light: Floats, queue: Queue) -> None:
    """Spread from where the backdrop was seen, through its own colour and through soft shadows."""
    rows, columns = plate.state.shape
    pitch, size, state = columns + 2, 0, plate.state
    for y in range(rows):
        for x in range(columns):
            at = (y + 1) * pitch + x + 1
            if marks[at] == _SAME and state[y, x] == SEEN:
                marks[at] = EMPTY
            elif marks[at] != _UNLIKE and state[y, x] == PERSON:
                marks[at] = _UNLIKE
    for at in range(pitch, len(marks) - pitch):
        if _LIKE <= marks[at] <= _SAME:
            queue[size] = at
            size += 1
    while size:
        size -= 1
        at = queue[size]
        if marks[at] == EMPTY:
            continue
        reached = False
        for beside in (at - 1, at + 1, at - pitch, at + pitch):
            reached |= marks[beside] == EMPTY
        if reached and (marks[at] == _SAME or _is_flat(marks, light, at, pitch)):
            marks[at] = EMPTY
            for beside in (at - 1, at + 1, at - pitch, at + pitch):
                if _LIKE <= marks[beside] <= _SAME and size < len(queue):
                    queue[size] = beside
                    size += 1


@kernel
def _region(marks: Bytes, start: int, low: int, high: int, queue: Queue, pitch: int) -> int:
    """Put the connected cells marked `low` to `high` in `queue`, mark them visited, and count them."""
    queue[0], marks[start] = start, _VISITED
    done, size = 0, 1
    while done < size:
        at = queue[done]
        done += 1
        for beside in (at - 1, at + 1, at - pitch, at + pitch):
            if low <= marks[beside] <= high:
                queue[size], marks[beside] = beside, _VISITED
                size += 1
    return size


@kernel
def _open_gaps(marks: Bytes, light: Floats, queue: Queue, pitch: int) -> None:
    """Give the backdrop its shaded nooks and the gaps that the person encloses, but not eyes or a like shirt."""
    before = marks.copy()
    for start in range(len(marks)):
        if _SHADED <= marks[start] <= _SAME:
            size = _region(marks, start, np.int64(_SHADED), np.int64(_SAME), queue, pitch)
            same, flat, touches = 0, 0, False
            for at in queue[:size]:
                same += before[at] == _SAME
                flat += _is_flat(before, light, at, pitch)
                for beside in (at - 1, at + 1, at - pitch, at + pitch):
                    touches |= before[beside] == EMPTY
            nook = flat < len(marks) // 150
            gap = (touches and nook) or (size >= 5 and (nook or same > 0.6 * size))
            for at in queue[:size]:
                marks[at] = EMPTY if gap else _UNLIKE


@kernel
def _keep_bodies(plate: Plate, marks: Bytes, queue: Queue, counts: NDArray[np.int32]) -> None:
    """Of all that is not backdrop, keep the largest region, other people, and wisps of hair close to them."""
    rows, columns = plate.state.shape
    pitch = columns + 2
    # A region's cells lie together in `queue`; `regions` holds its start, its size and its place.
    regions = np.empty((len(marks) // 2 + 1, 4), np.int32)
    found, used, main, best = 0, 0, -1, 0.0
    for y in range(rows):
        for x in range(columns):
            if plate.state[y, x] == FIXTURE:
                marks[(y + 1) * pitch + x + 1] = EMPTY
    for start in range(len(marks)):
        if _UNLIKE <= marks[start] <= _LIKE:
            size = _region(marks, start, np.int64(_UNLIKE), np.int64(_LIKE), queue[used:], pitch)
            floor, framing, thick = 0, 0, 0
            for at in queue[used : used + size]:
                floor += at >= rows * pitch
                framing += at < 2 * pitch
                if at < rows * pitch * 2 // 3:
                    framing += marks[at - 1] == MARGIN or marks[at + 1] == MARGIN
                thick += marks[at - 1] == marks[at + 1] == marks[at - pitch] == marks[at + pitch] == _VISITED
            standing = thick * (1.0 if floor else 0.3) / (1 + 4 * framing / (rows + columns))
            if standing > best and thick > 0.3 * size and size > len(marks) // 400:
                main, best = found, standing
            regions[found, 0], regions[found, 1], regions[found, 2], regions[found, 3] = used, size, framing, thick
            found, used = found + 1, used + size
    counts[:] = 0
    counts[BACKDROP_CELLS] = rows * columns - used
    for index in range(found):
        first, size, framing, thick = regions[index, 0], regions[index, 1], regions[index, 2], regions[index, 3]
        if index == main or (main >= 0 and framing == 0 and thick > len(marks) // 200):
            counts[BODY_CELLS] += size
            counts[FRAMING_CELLS] += framing
            for at in queue[first : first + size]:
                marks[at] = SOLID
    for index in range(found):
        first, size, framing = regions[index, 0], regions[index, 1], regions[index, 2]
        if marks[queue[first]] == _VISITED:
            close = False
            for at in queue[first : first + size]:
                for beside in (at - 1 - pitch, at + 1 - pitch, at - 1 + pitch, at + 1 + pitch):
                    close |= marks[beside] == SOLID
            close &= framing < 3
            counts[CLUTTER_CELLS] += 0 if close else size
            for at in queue[first : first + size]:
                marks[at] = SOLID if close else EMPTY
