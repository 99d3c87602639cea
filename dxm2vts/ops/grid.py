"""The grid of square cells on which the keyer takes its first look at a frame."""

import math
from typing import NamedTuple, Self

_CELLS_A_SIDE = 160


class Grid(NamedTuple):
    """Cells of `cell` pixels a side over the picture, which is the frame less any black strips round it."""

    top: int
    left: int
    height: int
    width: int
    cell: int

    @classmethod
    def over(cls, top: int, left: int, height: int, width: int) -> Self:
        """About the same number of cells at any resolution, so that a size in cells means the same in all."""
        return cls(top, left, height, width, min(max(2, round(math.sqrt(height * width) / _CELLS_A_SIDE)), 256))

    @property
    def picture(self) -> tuple[slice, slice]:
        """Its rows and columns in the frame."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns, in whole fours. Cells that lie past the picture repeat the last one."""
        return -(-self.height // (4 * self.cell)) * 4, -(-self.width // (4 * self.cell)) * 4
