"""Packets -> FFmpeg's frames, in order of display."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import av.filter

from dxm2vts.errors import InputError
from dxm2vts.media.container import MAX_PIXELS, truncated
from dxm2vts.media.truncation import ends_cleanly

_MAX_THREADS = 8  # Each holds frames of its own, and more gain little.
_BARE_STREAMS = {"mpegts", "h264", "hevc"}
# FFmpeg's own VP8 and VP9 decoders skip the alpha plane.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


def is_picture_file(stream: av.VideoStream) -> bool:
    name = stream.container.format.name
    return name == "image2" or name.endswith("_pipe")


def decode(
    path: Path, stream: av.VideoStream, packets: Iterable[av.Packet], threads: int = 1, alpha: bool = False
) -> Iterator[av.VideoFrame]:
    """Decode `packets`, which end with the flushing one. Raises if the stream stops in the middle of a frame."""
    decoder = stream.cctx
    if alpha and decoder.name in _ALPHA_DECODERS:
        decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")  # type: ignore[assignment]
    still = is_picture_file(stream)
    # Only the last frame's flaw shows that a bare stream was cut, and threaded decoders do not always report it.
    serial = still or stream.container.format.name in _BARE_STREAMS
    decoder.thread_type, decoder.thread_count = "AUTO", 1 if serial else min(threads, _MAX_THREADS)
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    started = flawed = False
    for packet in packets:
        try:
            frames = decoder.decode(packet)
        except av.InvalidDataError:
            if started or still:
                raise
            continue  # Broadcast captures begin with frames whose references were never recorded.
        for frame in frames:
            started, flawed = True, frame.is_corrupt
            yield frame
            if still:  # Cameras append previews and depth maps.
                return
    if not started:
        raise InputError(f"{path}: no frame can be decoded; the file is damaged or truncated")
    if flawed and not ends_cleanly(path):
        raise truncated(path)


def deinterlaced(frames: Iterable[av.VideoFrame], time_base: Fraction) -> Iterator[av.VideoFrame]:
    """One frame for each frame, with its timestamp: the first field, and the other lines filled in by bwdif."""
    bwdif = None
    stamps: deque[tuple[int | None, int]] = deque()
    for number, frame in enumerate(chain(frames, [None])):
        if frame is not None:
            bwdif = bwdif or Filter(frame, time_base, "bwdif", "mode=send_frame")
            stamps.append((frame.pts, frame.duration))
            frame.pts = number
        for result in bwdif(frame) if bwdif else ():
            result.pts, result.duration = stamps.popleft()
            yield result


class Filter:
    """One of FFmpeg's filters, for frames like `first`. None flushes it."""

    def __init__(self, first: av.VideoFrame, time_base: Fraction, name: str, options: str) -> None:
        self._graph = graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add(
            "buffer",
            video_size=f"{first.width}x{first.height}",
            pix_fmt=first.format.name,
            time_base=str(time_base),
            colorspace=str(first.colorspace),
            range=str(first.color_range),
        )
        graph.link_nodes(source, graph.add(name, options), graph.add("buffersink")).configure()

    def __call__(self, frame: av.VideoFrame | None) -> list[av.VideoFrame]:
        results = []
        self._graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                results.append(self._graph.vpull())
        return results
