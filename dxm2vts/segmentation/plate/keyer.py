"""One clip's way through the keyer: thumbnails, shots, keyframes, coarse alpha, pixels, confidence."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.matte import Matte
from dxm2vts.ops.batches import in_batches
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.planar import empty, planar
from dxm2vts.ops.steady import steady
from dxm2vts.ops.thumbnails import thumbnails
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate import confidence
from dxm2vts.segmentation.plate.clean_plate import stored
from dxm2vts.segmentation.plate.coarse import Coarse, coarse
from dxm2vts.segmentation.plate.colour_prior import colour_prior
from dxm2vts.segmentation.plate.constraints import Constraints, FirstLook, thumbnail_of
from dxm2vts.segmentation.plate.keyframes import more_keyframes
from dxm2vts.segmentation.plate.prior import person_prior
from dxm2vts.segmentation.plate.refining import maps_of, refine
from dxm2vts.segmentation.plate.shot import Shot
from dxm2vts.segmentation.plate.strips import picture_grid

_BATCH_CELLS = 260_000  # of a CPU's batch: enough to outweigh Python, and few enough to stay in the cache


@dataclass(frozen=True)
class Stretch:
    """The frames of a window that lie in one shot."""

    frames: slice
    shot: Shot
    gain: Tensor  # (N, 3)
    batches: dict[int, Coarse]  # by their first frame in the stretch
    trust: confidence.Trust


@contextmanager
def _plainly(device: torch.device) -> Iterator[None]:
    """The caller may be a training step, whose modes would change the result, and which other threads do not share."""
    with torch.inference_mode(False), torch.autocast(device.type, enabled=False):
        yield


class Keyer:
    """Keys one clip in order, a window at a time."""

    def __init__(self, opening: Tensor, hints: Hints, knows_people: bool) -> None:
        """`opening` is the first window. Without `knows_people`, a guess from colour stands in for the prior."""
        self._grid, self._knows_people = picture_grid(opening), knows_people
        self._batch = max(1, _BATCH_CELLS // (self._grid.shape[0] * self._grid.shape[1]))
        self._done = 0
        self._constraints: Constraints | None = None
        with _plainly(opening.device):
            self._begin(planar(opening[:1]), hints)

    def key(self, frames: Tensor) -> Matte:
        with _plainly(frames.device):
            frames = planar(frames)
            alpha = empty((len(frames), *frames.shape[2:]), frames)
            if self._grid[2:4] != frames.shape[2:]:
                alpha.zero_()
            trusts, plates, gains = [], [], []
            for stretch in self._stretches(frames):
                self._refine(stretch, frames[stretch.frames], alpha[stretch.frames])
                trusts.append(stretch.trust)
                plates.append(stored(stretch.shot.half_plate, stretch.shot.axes, self._grid, frames.shape[2:]))
                gains.append(stretch.gain)
            steady(alpha)
            scene = torch.cat([torch.full((len(gain),), index, dtype=torch.int32) for index, gain in enumerate(gains)])
            backdrop = Backdrop(torch.cat(plates), upload(scene, frames.device), torch.cat(gains))
            method = "auto" if self._knows_people else "plate"
            return Matte(alpha, *confidence.verdicts(trusts, frames.device), backdrop, method=method)

    def assess(self, frames: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's confidence and doubt, for another method's mask."""
        with _plainly(frames.device):
            top, left, height, width, cell = self._grid
            person, trusts = alpha[:, top : top + height : cell, left : left + width : cell] > 127, []
            for stretch in self._stretches(planar(frames)):
                ours = torch.cat([batch.alpha for batch in stretch.batches.values()])
                trusts.append(stretch.trust | confidence.trust_in_mask(person[stretch.frames], ours))
            return confidence.verdicts(trusts, frames.device)

    def _begin(self, first: Tensor, hints: Hints) -> None:
        """Open the first shot. Hints are read against what the keyer makes of that frame without them."""
        small, size = thumbnails(first, self._grid), first.shape[2:]
        photo = thumbnail_of(hints.picture("empty"), self._grid, size)
        self._photo = None if photo is None else upload(photo, first.device)
        prior = self._ask(first, small)
        self._shot = Shot(0, small, prior, self._knows_people, self._photo)
        if photo is not None and not self._shot.photographed:
            raise InputError("hints: the photo of the empty backdrop does not match the first frame")
        if hints.person or hints.backdrop or hints.colours or hints.mask is not None:
            unhinted = coarse(self._shot, 0, small, self._shot.exposures(small), None).alpha
            look = FirstLook.of(small, unhinted, prior if self._knows_people else None)
            self._constraints = Constraints.read(hints, look, self._grid, size, first.device)
            self._shot = Shot(0, small, self._constrained(prior, small), self._knows_people, self._photo)

    def _stretches(self, frames: Tensor) -> Iterator[Stretch]:
        small, start = thumbnails(frames, self._grid), 0
        while start < len(frames):
            if not len(gain := self._shot.exposures(small[start:])):
                first = slice(start, start + 1)
                prior = self._ask(frames[first], small[first])
                self._shot = Shot(self._done, small[first], prior, self._knows_people, self._photo)
                gain = self._shot.exposures(small[start:])
            some = slice(start, start := start + len(gain))
            self._shot.forget_before(self._done)
            yield Stretch(some, self._shot, gain, *self._settle(frames[some], small[some], gain))
            self._done += len(gain)

    def _settle(self, frames: Tensor, small: Tensor, gain: Tensor) -> tuple[dict[int, Coarse], confidence.Trust]:
        """Coarse alpha, with the prior asked about more frames for as long as some need it."""
        shot, first = self._shot, self._done

        def batch(some: slice) -> tuple[int, Coarse]:
            return some.start, coarse(shot, first + some.start, small[some], gain[some], self._constraints)

        while True:
            batches = dict(in_batches(batch, small, self._batch))
            measures = confidence.Measures(*torch.cat([part.measures for part in batches.values()]).cpu().numpy().T)
            asked = [keyframe.number - first for keyframe in shot.keyframes]
            if not (self._knows_people and (more := more_keyframes(asked, measures))):
                return batches, confidence.trust_in(measures, shot, self._constraints.cut if self._constraints else 0)
            picked = upload(torch.tensor(more), frames.device)
            priors = self._ask(frames[picked], small[picked])
            shot.add([first + index for index in more], shot.features(small[picked], gain[picked]), priors)

    def _ask(self, frames: Tensor, small: Tensor) -> Tensor:
        return self._constrained(person_prior(frames, self._grid) if self._knows_people else colour_prior(small), small)

    def _constrained(self, prior: Tensor, small: Tensor) -> Tensor:
        if self._constraints is None:
            return prior
        return torch.cat([self._constraints.applied(prior[:, :1], small), prior[:, 1:]], 1)

    def _refine(self, stretch: Stretch, frames: Tensor, alpha: Tensor) -> None:
        plate, axes = stretch.shot.half_plate, stretch.shot.frame_axes(stretch.gain)

        def batch(some: slice) -> None:
            found = stretch.batches[some.start]
            maps = maps_of(found.alpha, found.context, axes[some], plate, self._grid.cell)
            refine(frames[some], self._grid, maps, alpha[some])

        in_batches(batch, frames, self._batch)
