"""Mark each cell of a frame by how its colour differs from the plate's."""

import math

from dxm2vts.ops.colour_clouds import F, dot
from dxm2vts.ops.cpu import kernel
from dxm2vts.ops.grid import EMPTY
from dxm2vts.segmentation.plate.arrays import Bytes, Floats
from dxm2vts.segmentation.plate.board import LIKE, SAME, SHADED, UNLIKE, Board
from dxm2vts.segmentation.plate.model import DISMISSED, FIXTURE, PERSON, SEEN, Plate

_DEEPEST_SHADE = F(0.25)


@kernel
def compare(cells: Bytes, plate: Plate, gain: Floats, board: Board) -> None:
    """Split the difference into a change of light and one of hue. Where the backdrop was seen, the same is EMPTY."""
    colour, _, state, hue_slack, light_slack = plate[:5]
    pitch, marks, _, offset, light, tint, hue_misfit, light_misfit = board
    one, white = F(1), F(255)
    for y in range(state.shape[0]):
        for x in range(state.shape[1]):
            seen = F(cells[y, x, 0]), F(cells[y, x, 1]), F(cells[y, x, 2])
            r, g, b = colour[y, x, 0] * gain[0], colour[y, x, 1] * gain[1], colour[y, x, 2] * gain[2]
            clean = min(white, r), min(white, g), min(white, b)
            power, along = dot(clean, clean) + one, dot(seen, clean) + one
            ratio, size, grey = along / power, math.sqrt(power), (clean[0] + clean[1] + clean[2]) * F(1 / 3)
            across = math.sqrt(max(F(0), dot(seen, seen) + one - along * ratio))
            chroma, change = max(F(0), power - F(3) * grey * grey), abs(ratio - one)

            hue = one + min(ratio, one) * size * (hue_slack[y, x] + F(0.04) * change)
            same = light_slack[y, x] + F(3) / size
            # On a grey backdrop a shadow cannot be told from grey clothes by its hue.
            shade = min(_DEEPEST_SHADE, F(0.02) + F(1.2) * math.sqrt(chroma) / size)
            # The plate may have been fitted in a shadow, or have missed a fold. Brighter and of the same hue is
            # seldom the person, while darker may be their hair.
            lit = max(F(1.3) * shade, F(3.5) * (light_slack[y, x] - F(0.09)))
            mark = UNLIKE
            if across < hue and -same - shade < ratio - one < same + lit:
                mark = SHADED if change > same else EMPTY if state[y, x] == SEEN else SAME
            elif across < F(1.5) * hue + F(0.15) * change * ratio * size and 0.35 < ratio < 1.6:
                mark = LIKE

            at = (y + 1) * pitch + x + 1
            marks[at], light[at], hue_misfit[at], light_misfit[at] = (
                mark,
                ratio,
                across / hue,
                change / (same + F(0.5) * shade),
            )
            offset[at, 0], offset[at, 1], offset[at, 2] = seen[0] - clean[0], seen[1] - clean[1], seen[2] - clean[2]
            tint[at] = (along - (seen[0] + seen[1] + seen[2]) * grey) / (chroma + F(100))


@kernel
def recognise(cells: Bytes, plate: Plate, gain: Floats, board: Board) -> int:
    """Mark the fixtures EMPTY and the known parts of the person UNLIKE, where they are still in view.

    Return how many cells of fixtures there are that the user does not know of.
    """
    picture, state, marks, offset, count = plate.picture, plate.state, board.marks, board.offset, 0
    for y in range(state.shape[0]):
        for x in range(state.shape[1]):
            if state[y, x] < FIXTURE:
                continue
            at, unchanged, nearer = (y + 1) * board.pitch + x + 1, True, 0.0
            for c in range(3):
                change = abs(cells[y, x, c] - picture[y, x, c] * gain[c])
                unchanged &= change < 6 + 0.1 * picture[y, x, c]
                nearer += offset[at, c] ** 2 - change**2
            if state[y, x] == PERSON:
                marks[at] = UNLIKE if nearer > 0 else marks[at]
            elif unchanged:
                marks[at] = EMPTY
                count += state[y, x] != DISMISSED
    return count
