"""Reading frames: streamed in chunks, or exactly the ones asked for."""

import io
import os
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.media.container import open_input, packets_of, picture_stream
from dxm2vts.media.decode import decode, deinterlaced
from dxm2vts.media.decoding import Decoding, Rate, exact_rate
from dxm2vts.media.folder import FrameFolder
from dxm2vts.media.info import probe
from dxm2vts.media.pixels import Converter, is_float
from dxm2vts.media.timeline import Showing, Timeline, packets_from, scan, stamped

_CHUNK_PIXELS = 4 * 1920 * 1080
_Frames = Generator[tuple[av.VideoFrame, Showing], None, None]


@dataclass(frozen=True)
class Chunk:
    frames: Tensor  # uint8 (T, 3, H, W), RGB, upright
    start: int  # the number of its first frame
    times: np.ndarray  # float64 (T,): seconds since the file's first frame
    durations: np.ndarray  # float64 (T,): seconds until the next frame


class Video:
    """A video, a still or a folder of numbered frames. It holds no file or thread, so it can be pickled or forked.

    With `fps`, frames are dropped or repeated to give that rate; a folder's follow at it. `audio_track` counts from 0.
    """

    def __init__(
        self,
        path: PathLike,
        deinterlace: bool = False,
        threads: int | None = None,
        *,
        fps: Rate | None = None,
        audio_track: int | None = None,
    ) -> None:
        self.decoding, rate = Decoding(deinterlace, fps, audio_track), None if fps is None else exact_rate(fps)
        self._folder = FrameFolder(Path(path), rate) if Path(path).is_dir() else None
        self.info = self._stored = self._folder.info if self._folder else probe(path, audio_track)
        self._threads = threads
        self._scanned = self._folder.timeline if self._folder else None
        self.deinterlace = deinterlace and not self.info.is_still and not self._folder
        if self.deinterlace:
            self.info = replace(self.info, first_field=None)
        self._retimed = rate is not None and not self.info.is_still
        if rate is not None and self._retimed:
            self.info = replace(
                self.info, rate=rate, time_base=1 / rate, frames=max(1, round(self.info.duration * rate))
            )

    @property
    def notes(self) -> list[str]:
        """What had to be chosen for the user."""
        info, notes = self.info, []
        if info.audio_tracks > 1 and self.decoding.audio_track is None:
            notes.append(f"has {info.audio_tracks} sound tracks, and {info.audio_track} is used; --audio-track chooses")
        if info.interlaced:
            notes.append("is interlaced; --deinterlace gives sharp progressive frames")
        if self._folder and not self._folder.is_timed and self.decoding.fps is None:
            notes.append(f"is taken to have {info.rate} frames a second; --fps gives the rate")
        return notes

    @property
    def threads(self) -> int:
        """As many as torch uses, unless set; so one in a DataLoader's worker."""
        return self._threads or torch.get_num_threads()

    @property
    def _timeline(self) -> Timeline:
        if self._scanned is None:  # Before Python 3.12, `cached_property` would hold one lock for all videos.
            self._scanned = scan(self._stored)
        return self._scanned

    @property
    def keyframes(self) -> np.ndarray:
        """The rising numbers of the frames at which a read can start decoding, beginning with 0."""
        return np.unique(self.stored_numbers.searchsorted(self._timeline.keyframes).clip(max=len(self) - 1))

    @property
    def stored_length(self) -> int:
        """The frames in the file, whatever `fps` is."""
        return len(self._timeline)

    @property
    def stored_numbers(self) -> np.ndarray:
        """Which of the file's frames each frame is. As in FFmpeg's `fps` filter, the last that rounds to its time."""
        if not self._retimed:
            return np.arange(len(self))
        slots = np.floor(self._timeline.ticks[:-1] * float(self._stored.time_base * self.info.rate) + 0.5 + 1e-9)
        return np.maximum(slots.searchsorted(np.arange(len(self)), "right") - 1, 0)

    def __len__(self) -> int:
        if not self._retimed:
            return len(self._timeline)
        return max(1, int(int(self._timeline.ticks[-1]) * self._stored.time_base * self.info.rate + Fraction(1, 2)))

    @property
    def edges(self) -> np.ndarray:
        """(T + 1,): seconds from the first frame to each frame, and to the end of the last."""
        return self._seconds(np.arange(len(self) + 1) if self._retimed else self._timeline.ticks)

    @property
    def times(self) -> np.ndarray:
        """Seconds from the first frame to each frame."""
        return self.edges[:-1]

    @property
    def duration(self) -> float:
        """Seconds from the first frame to the end of the last."""
        return float(self.edges[-1])

    def chunks(
        self, start: int = 0, stop: int | None = None, length: int | None = None, alpha: bool = False
    ) -> Generator[Chunk, None, None]:
        """Stream frames `start` to `stop`, counted as in a slice. With `alpha`, they are RGBA."""
        if start != 0 or (stop is not None and stop < 0):
            start, stop, _ = slice(start, stop).indices(len(self))
        if stop is not None and stop <= start:
            return
        length = length or chunk_length(self.info.width, self.info.height)
        converter = Converter()
        with closing((self._retimed_from if self._retimed else self._frames_from)(start, alpha)) as decoded:
            wanted = islice(_with_true_durations(decoded), None if stop is None else stop - start)
            for first in wanted:
                frames, stamps = self._empty(length, alpha), []
                for out, (frame, stamp) in zip(frames, chain([first], wanted), strict=False):
                    self._convert(converter, frame, out)
                    stamps.append(stamp)
                times, durations = self._seconds(np.array(stamps)).T
                yield Chunk(torch.from_numpy(frames[: len(stamps)]), start, times, durations)
                start += len(stamps)

    def read(self, start: int = 0, stop: int | None = None) -> Tensor:
        """Frames `start` to `stop`, counted as in a slice."""
        return self.take(range(len(self))[start:stop])

    def take(self, numbers: Sequence[int] | np.ndarray) -> Tensor:
        """The frames with these numbers, in any order and with repeats."""
        numbers = self._checked(numbers)
        frames, converter = self._empty(len(numbers)), Converter()
        places = np.argsort(numbers, kind="stable")
        previous = None
        with closing(self._sorted_frames(np.unique(numbers).tolist())) as decoded:
            for place in places:
                if previous is not None and numbers[previous] == numbers[place]:
                    frames[place] = frames[previous]
                else:
                    self._convert(converter, next(decoded), frames[place])
                previous = place
            next(decoded, None)
        return torch.from_numpy(frames)

    def levels(self) -> Generator[tuple[np.ndarray, float], None, None]:
        """Each of the file's frames as RGBA (4, H, W), in the depth that it was stored with, and the value of white."""
        converter = Converter()
        with closing(self._frames_from(0, alpha=True)) as decoded:
            yield from (converter.to_levels(frame, self.info.orientation) for frame, _ in decoded)

    def _convert(self, converter: Converter, frame: av.VideoFrame, out: np.ndarray) -> None:
        if is_float(frame):
            raise InputError(f"{self.info.path}: holds floats, whose range and curve are unknown; save it as PNG")
        converter.to_rgb(frame, self.info.orientation, out)

    def _retimed_from(self, start: int, alpha: bool) -> _Frames:
        numbers, repeats = np.unique(self.stored_numbers[start:], return_counts=True)
        with closing(self._sorted_frames(numbers.tolist(), alpha)) as decoded:
            for frame, count in zip(decoded, repeats.tolist(), strict=True):
                for number in range(start, start := start + count):
                    yield frame, (number, 1)

    def _checked(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        numbers = np.asarray(numbers, np.int64)
        if len(outside := numbers[(numbers < 0) | (numbers >= len(self))]):
            raise InputError(f"{self.info.path}: has frames 0 to {len(self) - 1}, not frame {outside[0]}")
        return self.stored_numbers[numbers] if self._retimed else numbers

    def _sorted_frames(self, numbers: list[int], alpha: bool = False) -> Generator[av.VideoFrame, None, None]:
        # Seeking costs about as much as decoding a few frames, so it pays only across a longer gap.
        jumps = [i + 1 for i, (a, b) in enumerate(pairwise(numbers)) if b - a > 16 and self._starting_point(b) > a + 16]
        for begin, end in pairwise([0, *jumps, len(numbers)] if numbers else []):
            position = numbers[begin]
            with closing(self._frames_from(position, alpha)) as decoded:
                for number in numbers[begin:end]:
                    found = next(islice(decoded, number - position, None), None)
                    if found is None:
                        raise InputError(f"{self.info.path}: frame {number} is missing; the file is damaged")
                    yield found[0]
                    position = number + 1
                if position == self.stored_length:
                    next(decoded, None)  # Only the end of the stream tells whether its last frame is whole.

    def _starting_point(self, number: int) -> int:
        """The deinterlacer looks one frame back."""
        return self._timeline.keyframe_for(max(0, number - self.deinterlace)) if number else 0

    def _frames_from(self, start: int, alpha: bool = False) -> _Frames:
        if self._folder:
            yield from self._folder.frames_from(start)
            return
        if keyframe := self._starting_point(start):
            timeline, number = self._timeline, keyframe
            with suppress(InputError), closing(self._decode(timeline.pts(keyframe), alpha)) as decoded:
                for frame, _ in decoded:
                    if number == len(timeline) or frame.pts != timeline.pts(number):
                        break
                    if number >= start:
                        yield frame, timeline.stamp(number)
                    number += 1
                else:
                    if number == len(timeline):
                        return
            start = max(start, number)  # The seek did not give the frames that it should have: count from the top.
        with closing(self._decode(None, alpha)) as decoded:
            yield from islice(decoded, start, None)

    def _decode(self, keyframe_pts: int | None, alpha: bool) -> _Frames:
        path = self.info.path
        with open_input(path) as container:
            stream = picture_stream(path, container)
            if keyframe_pts is None:
                frames = decode(path, stream, packets_of(container, stream), self.threads, alpha)
            else:
                frames = decode(path, stream, packets_from(container, stream, keyframe_pts), self.threads, alpha)
                # Frames of an open group that are shown before its keyframe lack their references.
                frames = dropwhile(lambda frame: frame.pts is not None and frame.pts < keyframe_pts, frames)
            if self.deinterlace:
                frames = deinterlaced(frames, self._stored.time_base)
            yield from stamped(frames, self._stored, stream)

    def _empty(self, count: int, alpha: bool = False) -> np.ndarray:
        return np.empty((count, 3 + alpha, self.info.height, self.info.width), np.uint8)

    def _seconds(self, ticks: np.ndarray) -> np.ndarray:
        return ticks * self.info.time_base.numerator / self.info.time_base.denominator


def chunk_length(width: int, height: int) -> int:
    """Frames to handle at once: 16 of 720x576, fewer of larger ones. A power of two, as masks come in eights."""
    return next((length for length in (16, 8, 4, 2) if length * width * height <= _CHUNK_PIXELS), 1)


def _with_true_durations(frames: Iterable[tuple[av.VideoFrame, Showing]]) -> Iterator[tuple[av.VideoFrame, Showing]]:
    """A frame lasts until the next one; only the last goes by what the file says."""
    held = None
    for frame, (ticks, length) in frames:
        if held is not None:
            yield held[0], (held[1], ticks - held[1])
        held = frame, ticks, length
    if held is not None:
        yield held[0], held[1:]


def read_video(
    path: PathLike | bytes | BinaryIO,
    start: int = 0,
    stop: int | None = None,
    *,
    deinterlace: bool = False,
    fps: Rate | None = None,
) -> Tensor:
    """Frames `start` to `stop` of a video as uint8 (T, 3, H, W), RGB and upright. A still gives one frame.

    In place of a `path`, it takes a file's bytes, or a binary file object, which is read from where it stands.

    >>> clip = read_video("clip.mp4", 0, 16, fps=25)
    """
    if isinstance(path, str | os.PathLike):
        return Video(path, deinterlace, fps=fps).read(start, stop)
    with tempfile.TemporaryDirectory(prefix="dxm2vts-") as folder:  # A video is opened several times over.
        try:
            with (copy := Path(folder, "video")).open("wb") as file:
                shutil.copyfileobj(io.BytesIO(path) if isinstance(path, bytes | bytearray | memoryview) else path, file)
            return read_video(copy, start, stop, deinterlace=deinterlace, fps=fps)
        except (AttributeError, TypeError, UnicodeError) as error:
            raise InputError(f"expected a path, bytes or a file opened in binary, got {type(path).__name__}") from error
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(getattr(path, "name", "the bytes given")))) from None


def read_image(path: PathLike, alpha: bool = False) -> Tensor:
    """A still, or the first frame of a video, as uint8 (3, H, W); with `alpha`, (4, H, W)."""
    with closing(Video(path).chunks(stop=1, length=1, alpha=alpha)) as chunks:
        return next(chunks).frames[0]
