"""Of all that is not backdrop, keep the people."""

import numpy as np

from dxm2vts.ops.cpu import kernel
from dxm2vts.ops.grid import EMPTY, SOLID
from dxm2vts.segmentation.plate import board as counted
from dxm2vts.segmentation.plate.arrays import Bytes, Indices
from dxm2vts.segmentation.plate.board import LIKE, MARGIN, UNLIKE, VISITED, Board, gather
from dxm2vts.segmentation.plate.model import PERSON

# A region: where its cells start in the queue, and how many it has in all, away from its edge, on the frame's
# bottom, on its top or upper sides, on its sides, and known to be the person.
_FIRST, _SIZE, _THICK, _FLOOR, _FRAMING, _SIDE, _KNOWN = range(7)


@kernel
def keep_bodies(state: Bytes, board: Board, counts: Indices) -> None:
    """Mark SOLID the main region, other people and the wisps of hair that touch them, and EMPTY the rest."""
    pitch, marks, queue = board.pitch, board.marks, board.queue
    regions = _regions(state, board)
    main, best, known = -1, 0.0, False
    for index, region in enumerate(regions):
        standing = region[_THICK] * (1.0 if region[_FLOOR] else 0.3) / (1 + 2 * region[_FRAMING] / pitch)
        if standing > best and region[_THICK] > 0.3 * region[_SIZE] and region[_SIZE] > len(marks) // 400:
            main, best = index, standing
        known |= region[_KNOWN] > 0

    counts[counted.BACKDROP] = state.size - counts[counted.CLUTTER]
    for index, region in enumerate(regions):
        counts[counted.BACKDROP] -= region[_SIZE]
        # What a side of the frame cuts is furniture, unless it is about as large as the person.
        least = regions[main, _THICK] // 2 if region[_SIDE] else len(marks) // 200
        company = main >= 0 and region[_FRAMING] == 0 and region[_THICK] > least
        if company or region[_KNOWN] or (index == main and not (known and region[_FRAMING])):
            counts[counted.BODY] += region[_SIZE]
            counts[counted.FRAMING] += region[_FRAMING]
            counts[counted.FLOOR] += region[_FLOOR]
            for at in queue[region[_FIRST] : region[_FIRST] + region[_SIZE]]:
                marks[at] = SOLID
                counts[counted.CAMOUFLAGED] += board.hue_misfit[at] < 1.5 and 0.7 < board.light[at] < 1.3

    for region in regions:
        cells = queue[region[_FIRST] : region[_FIRST] + region[_SIZE]]
        if marks[cells[0]] == VISITED:
            is_wisp = False
            for at in cells:
                for corner in (at - 1 - pitch, at + 1 - pitch, at - 1 + pitch, at + 1 + pitch):
                    is_wisp |= marks[corner] == SOLID and region[_FRAMING] < 3
            counts[counted.CLUTTER] += 0 if is_wisp else len(cells)
            for at in cells:
                marks[at] = SOLID if is_wisp else EMPTY
    _count_shape(marks, pitch, counts)


@kernel
def _count_shape(marks: Bytes, pitch: int, counts: Indices) -> None:
    """Count what furniture has and people lack: the frame's top corners, both its sides, long level edges."""
    counts[counted.CORNERS] = (marks[pitch + 1] == SOLID) + (marks[2 * pitch - 2] == SOLID)
    left = right = 0
    for row in range(pitch, len(marks) - pitch, pitch):
        left, right, run = left + (marks[row + 1] == SOLID), right + (marks[row + pitch - 2] == SOLID), 0
        for at in range(row + 1, row + pitch):
            if marks[at] + marks[at + pitch] == SOLID + EMPTY:
                run += 1
            elif run:
                counts[counted.LEDGES], run = counts[counted.LEDGES] + run * (run > pitch / 8), 0
    counts[counted.SIDES] = min(left, right)


@kernel
def _regions(state: Bytes, board: Board) -> Indices:
    pitch, marks = board.pitch, board.marks
    last_row = len(marks) - 2 * pitch
    regions = np.empty((len(marks) // 2 + 1, 7), np.int32)
    found, used = 0, 0
    for start in range(len(marks)):
        if UNLIKE <= marks[start] <= LIKE:
            cells = gather(marks, start, (UNLIKE, LIKE), board.queue[used:], pitch)
            thick = floor = framing = sides = known = 0
            for at in cells:
                at_side = marks[at - 1] == MARGIN or marks[at + 1] == MARGIN
                thick += marks[at - 1] == marks[at + 1] == marks[at - pitch] == marks[at + pitch] == VISITED
                floor += at >= last_row
                framing += at < 2 * pitch or (at_side and at < last_row * 2 // 3)
                sides += at_side
                row = np.uint32(at) // np.uint32(pitch)
                known += state[row - 1, at - row * pitch - 1] == PERSON
            for column, value in enumerate((used, len(cells), thick, floor, framing, sides, known)):
                regions[found, column] = value
            found, used = found + 1, used + len(cells)
    return regions[:found]
