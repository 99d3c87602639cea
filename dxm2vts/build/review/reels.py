"""A clip's source, matte and outputs, as frames to look at."""

import shutil
import tarfile
import tempfile
import threading
from collections.abc import Generator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts import media
from dxm2vts.build.review.clips import Clip, stamp_of
from dxm2vts.corpus.manifest import Row
from dxm2vts.errors import InputError
from dxm2vts.masks.doubt import Doubt, Verdict
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.matte import Matte
from dxm2vts.masks.pairing import as_keyed
from dxm2vts.ops.rim import blend_cleanly

BLOCK = 8  # frames that are read and sent together, as in a mask
GROUNDS = {"black": (0, 0, 0), "white": (255, 255, 255), "grey": (128, 128, 128), "magenta": (255, 0, 255)}


class Reel:
    """Keeps its decoder where it stopped, so that playing never seeks."""

    def __init__(self, video: media.Video, scratch: object = None) -> None:
        self.video, self._scratch, self._lock = video, scratch, threading.Lock()
        self._chunks: Generator[media.Chunk, None, None] | None = None
        self._next, self._recent = -1, dict[int, Tensor]()

    def block(self, index: int) -> Tensor:
        if not 0 <= index * BLOCK < len(self.video):
            raise InputError(f"{self.video.info.path}: has no frame {index * BLOCK}")
        with self._lock:
            if index not in self._recent:
                if self._chunks is None or index != self._next:
                    self._chunks = self.video.chunks(index * BLOCK, length=BLOCK)
                self._next = -1  # A decoder that has failed is not used again.
                if (chunk := next(self._chunks, None)) is None:
                    raise InputError(f"{self.video.info.path}: has no frame {index * BLOCK}")
                self._recent = dict(list(self._recent.items())[-3:]) | {index: chunk.frames}
                self._next = index + 1
            return self._recent[index]

    def frame(self, number: int) -> Tensor:
        if not 0 <= number < len(self.video):
            raise InputError(f"{self.video.info.path}: has no frame {number}")
        return self.block(number // BLOCK)[number % BLOCK].clone()


def source_of(clip: Clip, reader: DxmReader | None) -> media.Video:
    """Decoded as it was for the keyer."""
    if clip.source is None or not clip.source.exists():
        raise InputError("The clip was not found: name its folder with --sources.")
    if clip.decoding is None and reader is not None:
        return as_keyed(clip.source, reader)
    return (clip.decoding or media.Decoding()).open(clip.source, threads=1)


def output_of(clip: Clip, row: Row, scratch: Path) -> Reel:
    """One in a shard is copied under `scratch`, for as long as the reel lives."""
    output = clip.folder / str(row.output)
    if not output.resolve().is_relative_to(clip.folder.resolve()):
        raise InputError(f"{output}: is a link that leads out of the build")
    if row.member is None:
        return Reel(media.Video(output, threads=1))
    scratch.mkdir(parents=True, exist_ok=True)
    folder = tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)
    copy = Path(folder.name, "result").with_suffix(Path(row.member).suffix)
    try:
        with tarfile.open(output, "r:") as shard, copy.open("wb") as file:
            entry = _members(output, stamp_of(output)).get(row.member)
            if entry is None or (content := shard.extractfile(entry)) is None:
                raise InputError(f"{output}: does not hold {row.member}")
            shutil.copyfileobj(content, file)
    except tarfile.TarError as error:
        raise InputError(f"{output}: {error}") from error
    return Reel(media.Video(copy, threads=1), folder)


def certainty(verdict: Verdict) -> np.ndarray:
    """Of each frame, lowest for the worst. An empty frame is no fault."""
    return (verdict.frame_confidence + 2 * (verdict.frame_doubt == Doubt.NOBODY)).numpy()


def cut_out(frames: Tensor, matte: Matte, ground: str = "checks") -> Tensor:
    return blend_cleanly(frames, matte.alpha, matte.backdrop, _ground(ground, *frames.shape[2:]))


def shrunk_to(side: int, picture: Tensor, aspect: float) -> Tensor:
    """With square pixels, and at most `side` of them either way."""
    extent = np.array([picture.shape[2] * aspect, picture.shape[1]])
    size = np.maximum(np.rint(extent * min(side / extent.max(), 1)), 1).astype(int).tolist()
    return torch.from_numpy(np.stack([cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in picture.numpy()]))


def jpeg(picture: Tensor, quality: int = 95) -> bytes:
    """Of (3, H, W) or (1, H, W). Colour keeps its full resolution, or a fringe would be smeared."""
    full = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    planes = cv2.merge(list(picture.numpy()[::-1]))
    return cv2.imencode(".jpg", planes, [cv2.IMWRITE_JPEG_QUALITY, quality, *full])[1].tobytes()


@lru_cache(maxsize=256)
def _members(shard: Path, stamp: object) -> dict[str, tarfile.TarInfo]:
    with tarfile.open(shard, "r:") as tar:
        return {entry.name: entry for entry in tar if entry.isfile()}


@lru_cache(maxsize=4)
def _ground(name: str, height: int, width: int) -> Tensor:
    if name in GROUNDS:
        return torch.tensor(GROUNDS[name]).byte()[:, None, None].repeat(1, 1, height, width)
    side = max(height // 8, 1)  # Light and dark squares, so that a fringe of either kind shows.
    is_light = (torch.arange(height)[:, None] // side + torch.arange(width) // side) % 2
    return (70 + 150 * is_light).byte().repeat(1, 3, 1, 1)
