"""Lay the band along the person's outline, as rings of cells."""

from dxm2vts.ops.colour_clouds import Colour, dot, minus
from dxm2vts.ops.cpu import inline, kernel
from dxm2vts.ops.grid import CLEAR, DEEP, EDGE, EMPTY, INNER, OUTER, SOLID, VEIL
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices
from dxm2vts.segmentation.plate.board import MARGIN, Board, beside

_UNTINTED = 0.12
_DEEPEST_VEIL = 7  # cells


@kernel
def draw_band(board: Board) -> Indices:
    """Mark the rings either side of the line between SOLID and EMPTY, and return their cells."""
    pitch, marks, queue, offset, tint, size = board.pitch, board.marks, board.queue, board.offset, board.tint, 0
    for at in range(len(marks)):
        if marks[at] == SOLID:
            left, right, above, below = beside(at, pitch)
            # A sliver of backdrop may lie between the person and the frame's top or side.
            sliver = max(marks[left], marks[right], marks[above]) == MARGIN and tint[at] > 0.4
            if min(marks[left], marks[right], marks[above], marks[below]) == EMPTY or (
                sliver and _shows_through(marks, offset, tint, at, pitch)
            ):
                queue[size], marks[at] = at, EDGE
                size += 1
    edge = queue[:size]
    outer = _grow(marks, edge, queue, size, (EMPTY, OUTER), pitch)
    inner = start = _grow(marks, queue[size:outer], queue, outer, (EMPTY, CLEAR), pitch)
    size = _grow(marks, edge, queue, start, (SOLID, INNER), pitch)
    for depth in range(_DEEPEST_VEIL):
        stop = size
        for index in range(start, stop):
            # Far from the outline, a little tint is more likely the colour of the clothes.
            if (depth < 3 or tint[queue[index]] > 0.14 * depth) and _shows_through(
                marks, offset, tint, queue[index], pitch
            ):
                marks[queue[index]] = VEIL
                size = _grow(marks, queue[index : index + 1], queue, size, (SOLID, INNER), pitch)
        start = stop
    return queue[: _grow(marks, queue[inner:size], queue, size, (SOLID, DEEP), pitch)]


@kernel
def _grow(marks: Bytes, ring: Indices, queue: Indices, end: int, change: tuple[int, int], pitch: int) -> int:
    """Change the cells round `ring` from one mark to another, queue them at `end`, and return the new end."""
    for at in ring:
        for row in range(at - pitch, at + pitch + 1, pitch):
            for other in range(row - 1, row + 2):
                if marks[other] == change[0]:
                    queue[end], marks[other] = other, change[1]
                    end += 1
    return end


@inline
def _colour(offset: Floats, at: int) -> Colour:
    return offset[at, 0], offset[at, 1], offset[at, 2]


@inline
def _around(pitch: int) -> tuple[int, ...]:
    return 1, -1, pitch, -pitch, pitch + 1, pitch - 1, 1 - pitch, -1 - pitch


@kernel
def _shows_through(marks: Bytes, offset: Floats, tint: Floats, at: int, pitch: int) -> bool:
    """Whether a cell has the backdrop's tint, and is a mix of the backdrop and a cell nearby, as loose hair is."""
    if tint[at] < -0.6 or _is_cloth(marks, offset, tint, at, pitch):
        return False
    # Yellow or red hair outweighs the tint of some backdrop behind it, but so may any colour: ask for a closer fit.
    own, slack = _colour(offset, at), 0.2 if tint[at] > 0.1 else 0.09
    for step in _around(pitch):
        for distance in range(1, _DEEPEST_VEIL):
            other = at + distance * step
            if marks[other] == MARGIN:
                break
            if tint[other] < min(_UNTINTED, tint[at] - 0.075):
                opaque = _colour(offset, other)
                power = dot(opaque, opaque)
                share = dot(own, opaque) / (power + 1)
                in_line = 0 < share < 0.8 and dot(own, own) - share * share * power < slack**2 * power
                explains_tint = 1 - tint[at] - share * (1 - tint[other]) < 0.25
                # Hair thickens all the way to where it is opaque; a blue cap stays blue up to its brim.
                halfway = tint[at + distance // 2 * step]
                thickens = distance < 3 or tint[at] > 0.65 or halfway < tint[at] - 0.15 * (tint[at] - tint[other])
                # Before a backdrop much darker than itself, a cheek's shading looks like a mix.
                may_be_shading = tint[at] < 0.1 and opaque[0] + opaque[1] + opaque[2] > 90
                if in_line and explains_tint and thickens and not may_be_shading:
                    return True
                if not thickens:
                    break
    return False


@kernel
def _is_cloth(marks: Bytes, offset: Floats, tint: Floats, at: int, pitch: int) -> bool:
    """Whether a cell lies in a patch of one colour, or in a print of many hues. Hair is neither."""
    own, even, untinted = _colour(offset, at), 0, 0
    reds = blues = squares = 0.0
    for step in _around(pitch):
        r, g, b = other = _colour(offset, at + step)
        apart = minus(other, own)
        even += dot(apart, apart) < 0.1**2 * dot(own, own)
        if marks[at + step] != MARGIN and tint[at + step] < _UNTINTED:
            reds, blues, squares, untinted = (
                reds + r - g,
                blues + b - g,
                squares + (r - g) ** 2 + (b - g) ** 2,
                untinted + 1,
            )
    return even >= 4 or (squares * untinted - reds**2 - blues**2 > (30 * untinted) ** 2)
