"""Records -> the passes over the pixels, each with a row of parameters for every frame of every clip."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dxm2vts.ops import blur, colour, noise, warp
from dxm2vts.ops.jpeg import jpeg
from dxm2vts.ops.resize import resize
from dxm2vts.synthesis import geometry, light
from dxm2vts.synthesis.geometry import value
from dxm2vts.synthesis.record import Record, tidies

# Video often has blank strips along its edges, so the body's cut can lie this share of the frame inside them.
_MARGIN_X, _MARGIN_Y = 0.022, 0.004
_SHOULDER_SLOPE, _SHOULDER_RADIUS = 0.5, 0.09  # the radius as a share of the height
_TAP_SPACING = 1.75  # pixels between the samples of the longest curved streak


class Pass(NamedTuple):
    operation: Callable[..., Tensor]
    tables: tuple[np.ndarray, ...]
    active: np.ndarray  # bool (N,): the frames that it changes


def run(passes: Iterable[Pass], frames: Tensor, span: slice) -> Tensor:
    """`frames`, which are the `span` of those planned for, after `passes`."""
    for operation, tables, active in passes:
        if active[span].any():
            frames = operation(frames, *[table[span] for table in tables])
    return frames


class Passes:
    """For clips of one size and length, joined in time. Without a matte (`keyed`), the frame counts as the person."""

    def __init__(self, records: Sequence[Record], first: Sequence[int], times: Sequence[np.ndarray], keyed: bool):
        self._records, self._first, self._times = records, first, times
        self._size, self._used = records[0]["size"], set().union(*map(geometry.in_use, records))
        self._shaken = self._any(*geometry.CAMERA)
        self.on_person: list[Pass] = []  # in the source's coordinates; also for the alpha
        if self._any("blend_fields"):
            taps = self._each(lambda record: blur.field_taps(record.get("blend_fields", 0)))
            self.on_person.append(Pass(blur.convolve, (taps,), taps[:, 1, 2] > 0))
        self.views: np.ndarray | None = None
        if self._shaken or self._any("person_blur", "mirror", *geometry.PLACEMENT):
            self._plan_person(keyed)
        self.grades = (
            self._join(light.person_grades) if self._any("side_light", "match_light", *light.BALANCE) else None
        )
        self.matching = self._column("match_light") if keyed and self._any("match_light") else None
        self.likeness = self._column("match_camera") if keyed and self._any("match_camera") else None
        self.grain = self._keys("noise") ^ 0x5555 if self.likeness is not None else np.empty(0)
        self.tidies = tidies(records[0])
        self.on_background = list(self._background_passes()) if keyed else []

    @property
    def changes_person(self) -> bool:
        return bool(self.on_person) or self.views is not None or self.grades is not None

    def _any(self, *keys: str) -> bool:
        return not self._used.isdisjoint(keys)

    def _column(self, key: str) -> np.ndarray:
        return self._each(lambda record: [value(record, key)]).astype(np.float32)

    def _each(self, of_clip: Callable[[Record], object]) -> np.ndarray:
        return np.array([of_clip(record) for record in self._records]).repeat(len(self._times[0]), 0)

    def _join(self, of_frames: Callable[[Record, np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate([of_frames(*clip) for clip in zip(self._records, self._times, strict=True)])

    def _motions(self, key: str) -> np.ndarray:
        return self._each(lambda record: geometry.motion(record, record.get(key, {})))

    def _plan_person(self, keyed: bool) -> None:
        views = self._join(geometry.person_views)
        # A much smaller person would shimmer.
        sigmas = self._each(lambda record: 0.5 * math.sqrt(max(value(record, "scale") ** -2 - 2.5, 0)))
        self.on_person += _gaussian(sigmas)
        smear = 3 * sigmas  # Blurs spread the blank strips inwards.
        if self._shaken or self._any("person_blur"):
            filmed = self._join(lambda record, t: geometry.camera_motions(record, t, 1 - value(record, "tracking")))
            motions = (views @ (filmed + self._motions("person_blur")) @ np.linalg.inv(views)).round(9)
            self.on_person += _motion_blur(motions, self._size)
            smear += geometry.longest_streak(motions, self._size) / 2
        if any(map(geometry.moves, self._records)):
            self.views = person_table(self._records, views, keyed, smear)

    def _background_passes(self) -> Iterator[Pass]:
        yield from self._defocus("background_defocus")
        if self._shaken:
            views = warp.views(self._join(geometry.camera_views))
            yield Pass(warp.warp, (views,), self._each(geometry.camera_moves))
        if self._shaken or self._any("background_blur"):
            yield from _motion_blur(self._join(geometry.camera_motions) + self._motions("background_blur"), self._size)

    def on_frame(self) -> Iterator[Pass]:
        """Worked out one at a time, so that a GPU is busy with one pass while the host plans the next."""
        if self._any("gain", "temperature", "flicker", "gamma"):
            grades = self._join(light.frame_grades)
            yield Pass(colour.grade, (grades,), (grades != light.NEUTRAL).any(1))
        yield from self._defocus("defocus")
        for key, direction in (("horizontal_blur", (1.0, 0.0)), ("vertical_blur", (0.0, 1.0))):
            if self._any(key):
                yield from _streaks(self._column(key) * np.array(direction))
        if self._any("zoom_blur"):
            zooms = self._each(lambda record: geometry.motion(record, {"scale": value(record, "zoom_blur")}))
            yield from _motion_blur(zooms, self._size)
        if self._any("affine_blur"):
            yield from _motion_blur(self._motions("affine_blur"), self._size)
        if self._any("resolution", "noise", "jpeg_quality"):
            sizes = self._each(
                lambda record: [min(n, max(2, round(n * value(record, "resolution")))) for n in self._size]
            )
            tables = (sizes, self._keys("noise"), self._column("noise"), self._column("jpeg_quality").round())
            yield Pass(_record, tables, np.ones(len(sizes), bool))
        if self._any("salt_and_pepper"):
            shares = self._column("salt_and_pepper")
            yield Pass(noise.salt_and_pepper, (self._keys("salt_and_pepper"), shares), shares[:, 0] > 0)

    def _defocus(self, key: str) -> list[Pass]:
        """A disc's spread along an axis is a quarter of its diameter."""
        return _gaussian(self._column(key)[:, 0] / 4) if self._any(key) else []

    def _keys(self, kind: str) -> np.ndarray:
        seeds = self._each(lambda record: 2 * record["noise_seed"] + (kind == "noise"))
        return noise.frame_keys(seeds, np.add.outer(self._first, np.arange(len(self._times[0]))).ravel())


def person_table(
    records: Sequence[Record], views: np.ndarray, keyed: bool, smear: np.ndarray | float = 0.0
) -> np.ndarray:
    """The clips' `views` for `ops.warp`. A `keyed` body is carried on past the source's edges, where they show."""
    if not keyed:
        return warp.views(views)
    height, width = records[0]["size"]
    edges = np.empty((len(views), 4))
    edges[:, 0] = np.minimum(math.ceil(_MARGIN_X * width) + smear, (width - 1) / 4)
    edges[:, 1] = min(math.ceil(_MARGIN_Y * height), (height - 1) / 4)
    edges[:, 2:] = _SHOULDER_SLOPE, 1 / (2 * _SHOULDER_RADIUS * height)
    moved = np.array([geometry.displaces(record) for record in records]).repeat(len(views) // len(records))
    return warp.views(views, edges * moved[:, None])


def _gaussian(sigmas: np.ndarray) -> list[Pass]:
    axes = (0, 1) if sigmas.any() else ()
    return [Pass(blur.convolve, (blur.gaussian_taps(sigmas, axis),), sigmas > 0) for axis in axes]


def _streaks(streaks: np.ndarray) -> Iterator[Pass]:
    if streaks.any():
        yield Pass(blur.convolve, (blur.streak_taps(np.ascontiguousarray(streaks)),), np.asarray(streaks.any(1)))


def _motion_blur(motions: np.ndarray, size: list[int]) -> Iterator[Pass]:
    """A shift is one convolution. Other motions take n passes of three samples, which sum 3**n along every path."""
    curved = np.asarray(motions[:, :2, :2].any((1, 2)))
    yield from _streaks(motions[:, :2, 2] * ~curved[:, None])
    if curved.any():
        samples = np.maximum(geometry.longest_streak(motions, size) / _TAP_SPACING, 3)
        passes = np.ceil(np.log(samples) / math.log(3) - 1e-9) * curved
        for number in range(1, int(passes.max()) + 1):
            steps = motions * (passes >= number)[:, None, None] / 3**number
            views = geometry.exponential(np.stack([-steps, steps], 1))
            yield Pass(warp.warp, (warp.views(views),), passes >= number)


def _record(frames: Tensor, sizes: np.ndarray, keys: np.ndarray, sigmas: np.ndarray, qualities: np.ndarray) -> Tensor:
    """As a camera does it: noise and compression happen at the sensor's own size."""
    parts, start = [], 0
    for (size, compressed), alike in groupby(zip(sizes.tolist(), qualities[:, 0] > 0, strict=True)):
        span = slice(start, start := start + len(list(alike)))
        part = resize(frames[span], size)
        if sigmas[span].any():
            part = noise.add_noise(part, keys[span], sigmas[span])
        if compressed:
            part = jpeg(part, qualities[span, 0])
        parts.append(resize(part, frames.shape[2:]))
    return parts[0] if len(parts) == 1 else torch.cat(parts)
