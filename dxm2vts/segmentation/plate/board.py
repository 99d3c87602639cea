"""The working state of one frame's cells. It is flat, with a margin of one cell, so that a neighbour is an offset."""

from typing import NamedTuple

import numpy as np

from dxm2vts.ops.cpu import inline, kernel
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices

# Marks beside the labels of `ops.grid`. A cell's colour is unlike the backdrop's, like it in some light, like it
# in a plausible shadow, or the same.
UNLIKE, LIKE, SHADED, SAME, VISITED, MARGIN = range(16, 22)
# What is counted in each frame, for its confidence.
BODY, BACKDROP, CLUTTER, OUTLINE, FAINT, FRAMING, CORNERS, FLOOR, SIDES, LEDGES, CAMOUFLAGED, COUNTS = range(12)


class Board(NamedTuple):
    pitch: int
    marks: Bytes
    queue: Indices
    offset: Floats  # (n, 3): the cell's colour less the plate's
    light: Floats  # its brightness over the plate's
    tint: Floats  # its chroma along the plate's, over the plate's
    hue_misfit: Floats  # how far its hue is from the plate's, where 1 is all that is allowed
    light_misfit: Floats  # the same for its brightness


def new_board(rows: int, columns: int) -> Board:
    size = (rows + 2) * (columns + 2)
    marks, queue, offset = np.full(size, MARGIN, np.uint8), np.empty(size, np.int32), np.zeros((size, 3), np.float32)
    return Board(columns + 2, marks, queue, offset, *np.zeros((4, size), np.float32))


@inline
def beside(at: int, pitch: int) -> tuple[int, int, int, int]:
    return at - 1, at + 1, at - pitch, at + pitch


@kernel
def gather(marks: Bytes, start: int, kinds: tuple[int, int], queue: Indices, pitch: int) -> Indices:
    """Visit the connected cells whose marks lie between the two `kinds`, and return them, as the head of `queue`."""
    queue[0], marks[start] = start, VISITED
    done, size = 0, 1
    while done < size:
        for other in beside(queue[done], pitch):
            if kinds[0] <= marks[other] <= kinds[1]:
                queue[size], marks[other] = other, VISITED
                size += 1
        done += 1
    return queue[:size]
