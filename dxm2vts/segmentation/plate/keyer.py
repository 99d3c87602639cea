"""One clip's way through the keyer: thumbnails, shots, keyframes, coarse alpha, pixels, confidence."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.batches import in_batches
from dxm2vts.backend.modes import plainly
from dxm2vts.errors import InputError
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.matte import Matte
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.planar import empty, planar
from dxm2vts.ops.steady import steady
from dxm2vts.ops.thumbnails import thumbnails
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate import confidence, inbetweens
from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.clean_plate import stored
from dxm2vts.segmentation.plate.coarse import Coarse, coarse
from dxm2vts.segmentation.plate.colour_prior import colour_prior
from dxm2vts.segmentation.plate.constraints import Constraints, Correction, FirstLook, thumbnail_of
from dxm2vts.segmentation.plate.keyframes import more_keyframes
from dxm2vts.segmentation.plate.prior import person_prior
from dxm2vts.segmentation.plate.refining import maps_of, refine
from dxm2vts.segmentation.plate.shot import Shot
from dxm2vts.segmentation.plate.spill import soften_rim
from dxm2vts.segmentation.plate.strips import picture_grid

_BATCH_CELLS = 160_000  # of a CPU's batch: enough to outweigh Python, and few enough to stay in the cache


class Stretch(NamedTuple):
    """What is known of the frames of a window that lie in one shot."""

    trust: confidence.Trust
    plate: Tensor  # as a `Backdrop` keeps it
    gain: Tensor  # (N, 3)


@dataclass
class Memory:
    """What hints do not change, by frame and grid. Keyers of one clip may share it, and then skip the prior."""

    priors: dict[tuple[int, Grid], Tensor] = field(default_factory=dict)
    looks: dict[tuple[int, Grid, bool], FirstLook] = field(default_factory=dict)  # with a photo, and without


class Keyer:
    """Keys one clip in order, a window at a time."""

    def __init__(
        self, opening: Tensor, hints: Hints, knows_people: bool, start: int = 0, memory: Memory | None = None
    ) -> None:
        """`opening` is the first window. Without `knows_people`, a guess from colour stands in for the prior.

        To `start` at a later frame, `hints.shown` must hold frame 0 too.
        """
        self._grid, self._knows_people = picture_grid(opening), knows_people
        self._batch = max(1, _BATCH_CELLS // (self._grid.shape[0] * self._grid.shape[1]))
        self._done, self._memory, self._hinted = start, memory or Memory(), list(hints.frames)
        self._constraints: Constraints | None = None
        with plainly(opening.device):
            self._begin(planar(opening[:1]), hints)

    @property
    def may_cut(self) -> bool:
        """Whether a hint seems to cut into the person."""
        return self._constraints is not None and any(one.is_suspect for one in self._constraints.corrections)

    def key(self, frames: Tensor) -> Matte:
        with plainly(frames.device):
            alpha, stretches = self._keyed(planar(frames))
            steady(alpha)
            trusts, plates, gains = zip(*stretches, strict=True)
            scene = torch.cat([torch.full((len(gain),), index, dtype=torch.int32) for index, gain in enumerate(gains)])
            backdrop = Backdrop(torch.cat(plates), upload(scene, frames.device), torch.cat(gains))
            method = "auto" if self._knows_people else "plate"
            return Matte(alpha, *confidence.verdicts(trusts, frames.device), backdrop, method=method)

    def assess(self, frames: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's confidence and doubt, for another method's mask."""
        with plainly(frames.device):
            ours, stretches = self._keyed(planar(frames))
            cells = slice(None), *(slice(side.start, side.stop, self._grid.cell) for side in self._grid.picture)
            lengths = [len(stretch.gain) for stretch in stretches]
            pairs = zip(stretches, alpha[cells].split(lengths), ours[cells].split(lengths), strict=True)
            trusts = [stretch.trust | confidence.trust_in_mask(theirs, own) for stretch, theirs, own in pairs]
            return confidence.verdicts(trusts, frames.device)

    def _begin(self, first: Tensor, hints: Hints) -> None:
        """Open the first shot. Hints are read against what the keyer makes of their frames without them."""
        size, start = first.shape[2:], self._done
        photo = thumbnail_of(hints.picture("empty"), self._grid, size)
        self._photo = None if photo is None else upload(photo, first.device)
        hinted = {0: hints} if hints.person or hints.backdrop or hints.colours or hints.mask is not None else {}
        corrections = []
        for number, given in {**hinted, **hints.frames}.items():
            frame = first if number == start else planar(hints.shown[number][None].to(first.device))
            corrections.append(
                Correction.read(number, given, self._look(number, frame), self._grid, size, first.device)
            )
        if standing := [correction for correction in corrections if correction]:
            self._constraints = Constraints(standing)
        small = thumbnails(first, self._grid)
        self._shot = self._opened(
            start, small, self._constrained(self._remembered(start, first, small), small, [start])
        )

    def _opened(self, number: int, small: Tensor, prior: Tensor) -> Shot:
        shot = Shot(number, small, prior, self._knows_people, self._photo)
        if number == 0 and self._photo is not None and not shot.photographed:
            raise InputError("hints: the photo of the empty backdrop does not match the first frame")
        return shot

    def _look(self, number: int, frame: Tensor) -> FirstLook:
        if (key := (number, self._grid, self._photo is None)) not in self._memory.looks:
            small = thumbnails(frame, self._grid)
            shot = self._opened(number, small, prior := self._remembered(number, frame, small))
            unhinted = coarse(shot, [number], small, shot.exposures(small), None).alpha
            self._memory.looks[key] = FirstLook.of(small, unhinted, prior if self._knows_people else None)
        return self._memory.looks[key]

    def _remembered(self, number: int, frame: Tensor, small: Tensor) -> Tensor:
        if (key := (number, self._grid)) not in self._memory.priors:
            self._memory.priors[key] = self._prior(frame, small)
        return self._memory.priors[key]

    def _keyed(self, frames: Tensor) -> tuple[Tensor, list[Stretch]]:
        alpha = empty((len(frames), *frames.shape[2:]), frames)
        if self._grid[2:4] != frames.shape[2:]:
            alpha.zero_()
        small, start, stretches = thumbnails(frames, self._grid), 0, []
        while start < len(frames):
            if not len(gain := self._shot.exposures(small[start:])):
                first = slice(start, start + 1)
                prior = self._ask(frames[first], small[first], [self._done])
                self._shot = Shot(self._done, small[first], prior, self._knows_people, self._photo)
                gain = self._shot.exposures(small[start:])
            shot, some = self._shot, slice(start, start := start + len(gain))
            shot.forget_before(self._done)
            for number in self._hinted:  # As keyframes, they come out much as they did by themselves.
                if shot.keyframes[-1].number < number and 0 <= (place := number - self._done) < len(gain):
                    pixels, cells, gains = _picked([place], frames[some], small[some], gain)
                    prior = self._constrained(self._remembered(number, pixels, cells), cells, [number])
                    shot.add([number], shot.features(cells, gains), prior)
            while (measures := self._attempt(frames[some], small[some], gain, alpha[some])) is None:
                pass
            trust = confidence.trust_in(measures, shot, self._constraints.cut if self._constraints else 0)
            stretches.append(Stretch(trust, stored(shot.half_plate, shot.axes, self._grid, frames.shape[2:]), gain))
            self._done += len(gain)
        return alpha, stretches

    def _attempt(self, frames: Tensor, small: Tensor, gain: Tensor, alpha: Tensor) -> confidence.Measures | None:
        """Key a stretch into `alpha`, ever more densely. None if it took more keyframes, and so must be begun again."""
        asked = [keyframe.number - self._done for keyframe in self._shot.keyframes]
        ends = sorted({0, len(frames) - 1, *(number for number in asked if number > 0)})
        gaps, calm, rows = list(pairwise(ends)), [], dict[int, np.ndarray]()
        for stride in limit.STRIDES:
            chosen = sorted({*ends, *(number for gap in gaps for number in range(*gap, stride))} - set(rows))
            if not chosen:
                continue
            batches = self._coarse(chosen, small, gain)
            rows.update(zip(chosen, torch.cat([part.measures for part in batches.values()]).cpu().numpy(), strict=True))
            measures = confidence.Measures.between(rows, len(frames))
            if self._knows_people and (more := more_keyframes(asked, measures)):
                pixels, cells, gains = _picked(more, frames, small, gain)
                numbers = [self._done + number for number in more]
                self._shot.add(numbers, self._shot.features(cells, gains), self._ask(pixels, cells, numbers))
                return None
            self._refine(chosen, batches, frames, gain, alpha)
            untried = [(a, b) for a, b in pairwise(sorted(rows)) if b > a + 1 and (a, b) not in calm]
            gaps = inbetweens.restless(untried, alpha, small, self._grid)
            calm += [gap for gap in untried if gap not in gaps]
        inbetweens.interpolate(calm, alpha)
        return measures

    def _coarse(self, chosen: list[int], small: Tensor, gain: Tensor) -> dict[int, Coarse]:
        """In batches, by the place in `chosen` at which each starts."""

        def batch(some: slice) -> tuple[int, Coarse]:
            numbers = [self._done + number for number in chosen[some]]
            cells, gains = _picked(chosen[some], small, gain)
            return some.start, coarse(self._shot, numbers, cells, gains, self._constraints)

        return dict(in_batches(batch, len(chosen), self._batch, small))

    def _refine(
        self, chosen: list[int], batches: dict[int, Coarse], frames: Tensor, gain: Tensor, alpha: Tensor
    ) -> None:
        def batch(some: slice) -> None:
            found, (pixels, gains) = batches[some.start], _picked(chosen[some], frames, gain)
            maps = maps_of(
                found.alpha, found.context, self._shot.frame_axes(gains), self._shot.half_plate, self._grid.cell
            )
            refined = refine(pixels, self._grid, maps)
            if self._shot.is_screen:
                soften_rim(pixels[..., *self._grid.picture], refined, self._shot.colour)
            for number, picture in zip(chosen[some], refined, strict=True):
                alpha[number][self._grid.picture] = picture

        in_batches(batch, len(chosen), self._batch, frames)

    def _prior(self, frames: Tensor, small: Tensor) -> Tensor:
        return person_prior(frames, self._grid) if self._knows_people else colour_prior(small)

    def _ask(self, frames: Tensor, small: Tensor, numbers: list[int]) -> Tensor:
        return self._constrained(self._prior(frames, small), small, numbers)

    def _constrained(self, prior: Tensor, small: Tensor, numbers: list[int]) -> Tensor:
        if self._constraints is None:
            return prior
        person, face = prior.split(1, 1)
        hinted = self._constraints.applied(person, small, numbers)
        # Where it already agrees, a step in its logits would only pass for an edge.
        return torch.cat([torch.where(hinted * person > 0, person, hinted), face], 1)


def _picked(numbers: list[int], *tensors: Tensor) -> list[Tensor]:
    places = upload(torch.tensor(numbers), tensors[0].device)
    return [tensor.index_select(0, places) for tensor in tensors]
