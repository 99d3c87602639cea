"""Reading a protocol's pictures in batches, so that memory does not grow with the corpus."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from dxm2vts.corpus import sidecars
from dxm2vts.corpus.points import rank_as_points, read_coordinates
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.media import Decoding, Video
from dxm2vts.verification.protocol import Picture

_Each = TypeVar("_Each", np.ndarray, Tensor)
_MOST_PIXELS, _MOST_FRAMES = 8_000_000, 128
_SMALLEST_SIDE = 16
_is_of_eyes = sidecars.among([".pos", ".eye"])


@dataclass(frozen=True)
class Excerpt:
    """The frames of a picture that are used."""

    picture: Picture
    video: Video
    numbers: np.ndarray
    marks: np.ndarray | None  # the user's points in every frame up to the last used, (T, 2 or 5, 2)


@dataclass(frozen=True)
class Batch:
    excerpts: tuple[Excerpt, ...]
    frames: Tensor  # uint8 (N, 3, H, W): those of one picture after another
    eyes: np.ndarray | None  # (N, 2 or 5, 2): x and y in pixels, the eyes first
    alpha: Tensor | None = None  # uint8 (N, H, W), where the person is

    @property
    def pictures(self) -> tuple[Picture, ...]:
        return tuple(excerpt.picture for excerpt in self.excerpts)

    @property
    def owners(self) -> Tensor:
        """(N,): the number of each frame's picture."""
        counts = torch.tensor([len(excerpt.numbers) for excerpt in self.excerpts])
        return torch.repeat_interleave(counts).to(self.frames.device)

    @property
    def middles(self) -> list[int]:
        """The place of each picture's middle frame."""
        return [int(own[len(own) // 2]) for own in self.split(np.arange(len(self.frames)))]

    def split(self, rows: _Each) -> list[_Each]:
        """Views of each picture's part of something that has a row for each frame."""
        return [rows[a:b] for a, b in pairwise(np.cumsum([0, *(len(excerpt.numbers) for excerpt in self.excerpts)]))]


class PictureReader:
    """Calling it on some of `pictures` gives them in order, in batches of one size. Eye files are found at once.

    A clip gives the middle frames of so many equal parts as `frames` says.
    """

    def __init__(
        self,
        pictures: Iterable[Picture],
        eyes: PathLike | None,
        device: torch.device,
        frames: int,
        decoding: Decoding,
        registration: str,
    ) -> None:
        self.device, self.decoding, self.frames = device, decoding, frames
        self._count, self._files = 5 if registration == "arcface" else 2, {}
        self.notes: dict[tuple[str, str], None] = {}  # a picture's name, and a note on it
        if eyes is not None:
            pictures = list(pictures)
            what, rank = ("five points", rank_as_points) if self._count == 5 else ("eye positions", _is_of_eyes)
            files = sidecars.one_each(eyes, [str(picture.path) for picture in pictures], what, rank)
            self._files = dict(zip(pictures, map(Path, files), strict=True))

    def __call__(self, pictures: Iterable[Picture]) -> Iterator[Batch]:
        for (height, width), alike in groupby(map(self._excerpt, pictures), lambda each: _size(each.video)):
            most, held = min(_MOST_FRAMES, _MOST_PIXELS // (height * width)), list[Excerpt]()
            for excerpt in alike:
                held.append(excerpt)
                if sum(len(each.numbers) for each in held) >= most:
                    yield self._batch(held)
                    held = []
            if held:
                yield self._batch(held)

    def used(self, video: Video) -> np.ndarray:
        length = 1 if video.info.is_still else len(video)
        count = min(self.frames, length)
        return (2 * np.arange(count) + 1) * length // (2 * count)

    def _excerpt(self, picture: Picture) -> Excerpt:
        video = self.decoding.open(picture.path)
        height, width = _size(video)
        if min(height, width) < _SMALLEST_SIDE:
            raise InputError(f"{picture.path}: {width}x{height} pixels are too few to show a face")
        numbers, notes, marks = self.used(video), video.notes, None
        notes += [f"has fewer than the {self.frames} frames asked for"] * (len(numbers) < self.frames)
        if picture in self._files:
            marks = self._marks(self._files[picture], video)
            notes += ["has its eyes marked once, for all its frames"] * (len(marks) == 1 < len(numbers))
            marks = np.broadcast_to(marks[: numbers[-1] + 1], (numbers[-1] + 1, *marks.shape[1:]))
            if ((marks[numbers, :2] < 0) | (marks[numbers, :2] > (width, height))).any():
                raise InputError(f"{self._files[picture]}: an eye lies outside the {width}x{height} picture")
        self.notes |= dict.fromkeys((picture.name, note) for note in notes)
        return Excerpt(picture, video, numbers, marks)

    def _marks(self, path: Path, video: Video) -> np.ndarray:
        if video.info.is_still or video.stored_length == 1:
            return read_eyes(path, 1, self._count)
        with suppress(InputError):
            return read_eyes(path, 1, self._count)
        return read_eyes(path, video.stored_length, self._count)[video.stored_numbers]

    def _batch(self, excerpts: list[Excerpt]) -> Batch:
        frames = torch.cat([excerpt.video.take(excerpt.numbers) for excerpt in excerpts]).to(self.device)
        marks = [excerpt.marks[excerpt.numbers] for excerpt in excerpts if excerpt.marks is not None]
        return Batch(tuple(excerpts), frames, np.concatenate(marks) if marks else None)


def read_eyes(path: Path, frames: int = 1, count: int = 2) -> np.ndarray:
    """(frames, count, 2): the two eyes, or those, the nose tip and the mouth's corners, as `from_the_left` has them."""
    points = read_coordinates(path, frames)
    if points.shape[1] != count:
        wanted = "four numbers: x and y of one eye, then of the other" if count == 2 else "five points"
        raise InputError(f"{path}: expected {wanted}")
    apart = np.linalg.norm(points[:, 0] - points[:, 1], axis=1)
    if (apart < 2).any() or np.isnan(apart).all():
        raise InputError(f"{path}: the eyes must be at two different places, in pixels")
    return from_the_left(points)


def from_the_left(points: np.ndarray) -> np.ndarray:
    """Two or five points (T, K, 2), with the one of each pair first that lies further left in the picture."""
    return np.where(points[:, :1, :1] > points[:, 1:2, :1], points[:, [1, 0, 2, 4, 3][: points.shape[1]]], points)


def _size(video: Video) -> tuple[int, int]:
    return video.info.height, video.info.width
