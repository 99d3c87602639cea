"""The coarse grid of square cells on which the plate method reasons."""

import math
from typing import NamedTuple, Self

# What a cell holds, from the outside in. OUTER to INNER are the band that is keyed pixel by pixel;
# CLEAR and DEEP flank it, and only lend their colours.
EMPTY, CLEAR, OUTER, VEIL, EDGE, INNER, DEEP, SOLID = range(8)


class Grid(NamedTuple):
    """Cells of `cell` pixels over the picture, which is the frame less any black strips round it."""

    top: int
    left: int
    height: int
    width: int
    cell: int

    @classmethod
    def over(cls, top: int, left: int, height: int, width: int) -> Self:
        """About 80 cells a side, so that sizes counted in cells mean the same at any resolution."""
        return cls(top, left, height, width, 2 ** min(6, max(2, round(math.log2(math.sqrt(height * width) / 89)))))

    @property
    def shape(self) -> tuple[int, int]:
        return -(-self.height // self.cell), -(-self.width // self.cell)
