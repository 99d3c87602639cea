"""Reading sound, on the clock of the picture."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import torch
from av.container import InputContainer
from av.stream import Disposition
from torch import Tensor

from dxm2vts.files import PathLike
from dxm2vts.media.container import exact, kind_of, open_input, packets_of, sound_stream
from dxm2vts.media.info import MediaInfo, probe
from dxm2vts.media.timeline import scan

_JITTER = 0.015  # Seconds. Sound that is further from its timestamp is cut, or waits in silence.
_JUMP = 0.3  # Further still, it may be on the clock of a joined take.
_LONGEST_GAP = 600
_RUN_UP = 0.05  # Seconds that the resampler is given before a window.


class Sound(NamedTuple):
    samples: Tensor  # float32 (channels, N), -1..1
    rate: int


def read_audio(
    path: PathLike | MediaInfo,
    start: float = 0.0,
    duration: float | None = None,
    *,
    rate: int | None = None,
    mono: bool = False,
    track: int | None = None,
    pad: bool = True,
) -> Sound | None:
    """The sound of a file, or None if it has no track. Time 0 is the first frame, if there is a picture.

    With `duration`, the result is exactly that long, padded with silence unless `pad` is off. `mono` takes the mean of
    the channels. `track` counts from 0; a `MediaInfo` names its own.
    """
    parts, missing = [], None
    with closing(stream_audio(path, rate, mono, start, track)) as blocks:
        for samples, rate in blocks:
            if missing is None and duration is not None:
                missing = round(duration * rate)
            parts.append(samples[:, :missing])
            if missing is not None and not (missing := missing - parts[-1].shape[1]):
                break
    if not parts or rate is None:
        return None
    return Sound(torch.cat([*parts, torch.zeros(len(parts[0]), (missing or 0) * pad)], 1), rate)


def stream_audio(
    path: PathLike | MediaInfo,
    rate: int | None = None,
    mono: bool = False,
    start: float = 0.0,
    track: int | None = None,
) -> Generator[Sound, None, None]:
    """The sound from `start` on, in short blocks: at least one, unless the file has no track."""
    info, path = (path, path.sound_path) if isinstance(path, MediaInfo) else (None, Path(path))
    if info and not info.has_audio:
        return
    with open_input(path) as container:
        stream = sound_stream(path, container, info.audio_track if info and track is None else track)
        if stream is None:
            return
        rate = rate or stream.cctx.sample_rate
        if any(not video.disposition & Disposition.attached_pic for video in container.streams.video):
            info = info or probe(path)
        zero = info.first_frame_time if info else (stream.start_time or 0) * exact(stream.time_base)
        # Beginning where samples of both rates coincide keeps the resampler's phase, so windows equal the whole.
        common = math.gcd(rate, stream.cctx.sample_rate)
        resume = Fraction(max(0, int((start - _RUN_UP) * common)), common)
        if resume > 1 and _seeks_to_the_sample(container, stream):
            container.seek(int((zero + resume - Fraction(1, 2)) * stream.cctx.sample_rate), stream=stream)
        native = samples_of(container, stream, zero + resume, info)
        skip = round(start * rate) - int(resume * rate)
        resampled = _resampled(native, stream.cctx.sample_rate, rate, stream.cctx.channels, mono)
        for block in _joined(_without_first(resampled, skip), rate // 8, 1 if mono else stream.cctx.channels):
            yield Sound(torch.from_numpy(block), rate)


def _seeks_to_the_sample(container: InputContainer, stream: av.AudioStream) -> bool:
    exact_clock = stream.time_base == Fraction(1, stream.cctx.sample_rate)
    return exact_clock and kind_of(container) in ("mov", "wav", "flac")


def samples_of(
    container: InputContainer, stream: av.AudioStream, zero: Fraction | int, picture: MediaInfo | None
) -> Iterator[np.ndarray]:
    """Float32 (channels, n) blocks at the track's rate, each at its timestamp, from the time `zero` of the file."""
    rate, channels, layout = stream.cctx.sample_rate, stream.cctx.channels, stream.cctx.layout
    converter, kind, position, written = None, None, None, 0
    per_tick, origin, jumps = float(exact(stream.time_base) * rate), float(zero * rate), _jumps_of(picture, zero)
    for frame in _decoded(container, stream):
        if kind != (kind := (frame.format.name, frame.layout.name, frame.rate)) or converter is None:
            converter = _resampler(rate, frame.layout if frame.layout.nb_channels == channels else layout)
        due = (position or 0) if frame.pts is None or not per_tick else round(frame.pts * per_tick - origin)
        if position is None:
            position = due if due < _LONGEST_GAP * rate else 0
        if abs(step := due - position) > _JUMP * rate:
            jump = _clock_jump(due / rate, step / rate, jumps()) * rate
            origin, step = origin + jump, step - round(jump)
        position += step * (abs(step) > _JITTER * rate)
        if position + frame.samples <= written and frame.rate == rate:
            position += frame.samples
            continue
        if position > written:
            yield np.zeros((channels, position - written), np.float32)
        for block in map(_planes, converter.resample(frame)):
            yield block[:, max(0, written - position) :]
            position += block.shape[1]
        written = max(written, position)


def _clock_jump(due: float, step: float, joins: list[tuple[float, float]]) -> float:
    """How much of a `step` in the sound's timestamps, to `due`, is a new clock and no gap. All are in seconds.

    A joined take's sound keeps its place against that take's picture; with no picture, it follows on.
    """
    # A restart is known by where it lands, since the take before may have had far less sound than picture.
    landings = [(abs(due - jump - time), jump) for time, jump in joins if jump < 0 and step < 0]
    if landings and min(landings)[0] < _JUMP:
        return min(landings)[1]
    jump = min((jump for _, jump in joins), key=lambda jump: abs(step - jump), default=0.0)
    if abs(step - jump) <= min(abs(step) / 2, 2):
        return jump
    return 0 if 0 < step < _LONGEST_GAP else step


def _jumps_of(picture: MediaInfo | None, zero: Fraction | int) -> Callable[[], list[tuple[float, float]]]:
    """Each join's time after `zero`, and its jump, in seconds. Finding them may take a whole decode."""
    if picture is None or picture.path.is_dir():
        return list

    @cache
    def joins() -> list[tuple[float, float]]:
        own = probe(picture.path)
        first, tick = float(own.first_frame_time - zero), float(own.time_base)
        return [(first + time * tick, jump * tick) for time, jump in scan(own).jumps]

    return joins


def _resampler(rate: int, layout: av.AudioLayout | None = None) -> av.AudioResampler:
    """Only the collector frees a filter graph, and a forked worker that freed one with threads would hang."""
    return av.AudioResampler("fltp", layout, rate, threads=1)


def _decoded(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    for packet in packets_of(container, stream):
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            continue  # Recordings often begin or end in the middle of an audio frame; a gap is filled with silence.


def _planes(frame: av.AudioFrame) -> np.ndarray:
    return np.stack([np.frombuffer(plane, np.float32, frame.samples) for plane in frame.planes])  # type: ignore[call-overload]


def audio_frame(samples: np.ndarray, rate: int) -> av.AudioFrame:
    """Float32 (channels, n) as FFmpeg's frame, in the usual layout for that many channels."""
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32), "fltp", layout_of(len(samples)))
    frame.rate = rate
    return frame


def layout_of(channels: int) -> str:
    return f"{channels}c"


def _resampled(blocks: Iterable[np.ndarray], old: int, new: int, channels: int, mono: bool) -> Iterator[np.ndarray]:
    blocks = _joined(blocks, old // 8, channels)
    if mono:
        blocks = (block.mean(0, keepdims=True) for block in blocks)
    if old == new:
        yield from blocks
        return
    resampler = _resampler(new)
    for frame in chain((audio_frame(block, old) for block in blocks if block.size), [None]):
        yield from map(_planes, resampler.resample(frame))


def _without_first(blocks: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    for block in blocks:
        if count < block.shape[1]:
            yield block[:, count:]
        count = max(0, count - block.shape[1])


def _joined(blocks: Iterable[np.ndarray], length: int, channels: int) -> Iterator[np.ndarray]:
    """Join blocks until they hold `length` samples. The last is shorter, and may be empty."""
    held, count = [], 0
    for block in blocks:
        held.append(block)
        if (count := count + block.shape[1]) >= length:
            yield np.concatenate(held, 1)
            held, count = [], 0
    yield np.concatenate([np.empty((channels, 0), np.float32), *held], 1)
