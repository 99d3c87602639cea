"""Reading frames: streamed in chunks, or exactly the ones asked for."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, pairwise

import av
import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.media.container import open_input, packets_of, picture_stream
from dxm2vts.media.decode import decode, deinterlaced
from dxm2vts.media.info import probe, stores_display_times
from dxm2vts.media.pixels import Converter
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
    """A video or a still. Between calls it holds no open file and no thread, so it can be pickled or forked."""

    def __init__(self, path: PathLike, deinterlace: bool = False, threads: int | None = None) -> None:
        self.info = probe(path)
        self._threads = threads
        self._scanned: Timeline | None = None
        self.deinterlace = deinterlace and not self.info.is_still

    @property
    def threads(self) -> int:
        """As many as torch uses, unless set; so one in a DataLoader's worker."""
        return self._threads or torch.get_num_threads()

    @property
    def _timeline(self) -> Timeline:
        if self._scanned is None:  # Before Python 3.12, `cached_property` would hold one lock for all videos.
            self._scanned = scan(self.info)
        return self._scanned

    @property
    def keyframes(self) -> np.ndarray:
        """The rising numbers of the frames at which a read can start decoding, beginning with 0."""
        return self._timeline.keyframes

    def __len__(self) -> int:
        return len(self._timeline)

    @property
    def times(self) -> np.ndarray:
        """Seconds from the first frame to each frame."""
        return self._seconds(self._timeline.ticks[:-1])

    @property
    def duration(self) -> float:
        """Seconds from the first frame to the end of the last."""
        return float(self._seconds(self._timeline.ticks[-1:])[0])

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
        with closing(self._frames_from(start, alpha)) as decoded:
            wanted = islice(_with_true_durations(decoded), None if stop is None else stop - start)
            for first in wanted:
                frames, stamps = self._empty(length, alpha), []
                for out, (frame, stamp) in zip(frames, chain([first], wanted), strict=False):
                    converter.to_rgb(frame, self.info.orientation, out)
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
                    converter.to_rgb(next(decoded), self.info.orientation, frames[place])
                previous = place
            next(decoded, None)
        return torch.from_numpy(frames)

    def _checked(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        numbers = np.asarray(numbers, np.int64)
        if len(outside := numbers[(numbers < 0) | (numbers >= len(self))]):
            raise InputError(f"{self.info.path}: has frames 0 to {len(self) - 1}, not frame {outside[0]}")
        return numbers

    def _sorted_frames(self, numbers: list[int]) -> Generator[av.VideoFrame, None, None]:
        # Seeking costs about as much as decoding a few frames, so it pays only across a longer gap.
        jumps = [i + 1 for i, (a, b) in enumerate(pairwise(numbers)) if b - a > 16 and self._starting_point(b) > a + 16]
        for begin, end in pairwise([0, *jumps, len(numbers)] if numbers else []):
            position = numbers[begin]
            with closing(self._frames_from(position)) as decoded:
                for number in numbers[begin:end]:
                    found = next(islice(decoded, number - position, None), None)
                    if found is None:
                        raise InputError(f"{self.info.path}: frame {number} is missing; the file is damaged")
                    yield found[0]
                    position = number + 1
                if position == len(self):
                    next(decoded, None)  # Only the end of the stream tells whether its last frame is whole.

    def _starting_point(self, number: int) -> int:
        """The deinterlacer looks one frame back."""
        return self._timeline.keyframe_for(max(0, number - self.deinterlace)) if number else 0

    def _frames_from(self, start: int, alpha: bool = False) -> _Frames:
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
                frames = deinterlaced(frames, self.info.time_base)
            yield from stamped(frames, self.info, stores_display_times(stream))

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


def read_video(path: PathLike, start: int = 0, stop: int | None = None, *, deinterlace: bool = False) -> Tensor:
    """Frames `start` to `stop` of a video as uint8 (T, 3, H, W), RGB and upright. A still gives one frame."""
    return Video(path, deinterlace).read(start, stop)


def read_image(path: PathLike, alpha: bool = False) -> Tensor:
    """A still, or the first frame of a video, as uint8 (3, H, W); with `alpha`, (4, H, W)."""
    with closing(Video(path).chunks(stop=1, length=1, alpha=alpha)) as chunks:
        return next(chunks).frames[0]
