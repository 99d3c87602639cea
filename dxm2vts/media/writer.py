"""Writing frames as a video, a still or a folder of pictures. Nothing appears under its name until it is whole."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Protocol

import av
import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic
from dxm2vts.media.audio import Sound, stream_audio
from dxm2vts.media.container import local_url
from dxm2vts.media.decoding import exact_rate
from dxm2vts.media.encoding import DEFAULT_ENCODING, Encoding
from dxm2vts.media.find import IMAGE_SUFFIXES
from dxm2vts.media.info import FOLDER_SOUND, FOLDER_TIMES, MediaInfo
from dxm2vts.media.movie import Movie, MovieFormat, container_for
from dxm2vts.media.soundtrack import new_track
from dxm2vts.media.stills import check_still_format, encode_image


class _Sink(Protocol):
    def add(self, rgb: np.ndarray, time: float, duration: float) -> None: ...
    def finish(self) -> None: ...


class Writer:
    """What `open_writer` yields."""

    def __init__(self, path: Path, channels: int, rate: Fraction, start: Callable[[int, int], _Sink]) -> None:
        self.path, self.count = path, 0
        self._channels, self._step, self._start = channels, float(1 / rate), start
        self._sink: _Sink | None = None
        self._shape: tuple[int, ...] = ()

    def write(self, frames: Tensor, times: np.ndarray | None = None, durations: np.ndarray | None = None) -> None:
        """Append uint8 (T, C, H, W). `times` and `durations` are a `Chunk`'s; without them, frames follow the rate."""
        shape = tuple(frames.shape[1:])
        if frames.dtype != torch.uint8 or len(shape) != 3 or shape != (self._shape or (self._channels, *shape[1:])):
            expected = ", ".join(map(str, self._shape or (self._channels, "H", "W")))
            raise InputError(f"{self.path}: expected uint8 (T, {expected}), got {frames.dtype} {tuple(frames.shape)}")
        if times is None:
            times = (self.count + np.arange(len(frames))) * self._step
        if durations is None:
            durations = np.full(len(frames), self._step)
        for frame, time, duration in zip(frames.numpy(force=True), times, durations, strict=True):
            if self._sink is None:
                self._sink, self._shape = self._start(shape[2], shape[1]), shape
            self._sink.add(np.ascontiguousarray(frame), float(time), float(duration))
            self.count += 1

    def _finish(self) -> None:
        if self._sink is None:
            raise InputError(f"{self.path}: there are no frames to write")
        self._sink.finish()


@contextmanager
def open_writer(
    path: PathLike,
    like: MediaInfo | None = None,
    *,
    rate: Fraction | float = 25,
    encoding: Encoding = DEFAULT_ENCODING,
    sound: Sound | Iterable[Sound] | None = None,
    alpha: bool = False,
    sequence: str | None = None,
) -> Iterator[Writer]:
    """Write a video or a still, as the suffix says; with `sequence=".png"`, a folder of numbered pictures.

    `like` gives the rate, the clock, the pixel aspect, the fields and the sound. `sound` replaces the last, from the
    first frame on; `()` is none. With `alpha`, frames are straight RGBA.
    """
    path = Path(path)
    if not 0 < rate < 100_000:
        raise InputError(f"{path}: the frame rate must be between 0 and 100,000, not {rate}")
    rate, first_field = (like.rate, like.first_field) if like else (exact_rate(rate), None)
    is_movie = sequence is None and path.suffix.lower() not in IMAGE_SUFFIXES
    if is_movie:
        settings = MovieFormat(container_for(path, encoding, alpha), encoding, alpha, rate, like, first_field, sound)
    else:
        check_still_format(path, sequence or path.suffix, alpha, encoding.lossless)
    if is_movie and settings.container == "webm" and like and like.aspect != 1:
        raise InputError(f"{path}: the pixels of {like.path.name} are not square, which .webm would lose; use .mov")
    if sequence is None and path.is_dir():
        raise InputError(f"{path}: is a folder, not a file")
    with atomic(path) as partial, ExitStack() as cleanup:

        def start(width: int, height: int) -> _Sink:
            if is_movie:
                partial.touch()  # Fails with the true cause where the folder is not writable.
                return cleanup.enter_context(closing(Movie(partial, settings, width, height)))
            if sequence is None:
                return _Still(partial, path)
            return _Sequence(partial, sequence, stream_audio(like) if like and sound is None else sound or ())

        writer = Writer(path, 3 + alpha, rate, start)
        try:
            yield writer
            writer._finish()
        except av.FFmpegError as error:
            if isinstance(error, OSError):  # A full disk stays an OSError, for callers that stop on one.
                raise OSError(error.errno, error.strerror, str(path)) from error
            raise InputError(f"{path}: cannot be encoded ({error.strerror})") from error


def write_video(
    path: PathLike,
    frames: Tensor,
    rate: Fraction | float = 25,
    *,
    sound: Sound | None = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Write uint8 (T, 3, H, W), or straight RGBA (T, 4, H, W)."""
    alpha = frames.ndim == 4 and frames.shape[1] == 4
    with open_writer(path, rate=rate, encoding=encoding, sound=sound, alpha=alpha) as writer:
        writer.write(frames)


class _Still:
    def __init__(self, partial: Path, path: Path) -> None:
        self._partial, self._path = partial, path

    def add(self, rgb: np.ndarray, time: float, duration: float) -> None:
        if self._partial.exists():
            raise InputError(f"{self._path}: a picture holds one frame; write a video as .mp4")
        self._partial.write_bytes(encode_image(rgb, self._path.suffix))

    def finish(self) -> None:
        pass


class _Sequence:
    """000000.png and so on, `times.txt` with each one's time in seconds, and `audio.wav` if there is sound."""

    def __init__(self, folder: Path, suffix: str, sound: Sound | Iterable[Sound]) -> None:
        folder.mkdir()
        self._folder, self._suffix, self._sound = folder, suffix, sound
        self._times: list[float] = []

    def add(self, rgb: np.ndarray, time: float, duration: float) -> None:
        (self._folder / f"{len(self._times):06}{self._suffix}").write_bytes(encode_image(rgb, self._suffix))
        self._times.append(time)

    def finish(self) -> None:
        (self._folder / FOLDER_TIMES).write_text("".join(f"{time:.6f}\n" for time in self._times))
        # The file is created with its first packet, so a silent source leaves none.
        with av.open(local_url(self._folder / FOLDER_SOUND), "w", container_options={"fflags": "+bitexact"}) as output:
            for packet in new_track(output, self._sound, lossless=True, start=Fraction(0)):
                if packet is not None:
                    output.mux(packet)
