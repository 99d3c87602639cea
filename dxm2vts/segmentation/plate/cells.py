"""Decide, cell by cell, what is backdrop, what is person, and where the band between them runs."""

from dxm2vts.ops.cpu import kernel
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices
from dxm2vts.segmentation.plate.band import draw_band
from dxm2vts.segmentation.plate.board import CLUTTER, Board, new_board
from dxm2vts.segmentation.plate.bodies import keep_bodies
from dxm2vts.segmentation.plate.compare import compare, recognise
from dxm2vts.segmentation.plate.guide import write_guide
from dxm2vts.segmentation.plate.model import Plate
from dxm2vts.segmentation.plate.openings import flood_shadows, open_corners, open_gaps


def label(cells: Bytes, plate: Plate, gain: Floats, guide: Bytes, counts: Indices) -> None:
    """Fill `guide` (T, h, w, 8) and the zeroed `counts` (T, COUNTS) from the mean colours `cells` (T, h, w, 3)."""
    _label(cells, plate, gain, new_board(*plate.state.shape), guide, counts)


@kernel
def _label(cells: Bytes, plate: Plate, gain: Floats, board: Board, guide: Bytes, counts: Indices) -> None:
    for t in range(len(cells)):
        compare(cells[t], plate, gain[t], board)
        counts[t, CLUTTER] = recognise(cells[t], plate, gain[t], board)
        flood_shadows(board, plate.softness)
        open_gaps(board, plate.softness)
        open_corners(board, plate.softness)
        keep_bodies(plate.state, board, counts[t])
        write_guide(cells[t], plate, board, draw_band(board), guide[t], counts[t])
