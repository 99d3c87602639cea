"""A folder of numbered pictures as one clip."""

import os
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from dxm2vts.errors import InputError
from dxm2vts.media.container import open_input, packets_of, picture_stream, sound_stream
from dxm2vts.media.decode import decode
from dxm2vts.media.find import numbered
from dxm2vts.media.info import FOLDER_SOUND, FOLDER_TIMES, probe
from dxm2vts.media.timeline import Showing, Timeline

USUAL_RATE = Fraction(25)


class FrameFolder:
    """Its pictures follow at `rate`, unless it holds their times. It may hold their sound."""

    def __init__(self, path: Path, rate: Fraction | None) -> None:
        pictures = numbered(name for name in os.listdir(path) if name[0] != ".")  # noqa: PTH208
        if not pictures:
            raise InputError(f"{path}: is a folder, and its pictures are not one numbered series of frames")
        self._names, numbers = list(pictures.values()), np.array(list(pictures))
        if len(gaps := np.flatnonzero(np.diff(numbers) > np.diff(numbers).min(initial=2**62))):
            raise InputError(f"{path}: frames are missing after {self._names[gaps[0]]}")
        self.is_timed = (path / FOLDER_TIMES).is_file()
        ticks, tick = np.arange(len(numbers) + 1), 1 / (rate or USUAL_RATE)
        if self.is_timed and len(numbers) > 1:
            ticks, tick = _microseconds(path / FOLDER_TIMES, len(numbers)), Fraction(1, 10**6)
        self.timeline, duration = Timeline(ticks, 0, np.arange(len(numbers))), int(ticks[-1]) * tick
        self.info = replace(
            probe(path / self._names[0]),
            path=path,
            rate=(len(numbers) / duration).limit_denominator(1001),
            frames=len(numbers),
            duration=float(duration),
            is_still=False,
            time_base=tick,
        )
        if (path / FOLDER_SOUND).is_file():
            with open_input(path / FOLDER_SOUND) as container:
                if sound := sound_stream(path, container, None):
                    self.info = replace(self.info, sample_rate=sound.cctx.sample_rate, audio_track=0, audio_tracks=1)

    def frames_from(self, start: int) -> Iterator[tuple[av.VideoFrame, Showing]]:
        info = self.info
        for number in range(start, len(self._names)):
            with open_input(path := info.path / self._names[number]) as container:
                stream = picture_stream(path, container)
                frame = next(decode(path, stream, packets_of(container, stream)))
            if sorted((frame.width, frame.height)) != sorted((info.width, info.height)):
                raise InputError(f"{path}: is {frame.width}x{frame.height}, unlike the first frame in its folder")
            yield frame, self.timeline.stamp(number)


def _microseconds(path: Path, count: int) -> np.ndarray:
    try:
        ticks = np.rint(np.loadtxt(path, encoding="utf-8-sig", ndmin=1) * 1e6).astype(np.int64)
    except ValueError as error:
        raise InputError(f"{path}: expected a time in seconds on each line") from error
    if ticks.shape != (count,) or (np.diff(ticks) <= 0).any():
        raise InputError(f"{path}: expected {count} rising times, one for each picture")
    return np.append(ticks, 2 * ticks[-1] - ticks[-2]) - ticks[0]
