"""The page's pictures. They are kept, and drawn again only when a clip's files change."""

import hashlib
import json
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts import media
from dxm2vts.backend.cpu import serial
from dxm2vts.build.review.clips import Clip
from dxm2vts.errors import InputError
from dxm2vts.files import atomic
from dxm2vts.masks.doubt import Doubt
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.pairing import as_keyed
from dxm2vts.ops.blend import blend

_TILE_SIDE, _FIRST_FRAME_SIDE = 320, 800
_CLEARLY_WORSE = 0.1
_OURS = re.compile(r"([0-9a-f]{20})(\.json|-(source|matte|result|first)\.jpg)")


class Album:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[str] = set()

    def pictures_of(self, clip: Clip) -> dict[str, Any]:
        """What the page needs to show the clip: which pictures there are, under what key, and notes on the rest."""
        stamps = [clip.member, *map(_stamp, (clip.source, clip.mask, clip.output))]
        key = hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:20]
        self._used.add(key)
        record = self._folder / f"{key}.json"
        with suppress(OSError, ValueError):
            return json.loads(record.read_text()) | clip.earlier_hints()
        with serial():
            pictures, facts = _draw(clip)
        if not pictures:
            return facts
        self._folder.mkdir(parents=True, exist_ok=True)
        for name, data in pictures.items():
            (self._folder / f"{key}-{name}.jpg").write_bytes(data)
        with atomic(record) as partial:  # Last, so that it vouches for the pictures.
            partial.write_text(json.dumps({"key": key, "pictures": list(pictures), **facts}))
        return json.loads(record.read_text()) | clip.earlier_hints()

    def sweep(self) -> None:
        """Delete the pictures of files that have changed or gone."""
        for path in self._folder.glob("*"):
            if (ours := _OURS.fullmatch(path.name)) and ours[1] not in self._used:
                path.unlink()


def _draw(clip: Clip) -> tuple[dict[str, bytes], dict[str, Any]]:
    pictures: dict[str, bytes] = {}
    facts: dict[str, Any] = {"frame": 0, "notes": []}
    matte, aspect = None, 1.0

    @contextmanager
    def noting_faults() -> Iterator[None]:
        try:
            yield
        except (InputError, OSError, tarfile.TarError) as error:
            if not clip.reason.endswith(str(error).rpartition(": ")[2]):
                facts["notes"].append(str(error))

    if clip.mask is not None:
        with noting_faults():
            reader = DxmReader(clip.mask)
            facts["frame"] = _worst_frame(reader)
            matte = reader.read(facts["frame"], facts["frame"] + 1)
    if clip.output is not None:
        with noting_faults():
            pictures["result"] = _jpeg(*_result(clip.output, clip.member, facts["frame"]), _TILE_SIDE)
    if clip.source is None:
        facts["notes"].append("The clip was not found: name its folder with --sources.")
    else:
        with noting_faults():
            video = media.Video(clip.source, threads=1)
            first, aspect = _frame(video, 0), float(video.info.aspect)
            pictures["first"], facts["size"] = _jpeg(first, aspect, _FIRST_FRAME_SIDE), first.shape[:0:-1]
            frame = _frame(video, facts["frame"]) if facts["frame"] else first
            pictures["source"] = _jpeg(frame, aspect, _TILE_SIDE)
            if matte is not None and "result" not in pictures:
                frames = _frame(as_keyed(clip.source, reader), facts["frame"])[None]
                matte.check(frames, "The mask")
                over_board = blend(frames, matte.alpha, matte.backdrop, _checkerboard(*frame.shape[1:]))
                pictures["result"], facts["cutout"] = _jpeg(over_board[0], aspect, _TILE_SIDE), True
    if matte is not None:
        pictures["matte"] = _jpeg(matte.alpha, aspect, _TILE_SIDE)
    return pictures, facts


def _worst_frame(reader: DxmReader) -> int:
    """The first frame, which is the cheapest to decode, unless another is clearly less certain."""
    confidence = reader.frame_confidence + 2 * (reader.frame_doubt == Doubt.NOBODY)
    return int(confidence.argmin()) if confidence.min() < confidence[0] - _CLEARLY_WORSE else 0


def _frame(video: media.Video, number: int) -> Tensor:
    for chunk in video.chunks(number, number + 1, length=1):
        return chunk.frames[0]
    raise InputError(f"{video.info.path}: has no frame {number}")


def _result(output: Path, member: str | None, number: int) -> tuple[Tensor, float]:
    if member is not None:
        with tempfile.TemporaryDirectory() as folder, tarfile.open(output, "r:") as shard:
            entry = _members(output, _stamp(output)).get(member)
            if entry is None or (content := shard.extractfile(entry)) is None:
                raise InputError(f"{output}: does not hold {member}")
            copy = Path(folder, "result").with_suffix(Path(member).suffix)
            with copy.open("wb") as file:
                shutil.copyfileobj(content, file)
            return _result(copy, None, number)
    if output.is_dir():
        output, number = next(output.glob(f"{number:06}.*"), output / f"{number:06}.png"), 0
    video = media.Video(output, threads=1)
    return _frame(video, number), float(video.info.aspect)


@lru_cache(maxsize=256)
def _members(shard: Path, stamp: object) -> dict[str, tarfile.TarInfo]:
    with tarfile.open(shard, "r:") as tar:
        return {entry.name: entry for entry in tar if entry.isfile()}


@lru_cache(maxsize=2)
def _checkerboard(height: int, width: int) -> Tensor:
    """Light and dark squares, so that a fringe of either kind shows."""
    side = max(height // 8, 1)
    is_light = (torch.arange(height)[:, None] // side + torch.arange(width) // side) % 2
    return (70 + 150 * is_light).byte().repeat(1, 3, 1, 1)


def _jpeg(picture: Tensor, aspect: float, side: int) -> bytes:
    extent = np.array([picture.shape[2] * aspect, picture.shape[1]])
    size = np.maximum(np.rint(extent * min(side / extent.max(), 1)), 1).astype(int).tolist()
    planes = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in picture.numpy()[::-1]]
    return cv2.imencode(".jpg", cv2.merge(planes), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def _stamp(path: Path | None) -> tuple[str, int, int] | None:
    with suppress(OSError):
        if path is not None:
            status = path.stat()
            return str(path.absolute()), status.st_size, status.st_mtime_ns
    return None
