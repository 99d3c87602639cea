"""A user's hints, as corrections to the unhinted matte of the frames that they are on. What is right is left alone.

They are worked out once, on the host, on pairs of cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.thumbnails import thumbnails
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.features import halved
from dxm2vts.segmentation.plate.regions import Floats, Mask, grown, joined, parts_of, shrunk, surround

_CERTAIN = 8.0  # as a logit


@dataclass(frozen=True)
class FirstLook:
    """A frame, keyed by itself and without hints."""

    picture: Floats  # (h, w, 3), in levels
    alpha: Floats
    surely_person: Mask  # says the person prior, if it was asked
    surely_backdrop: Mask
    faces: Mask

    @classmethod
    def of(cls, thumbnail: Tensor, alpha: Tensor, prior: Tensor | None) -> Self:
        picture, cover = halved(thumbnail)[0, :3].permute(1, 2, 0).cpu().numpy(), halved(alpha)[0, 0].cpu().numpy()
        person, face = np.zeros((2, *cover.shape)) if prior is None else prior[0].cpu().numpy()
        return cls(picture, cover, person > limit.SURE_PRIOR, person < -limit.SURE_PRIOR, face > 0)

    @property
    def kept(self) -> Mask:
        return self.alpha > 0.5


@dataclass(frozen=True)
class Correction:
    """The hints on one frame."""

    number: int
    picture: Tensor  # (1, 3, h, w): that frame
    verdict: Tensor  # (1, 1, h, w): 1 on the person, -1 off them, and 0 where the hints change nothing
    pins: Tensor  # likewise, round the points of a later frame where they change nothing
    parts: Tensor  # (2, P, h, w): each patch that a later frame adds to the person, and the person round it
    cut: float  # the share of the picture that they take out of the person
    is_suspect: bool  # enough to ask the user, if not to doubt the matte

    @classmethod
    def read(
        cls, number: int, hints: Hints, look: FirstLook, grid: Grid, size: Sequence[int], device: torch.device
    ) -> Self | None:
        """None if they change nothing. `size` is the frame's height and width."""
        on_person, on_backdrop = (_cells_at(points, grid, size) for points in (hints.person, hints.backdrop))
        rim = surround(*look.kept.shape) > 0
        outside = on_backdrop | _of_usual_hue(look.picture, rim) & ~grown(on_person, 2 * limit.PRIOR_SLACK)
        added = _patches(look.picture, on_person, ~look.kept, look.surely_backdrop, outside)
        # A garment that was only partly kept is made opaque, but for the outline, whose softness is right.
        inner = shrunk(grown(look.kept | added), limit.PRIOR_SLACK + 1)
        garments = grown(_patches(look.picture, on_person, inner, look.surely_backdrop, on_backdrop)) & inner
        added |= joined(garments, look.alpha < limit.HINT_OPAQUE)
        removed = _patches(look.picture, on_backdrop, look.kept, look.surely_person, on_person | added)
        for colour in hints.colours:
            alike = np.abs(look.picture - colour).max(-1) < limit.HINT_COLOUR
            removed |= joined(alike & ~look.surely_person, rim) & look.kept
        if (mask := thumbnail_of(hints.picture("mask"), grid, size)) is not None:
            inside = halved(mask)[0, :3].amax(0).numpy() > 127
            if not inside.any():
                raise InputError("hints: the rough mask marks nobody; the person should be white")
            slack = max(1, round(limit.HINT_MASK_SLACK * np.sqrt(inside.size)))
            core = shrunk(inside, slack)
            # A rough mask fills small gaps by accident, so it restores only large pieces.
            added |= _large(core & (look.alpha < limit.HINT_OPAQUE)) & ~on_backdrop
            removed |= _crept(look.picture, look.kept & ~grown(inside, slack), core | look.surely_person, 2 * slack)
        removed &= ~added & ~on_person
        if not (number or added.any() or removed.any()):
            return None
        added, removed = added | _slivers(~look.kept, added), removed | _slivers(look.kept, removed)
        # Among its neighbours, a later frame may have a fault that it does not have by itself.
        sides = (on_person, inner & ~removed), (on_backdrop, ~grown(look.kept | added, limit.PRIOR_SLACK + 1))
        held, cleared = (grown(points & side, limit.HINT_PIN) & side & bool(number) for points, side in sides)
        verdicts = added.astype(np.float32) - removed, held.astype(np.float32) - cleared
        planes = upload(np.stack([*look.picture.transpose(2, 0, 1), *verdicts])[None], device)
        picture, verdict, pins = planes.split([3, 1, 1], 1)
        parts = upload(_ringed(added & bool(number), look.kept), device)
        cut, suspect = _cut(look, removed), _may_cut(look, removed, on_backdrop)
        return cls(number, picture, verdict, pins, parts, cut, cut > limit.HINT_CUT[1] or suspect)

    def standing(self, pictures: Tensor, apart: Tensor) -> Tensor:
        """The verdict where `pictures`, which are `apart` (N, 1, 1, 1) frames from this one, look as it does."""
        gain = ((pictures + 4) / (self.picture + 4)).flatten(2).quantile(0.5, dim=2)[..., None, None]
        expected = gain * self.picture
        same = ((pictures - expected).abs() < limit.SAME_NOISE + limit.SAME_DRIFT * expected).all(1, keepdim=True)
        verdict = torch.where(self.verdict == 0, self.pins * (apart <= limit.HINT_PIN_FRAMES), self.verdict) * same
        # A hole has the backdrop's colour, so it looks the same once the person has left. What was round it does not.
        for patch, ring in self.parts.unbind(1):
            verdict = verdict * (1 - patch * (2 * (ring * same).sum((1, 2, 3), keepdim=True) < ring.sum()))
        return verdict


@dataclass(frozen=True)
class Constraints:
    corrections: Sequence[Correction]

    @property
    def cut(self) -> float:
        return max(correction.cut for correction in self.corrections)

    def applied(self, logits: Tensor, small: Tensor, numbers: Sequence[int]) -> Tensor:
        """The person's `logits` (N, 1, ...), overruled where the thumbnails `small` still look as they did."""
        return _certain(logits, self._standing(small, numbers))

    def overruled(self, logits: Tensor, risk: Tensor, small: Tensor, numbers: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Also the logits of being wrong, which are left only where the user has not said what is right."""
        verdict = self._standing(small, numbers)
        return _certain(logits, verdict), risk.masked_fill(verdict != 0, -_CERTAIN)

    def _standing(self, small: Tensor, numbers: Sequence[int]) -> Tensor:
        """Where two frames' hints disagree, the nearer in time wins."""
        pictures = halved(small[:, :3])
        verdict, nearest = torch.zeros_like(pictures[:, :1]), torch.full_like(pictures[:, :1], torch.inf)
        times = upload(np.array(numbers, np.float32), small.device)[:, None, None, None]
        for correction in self.corrections:
            apart = (times - correction.number).abs()
            own = correction.standing(pictures, apart)
            wins = (own != 0) & (apart < nearest)
            verdict, nearest = torch.where(wins, own, verdict), torch.where(wins, apart, nearest)
        return verdict


def _certain(logits: Tensor, verdict: Tensor) -> Tensor:
    verdict = F.interpolate(verdict, logits.shape[2:])
    return torch.where(verdict == 0, logits, _CERTAIN * verdict)


def _ringed(patches: Mask, person: Mask) -> Floats:
    count, parts = parts_of(patches)
    found = np.zeros((2, count - 1, *patches.shape), np.float32)
    for index in range(1, count):
        found[:, index - 1] = parts == index, grown(parts == index, 2) & person & ~patches
    return found


def thumbnail_of(picture: Tensor | None, grid: Grid, size: Sequence[int]) -> Tensor | None:
    """For a hint's picture (3, h, w), which is stretched over the frame."""
    if picture is None:
        return None
    framed = F.interpolate(picture[None].float(), tuple(size), mode="bilinear", antialias=True)
    return thumbnails(framed.round().byte().contiguous(), grid)


def _cells_at(points: Sequence[Sequence[float]], grid: Grid, size: Sequence[int]) -> Mask:
    cells = np.zeros([side // 2 for side in grid.shape], bool)
    for x, y in points:
        if x >= size[1] or y >= size[0]:
            raise InputError(f"hints: the point [{x:g}, {y:g}] is outside the {size[1]}x{size[0]} frame")
        row, column = np.clip((y - grid.top, x - grid.left), 0, (grid.height - 1, grid.width - 1)) // (2 * grid.cell)
        cells[int(row), int(column)] = True
    return cells


def _patches(picture: Floats, points: Mask, side: Mask, rightly: Mask, avoid: Mask) -> Mask:
    """Round each point that lies on the wrong `side`, the widest patch of about its colour that keeps off `avoid`.

    A patch spreads over cells that the prior puts `rightly` on that side only from a point on one of them.
    """
    patches = np.zeros_like(points)
    for place in np.argwhere(points & side):
        seed = np.zeros_like(points)
        seed[tuple(place)] = True
        apart = np.abs(picture - picture[seed]).max(-1)
        room = side if rightly[seed].any() else side & ~rightly
        widening = (joined(room & (apart <= levels), seed) for levels in limit.HINT_PATCH)
        patches |= next((patch for patch in widening if not (patch & avoid).any()), seed)
    return patches


def _of_usual_hue(picture: Floats, cells: Mask) -> Mask:
    """Of `cells`, those that are like most of them, light aside: the backdrop, and not a thing held before it."""
    hues = picture * (128 / (picture.mean(-1, keepdims=True) + 1))
    return cells & (np.abs(hues - np.median(hues[cells], axis=0)).max(-1) < 2 * limit.HINT_COLOUR)


def _crept(picture: Floats, cells: Mask, avoid: Mask, steps: int) -> Mask:
    """`cells`, continued through neighbours of the same colour, which stops them at the person's outline."""
    same_below, same_right = (np.abs(np.diff(picture, axis=axis)).max(-1) < limit.SAME_NOISE for axis in (0, 1))
    for _ in range(steps):
        more = cells.copy()
        more[1:] |= cells[:-1] & same_below
        more[:-1] |= cells[1:] & same_below
        more[:, 1:] |= cells[:, :-1] & same_right
        more[:, :-1] |= cells[:, 1:] & same_right
        cells = cells | more & ~avoid
    return cells


def _large(cells: Mask) -> Mask:
    count, parts = parts_of(cells)
    return cells & (np.bincount(parts.ravel(), minlength=count) > limit.HINT_PIECE * cells.size)[parts]


def _slivers(side: Mask, patches: Mask) -> Mask:
    """What is left of a thing's blurred edge once its colour has changed sides."""
    rest = side & ~patches
    return rest & ~grown(shrunk(rest)) & grown(patches, 2)


def _may_cut(look: FirstLook, removed: Mask, points: Mask) -> bool:
    """Without the prior, a head is no different from a poster that touches the body."""
    if look.surely_person.any():
        return bool((points & removed & look.surely_person).any())
    return bool((grown(joined(removed, points)) & look.kept & ~removed).any())


def _cut(look: FirstLook, removed: Mask) -> float:
    """A piece is cut from the person if it touches what is left, and the prior vouches for it or they surround it.

    One with a whole face of its own, while another stays, is somebody else.
    """
    count, pieces = parts_of(removed)
    left, area = look.kept & ~removed, 0
    for piece in (pieces == index for index in range(1, count)):
        company = (joined(look.faces, piece) <= piece).all() and 0 < (look.faces & piece).sum() < look.faces.sum()
        if (border := left[grown(piece) & ~piece]).any() and not company:
            area += int((piece if border.mean() > limit.HINT_ENCLOSED else piece & look.surely_person).sum())
    return area / removed.size
