"""Reading a protocol's pictures in batches, so that memory does not grow with the corpus."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dxm2vts.corpus import sidecars
from dxm2vts.corpus.points import read_coordinates
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.media import Video
from dxm2vts.verification.protocol import Picture

_MOST_PIXELS, _MOST_PICTURES = 8_000_000, 128
_SMALLEST_SIDE = 16


@dataclass(frozen=True)
class Batch:
    pictures: tuple[Picture, ...]
    frames: Tensor  # uint8 (N, 3, H, W)
    aspects: tuple[float, ...]  # Of the pixels.
    eyes: np.ndarray | None  # (N, 2, 2), x and y in pixels


class PictureReader:
    """Calling it on some of `pictures` gives them in order, in batches of one size. Eye files are checked at once."""

    def __init__(self, pictures: Iterable[Picture], eyes: PathLike | None, device: torch.device) -> None:
        self._device = device
        pictures = list(pictures)
        paths = [str(picture.path) for picture in pictures]
        files = (
            [] if eyes is None else sidecars.one_each(eyes, paths, "eye positions", sidecars.among([".pos", ".eye"]))
        )
        self._eye_files = dict(zip(pictures, map(Path, files), strict=False))
        self._eyes = {picture: read_eyes(path) for picture, path in self._eye_files.items()}

    def __call__(self, pictures: Iterable[Picture]) -> Iterator[Batch]:
        loaded = ((picture, *self._read(picture)) for picture in pictures)
        for (_, height, width), alike in groupby(loaded, key=lambda item: item[1].shape):
            count = min(_MOST_PICTURES, max(1, _MOST_PIXELS // (height * width)))
            while items := list(islice(alike, count)):
                part, frames, aspects = zip(*items, strict=True)
                eyes = np.stack([self._eyes[picture] for picture in part]) if self._eyes else None
                yield Batch(part, torch.stack(frames).to(self._device), aspects, eyes)

    def _read(self, picture: Picture) -> tuple[Tensor, float]:
        video = Video(picture.path)
        frame = video.take([0 if video.info.is_still else len(video) // 2])[0]
        height, width = frame.shape[1:]
        if min(height, width) < _SMALLEST_SIDE:
            raise InputError(f"{picture.path}: {width}x{height} pixels are too few to show a face")
        if picture in self._eyes and ((self._eyes[picture] < 0) | (self._eyes[picture] > (width, height))).any():
            raise InputError(f"{self._eye_files[picture]}: an eye lies outside the {width}x{height} picture")
        return frame, float(video.info.aspect)


def read_eyes(path: Path) -> np.ndarray:
    """The two eyes as rows of (x, y), the one further left in the picture first, whichever the file has first."""
    [eyes] = read_coordinates(path, frames=1)
    if len(eyes) != 2:
        raise InputError(f"{path}: expected four numbers: x and y of one eye, then of the other")
    if not np.linalg.norm(eyes[0] - eyes[1]) >= 2:
        raise InputError(f"{path}: the eyes must be at two different places, in pixels")
    return eyes[eyes[:, 0].argsort()]
