"""When each frame is shown, and where decoding may start to reach it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile

import av
import numpy as np
from av.container import InputContainer

from dxm2vts.media.container import kind_of, open_input, packets_of, picture_stream
from dxm2vts.media.decode import decode
from dxm2vts.media.info import MediaInfo, stores_display_times

Showing = tuple[int, int]  # ticks of the time base: since the first frame, and for how long it is shown
# Codecs with frames that depend on others, where a packet is still exactly one frame.
_ONE_FRAME_A_PACKET = {"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4", "vp9", "av1"}
# Elsewhere FFmpeg seeks by guessing, and afterwards may give frames other timestamps.
_INDEXED_FORMATS = {"mov", "matroska", "avi"}


def stamped(
    frames: Iterable[av.VideoFrame], info: MediaInfo, stream: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, Showing]]:
    """Stamp a whole stream. Times always rise: a frame whose own is missing or jumps follows at the usual rate."""
    step, has_pts, longest = _usual_ticks(info), stores_display_times(stream), _longest_step(info, stream)
    last, origin = -step, None
    for frame in frames:
        ticks = last + step
        if (stored := frame.pts if has_pts else frame.dts) is not None:
            if origin is None or not -step < stored - origin - last <= longest:  # The clock of a joined file.
                origin = stored - ticks
            ticks = max(stored - origin, last + 1)
        last = ticks
        yield frame, (ticks, frame.duration if has_pts and frame.duration > 0 else step)


def _longest_step(info: MediaInfo, stream: av.VideoStream) -> float:
    """MPEG's streams are joined byte to byte. As in FFmpeg, a step of over 10 s in one is a new clock."""
    return 10 / float(info.time_base) if kind_of(stream.container) in ("mpeg", "mpegts") else np.inf


def _usual_ticks(info: MediaInfo) -> int:
    return max(1, round(1 / (info.rate * info.time_base)))


@dataclass(frozen=True)
class Timeline:
    ticks: np.ndarray  # int64 (T + 1,): each frame's time since the first, and the end of the last
    origin: int  # the first frame's timestamp in the file
    keyframes: np.ndarray  # rising frame numbers at which decoding may start, beginning with 0
    jumps: tuple[tuple[int, int], ...] = ()  # where takes were joined, and how far the file's clock jumps, in ticks

    def __len__(self) -> int:
        return len(self.ticks) - 1

    def keyframe_for(self, number: int) -> int:
        return int(self.keyframes[np.searchsorted(self.keyframes, number, "right") - 1])

    def stamp(self, number: int) -> Showing:
        return int(self.ticks[number]), int(self.ticks[number + 1] - self.ticks[number])

    def pts(self, number: int) -> int:
        return self.origin + int(self.ticks[number])


def scan(info: MediaInfo) -> Timeline:
    """From the packets alone where they are tidy, and else by decoding every frame."""
    if info.is_still:
        return Timeline(np.array([0, _usual_ticks(info)]), 0, np.array([0]))
    timeline = _scan_packets(info)
    return _scan_frames(info) if timeline is None else timeline


def _scan_packets(info: MediaInfo) -> Timeline | None:
    with open_input(info.path) as container:
        stream = picture_stream(info.path, container)
        codec, longest = stream.cctx.codec, _longest_step(info, stream)
        if not stores_display_times(stream) or not (codec.intra_only or codec.canonical_name in _ONE_FRAME_A_PACKET):
            return None
        if codec.canonical_name == "h264" and info.interlaced:  # Its two fields may be a packet each.
            return None
        packets = [
            (packet.pts, packet.duration or _usual_ticks(info), packet.is_keyframe)
            for packet in packets_of(container, stream)
            if packet.size and not packet.is_discard
        ]
    if not packets or any(pts is None for pts, _, _ in packets):
        return None
    stored = np.array(packets, np.int64)
    order = np.argsort(stored[:, 0])
    pts, durations, is_key = stored[order].T
    shuffled = np.abs(order - np.arange(len(order))).max() > 16  # No codec reorders so far: the clock restarts.
    shuffled |= np.diff(pts).max(initial=0) > longest
    if shuffled or int(pts[0]) * info.time_base != info.first_frame_time or not np.diff(pts).all():
        return None
    ticks = np.append(pts, pts[-1] + durations[-1]) - pts[0]
    return Timeline(ticks, int(pts[0]), np.union1d(0, np.flatnonzero(is_key)))


def _scan_frames(info: MediaInfo) -> Timeline:
    ticks, keyframes, origin, length, tidy, jumps = [], [0], 0, 0, True, dict[int, int]()
    with open_input(info.path) as container:
        stream = picture_stream(info.path, container)
        frames = decode(info.path, stream, packets_of(container, stream))
        for number, (frame, stamp) in enumerate(stamped(frames, info, stream)):
            if number == 0:
                origin = frame.pts or 0
            elif frame.key_frame:
                keyframes.append(number)
            tidy &= frame.pts == origin + stamp[0]
            jump = 0 if frame.pts is None else frame.pts - origin - sum(jumps.values()) - stamp[0]
            if abs(jump) > 4 * stamp[1]:
                jumps[stamp[0]] = jump
            ticks.append(stamp[0])
            length = stamp[1]
        # A GIF or APNG frame is drawn over the ones before, whatever its flag says.
        tidy &= stream.cctx.name not in ("gif", "apng")
    ticks.append(ticks[-1] + length)
    return Timeline(np.array(ticks), origin, np.array(keyframes if tidy else [0]), tuple(jumps.items()))


def packets_from(container: InputContainer, stream: av.VideoStream, pts: int) -> Iterator[av.Packet]:
    """The packets from the keyframe shown at `pts` onwards; none if it is not found."""
    if kind_of(container) in _INDEXED_FORMATS:
        container.seek(pts, stream=stream)
    return dropwhile(lambda packet: packet.pts != pts, packets_of(container, stream))
