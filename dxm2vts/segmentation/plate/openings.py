"""Decide which of the cells that resemble the backdrop are backdrop, by their shape and their neighbours."""

from dxm2vts.ops.cpu import inline, kernel
from dxm2vts.ops.grid import EMPTY
from dxm2vts.segmentation.plate.arrays import Bytes, Floats
from dxm2vts.segmentation.plate.board import LIKE, MARGIN, SAME, SHADED, UNLIKE, Board, beside, gather

_SMALLEST_GAP = 4  # cells; an iris is smaller


@inline
def _is_flat(marks: Bytes, light: Floats, at: int, pitch: int, softness: float) -> bool:
    """A cell that an edge crosses differs from a neighbour by half the edge's contrast or more."""
    for other in beside(at, pitch):
        if marks[other] == UNLIKE or (marks[other] != MARGIN and abs(light[other] - light[at]) > softness):
            return False
    return True


@inline
def _touches_backdrop(marks: Bytes, at: int, pitch: int) -> bool:
    return min(marks[at - 1], marks[at + 1], marks[at - pitch], marks[at + pitch]) == EMPTY


@kernel
def flood_shadows(board: Board, softness: float) -> None:
    """Spread the backdrop as far as its light changes smoothly: a shadow is soft, and the edge of a coat is not."""
    pitch, marks, queue, light, size = board.pitch, board.marks, board.queue, board.light, 0
    for at in range(len(marks)):
        if (
            LIKE <= marks[at] <= SAME
            and _touches_backdrop(marks, at, pitch)
            and _is_flat(marks, light, at, pitch, softness)
        ):
            queue[size], marks[at] = at, EMPTY
            size += 1
    while size:
        size -= 1
        for other in beside(queue[size], pitch):
            if LIKE <= marks[other] <= SAME and _is_flat(marks, light, other, pitch, softness):
                queue[size], marks[other] = other, EMPTY
                size += 1


@kernel
def open_gaps(board: Board, softness: float) -> None:
    """Give the backdrop its shaded nooks and the gaps that the person encloses, but not eyes or a like shirt."""
    pitch, marks, light, hue_misfit = board.pitch, board.marks, board.light, board.hue_misfit
    before, standing = marks.copy(), 0
    for at in range(len(marks) - 2 * pitch, len(marks)):
        standing += marks[at] == UNLIKE
    for start in range(len(marks)):
        if not SHADED <= marks[start] <= SAME:
            continue
        cells = gather(marks, start, (SHADED, SAME), board.queue, pitch)
        same, flat, touches, under_body, misfit = 0, 0, False, 0, 0.0
        for at in cells:
            same += before[at] == SAME
            flat += _is_flat(before, light, at, pitch, softness)
            touches |= _touches_backdrop(before, at, pitch)
            misfit += hue_misfit[at] / len(cells)
            if at >= len(marks) - 2 * pitch:
                above = 0
                for higher in range(at % pitch, at, pitch):
                    above += before[higher] == UNLIKE
                under_body += above > 8
        plausible = flat < len(marks) // 150 or same > 0.6 * len(cells)
        if under_body > max(6, standing) and flat > 15:  # A shirt, unless more of the person stands beside it.
            is_gap = False
        elif touches:
            is_gap = plausible or misfit < 0.4
        else:
            is_gap = plausible and misfit < 0.8 and len(cells) >= _SMALLEST_GAP
        for at in cells:
            marks[at] = EMPTY if is_gap else LIKE


@kernel
def open_corners(board: Board, softness: float) -> None:
    """Give the backdrop what a shoulder cuts off at a side of the frame, where the plate is only a guess."""
    pitch, marks, light = board.pitch, board.marks, board.light
    before = marks.copy()
    for row in range(pitch, len(marks) - pitch, pitch):
        for start in (row + 1, row + pitch - 2):
            if marks[start] == LIKE:
                cells = gather(marks, start, (LIKE, LIKE), board.queue, pitch)
                flat, reach = 0, 0
                for at in cells:
                    flat += _is_flat(before, light, at, pitch, softness)
                    reach = max(reach, abs(at % pitch - start % pitch))
                for at in cells:
                    marks[at] = EMPTY if flat > 0.3 * len(cells) and reach < pitch // 4 else UNLIKE
