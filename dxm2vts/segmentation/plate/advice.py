"""A user's hints, turned into statements about cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.grid import Grid
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Mask, grown, joined, shrunk
from dxm2vts.segmentation.plate.exposure import exposures
from dxm2vts.segmentation.plate.model import SEEN, Plate, fit_plate
from dxm2vts.segmentation.plate.search import surround

_MASK_SLACK = 4  # cells by which a rough mask may miss the outline
_COLOUR_SLACK = 20  # levels


@dataclass(frozen=True)
class Advice:
    picture: Floats  # (h, w, 3): the frame that the hints are about
    person: Mask
    probably_person: Mask  # unless it continues the backdrop smoothly
    not_person: Mask
    photographed: Plate | None

    @classmethod
    def read(cls, hints: Hints, first: Bytes, grid: Grid, size: Sequence[int]) -> Self:
        """`first` is the first frame's cells, and `size` its height and width."""
        picture = first.astype(np.float32)
        on_person, on_backdrop = (_cells_at(points, grid, size) for points in (hints.person, hints.backdrop))
        rim = surround(*grid.shape) > 0
        person = _patches(picture, on_person, avoid=on_backdrop | (rim & ~grown(on_person, _MASK_SLACK)))
        not_person = _patches(picture, on_backdrop, avoid=person)
        for colour in hints.colours:
            not_person |= joined((np.abs(picture - colour).max(-1) < _COLOUR_SLACK) & ~person, rim)
        probably_person = np.zeros_like(person)
        if (mask := _over_cells(hints.picture("mask"), grid, size)) is not None:
            inside = mask.max(-1) > 127
            if not inside.any():
                raise InputError("hints: the rough mask marks nobody; the person should be white")
            probably_person = shrunk(inside, _MASK_SLACK)
            not_person |= _crept(picture, ~grown(inside, _MASK_SLACK), probably_person) & ~person
        photographed = None
        if (photo := _over_cells(hints.picture("empty"), grid, size)) is not None:
            # The photo may have been taken at any exposure.
            photo = np.minimum(photo * np.median((picture.sum(-1) + 8) / (photo.sum(-1) + 8)), 255).astype(np.float32)
            photographed = fit_plate(photo, np.full(grid.shape, SEEN, np.uint8))
            if not len(exposures(first[None], photographed)):
                raise InputError("hints: the photo of the empty backdrop does not match the first frame")
        return cls(picture, person, probably_person, not_person, photographed)

    def about(self, picture: Floats) -> Self:
        """What still holds for a later frame: the statements about cells that only the exposure has changed."""
        if not (self.person | self.probably_person | self.not_person).any():
            return self
        before = self.picture * np.median((picture + 4) / (self.picture + 4), axis=(0, 1))
        same = (np.abs(picture - before) < 4 + 0.08 * before).all(-1)
        masks = {name: getattr(self, name) & same for name in ("person", "probably_person", "not_person")}
        return replace(self, **masks)


def _cells_at(points: Sequence[Sequence[float]], grid: Grid, size: Sequence[int]) -> Mask:
    cells = np.zeros(grid.shape, bool)
    for x, y in points:
        if x >= size[1] or y >= size[0]:
            raise InputError(f"hints: the point [{x:g}, {y:g}] is outside the {size[1]}x{size[0]} frame")
        row, column = np.clip((y - grid.top, x - grid.left), 0, (grid.height - 1, grid.width - 1)) // grid.cell
        cells[int(row), int(column)] = True
    return cells


def _patches(picture: Floats, points: Mask, avoid: Mask) -> Mask:
    """Round each point, the widest patch of about its colour that keeps clear of `avoid`."""
    patches = points.copy()
    for place in np.argwhere(points & ~avoid):
        seed = np.zeros_like(points)
        seed[tuple(place)] = True
        apart = np.abs(picture - picture[seed]).max(-1)
        widening = (joined(apart <= levels, seed) for levels in (16, 10, 6, 3, 1))
        patches |= next((patch for patch in widening if not (patch & avoid).any()), seed)
    return patches


def _crept(picture: Floats, cells: Mask, avoid: Mask) -> Mask:
    """`cells`, continued through neighbours of the same colour, which stops them at the person's outline."""
    same_below, same_right = (np.abs(np.diff(picture, axis=axis)).max(-1) < 5 for axis in (0, 1))
    for _ in range(2 * _MASK_SLACK):
        more = cells.copy()
        more[1:] |= cells[:-1] & same_below
        more[:-1] |= cells[1:] & same_below
        more[:, 1:] |= cells[:, :-1] & same_right
        more[:, :-1] |= cells[:, 1:] & same_right
        cells = more & ~avoid
    return cells


def _over_cells(picture: Tensor | None, grid: Grid, size: Sequence[int]) -> Floats | None:
    """The cells' means of a picture (3, h, w) that is stretched over the frame."""
    if picture is None:
        return None
    framed = cv2.resize(picture.permute(1, 2, 0).contiguous().numpy(), (size[1], size[0]), interpolation=cv2.INTER_AREA)
    inside = framed[grid.top :, grid.left :][: grid.height, : grid.width]
    whole = np.pad(inside, ((0, -grid.height % grid.cell), (0, -grid.width % grid.cell), (0, 0)), "edge")
    return cv2.resize(whole, grid.shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)
