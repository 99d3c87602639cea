"""The cards' pictures. They are kept, and drawn again only when a clip's files change."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.cpu import serial
from dxm2vts.build.review.clips import Clip
from dxm2vts.build.review.reels import certainty, cut_out, jpeg, output_of, shrunk_to, source_of
from dxm2vts.errors import InputError, described
from dxm2vts.files import atomic
from dxm2vts.masks.pairing import Pairing

STRIP_FRAMES = 16  # as in served.css
_TILE_SIDE, _STRIP_SIDE, _QUALITY = 320, 240, 75
_CLEARLY_WORSE = 0.1
_OURS = re.compile(r"([0-9a-f]{20})(\.json|-(source|matte|result|first|strip)\.jpg)")


class Album:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[str] = set()

    def pictures_of(self, clip: Clip) -> dict[str, Any]:
        """What the static page needs: which pictures there are, under what key, and notes on the rest."""
        self._used.add(key := clip.version)
        record = self._folder / f"{key}.json"
        with suppress(OSError, ValueError):
            return json.loads(record.read_text())
        with serial():
            pictures, facts = _draw(clip, self._folder)
        if not pictures:
            return facts
        self._folder.mkdir(parents=True, exist_ok=True)
        for name, data in pictures.items():
            (self._folder / f"{key}-{name}.jpg").write_bytes(data)
        with atomic(record) as partial:  # Last, so that it vouches for the pictures.
            partial.write_text(json.dumps({"key": key, "pictures": list(pictures), **facts}))
        return json.loads(record.read_text())

    def strip_of(self, clip: Clip) -> bytes:
        """Frames side by side, for a moving thumbnail."""
        path = self._folder / f"{clip.version}-strip.jpg"
        if path.is_file() and not path.is_symlink():
            return path.read_bytes()
        with serial():
            data = _strip(clip, self._folder)
        with suppress(InputError, OSError), atomic(path) as partial:  # A build that is read-only can still be watched.
            partial.write_bytes(data)
        return data

    def sweep(self) -> None:
        """Delete the pictures of files that have changed or gone."""
        for path in self._folder.glob("*"):
            if (ours := _OURS.fullmatch(path.name)) and ours[1] not in self._used:
                path.unlink()


def _draw(clip: Clip, scratch: Path) -> tuple[dict[str, bytes], dict[str, Any]]:
    pictures: dict[str, Tensor] = {}
    facts: dict[str, Any] = {"frame": 0, "notes": []}
    reader, alpha, aspect = clip.open_mask(), None, 1.0

    @contextmanager
    def noting_faults() -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            if not clip.reason.endswith(str(error).rpartition(": ")[2]):
                facts["notes"].append(described(error))

    if reader is not None:
        with noting_faults():
            sure = certainty(reader)  # The first frame is the cheapest to decode.
            facts["frame"] = int(sure.argmin()) if sure.min() < sure[0] - _CLEARLY_WORSE else 0
            alpha = reader.read(facts["frame"], facts["frame"] + 1).alpha
    number = facts["frame"]
    for row in list(clip.outputs.values())[:1]:
        with noting_faults():
            video = (reel := output_of(clip, row, scratch)).video
            pictures["result"] = shrunk_to(
                _TILE_SIDE, reel.frame(min(number, len(video) - 1)), float(video.info.aspect)
            )
    with noting_faults():
        video = source_of(clip, reader)
        number, aspect = min(number, len(video) - 1), float(video.info.aspect)
        frames = video.take([number])
        pictures["source"] = shrunk_to(_TILE_SIDE, frames[0], aspect)
        if reader is not None and "result" not in pictures:
            matte = Pairing(reader, video).of(frames, number)
            pictures["result"], facts["cutout"] = shrunk_to(_TILE_SIDE, cut_out(frames, matte)[0], aspect), True
    if alpha is not None:
        pictures["matte"] = shrunk_to(_TILE_SIDE, alpha, aspect)
    return {name: jpeg(picture, _QUALITY) for name, picture in pictures.items()}, facts


def _strip(clip: Clip, scratch: Path) -> bytes:
    """The cut-out; or else the first output, or the source."""
    reader, pairing, reel = clip.open_mask(), None, None
    if clip.outputs and (reader is None or clip.source is None or not clip.source.exists()):
        video = (reel := output_of(clip, next(iter(clip.outputs.values())), scratch)).video
    else:
        video = source_of(clip, reader)
    sure = np.ones(len(video))
    if reader is not None and reel is None:
        pairing = Pairing(reader, video)
        sure = certainty(reader) if pairing.numbers is None else certainty(reader)[pairing.numbers.numpy()]
    # The least certain frame of each stretch, so that a short fault is not stepped over.
    edges = np.arange(STRIP_FRAMES + 1) * len(video) // STRIP_FRAMES
    numbers = [int(a + sure[a : max(b, a + 1)].argmin()) for a, b in pairwise(edges)]
    tiles, distinct = {}, sorted(set(numbers))
    for number, frames in zip(distinct, video.take(distinct).split(1), strict=True):
        picture = frames if pairing is None else cut_out(frames, pairing.of(frames, number))
        tiles[number] = shrunk_to(_STRIP_SIDE, picture[0], float(video.info.aspect))
    return jpeg(torch.cat([tiles[number] for number in numbers], 2), _QUALITY)
