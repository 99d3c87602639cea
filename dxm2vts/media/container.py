"""Opening a local media file, and choosing its streams."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
from av.container import Container, InputContainer
from av.error import UnusedOptionWarning
from av.rational import AVRational
from av.stream import Discard, Disposition, Stream

from dxm2vts.errors import InputError, counted
from dxm2vts.media.truncation import is_cut_short

MAX_PIXELS = 2**28  # 16384 x 16384; phone cameras reach 200 million
# Formats that hold their own data. Playlists and scripts are left out: they make FFmpeg open other files.
_FORMATS = (
    "mov,matroska,avi,mpeg,mpegts,mpegvideo,dv,flv,asf,mxf,ogg,gif,apng,nut,yuv4mpegpipe,h264,hevc,m4v,mjpeg,ivf,obu,rm,"
    "image2,bmp_pipe,exr_pipe,gif_pipe,j2k_pipe,jpeg_pipe,pam_pipe,pbm_pipe,pgm_pipe,png_pipe,ppm_pipe,tiff_pipe,webp_pipe,"
    "wav,w64,flac,mp3,aac,ac3,aiff,au,caf,nistsphere"
)
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": _FORMATS, "pattern_type": "none"}
# Only the demuxer of stills has `pattern_type`, and which one a file needs is not known before it is open.
warnings.filterwarnings("ignore", ".*pattern_type", UnusedOptionWarning, __name__)


def exact(ratio: AVRational) -> Fraction:
    """One of FFmpeg's ratios, whose own arithmetic rounds to 32 bits. One that is not known is 0."""
    return Fraction(ratio.num, ratio.den) if ratio.den else Fraction(0)


def local_url(path: Path) -> str:
    """A name that FFmpeg cannot take for a protocol, whatever colons it holds."""
    return f"file:{path.absolute()}"


@contextmanager
def open_input(path: Path) -> Iterator[InputContainer]:
    """Open `path`. FFmpeg's errors, also those inside the block, become an `InputError` that names it."""
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder, not a file' if path.is_dir() else 'no such file'}")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    try:
        container = av.open(local_url(path), container_options=_OPTIONS)
    except PermissionError as error:
        raise InputError(f"{path}: permission denied") from error
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a video, picture or sound, or truncated") from error
    damage = av.FFmpegError  # A reader left open may be closed at exit, when the module's names are gone.
    try:
        with container:
            if is_cut_short(path, container, kind_of(container)):
                raise truncated(path)
            yield container
    except damage as error:
        raise InputError(f"{path}: the file is damaged or truncated ({error.strerror})") from error


def truncated(path: Path) -> InputError:
    return InputError(f"{path}: the file is truncated")


def picture_stream(path: Path, container: InputContainer) -> av.VideoStream:
    """The stream that FFmpeg would choose: the largest, preferring one marked as the default. Cover art is none."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        cause = "has no picture, only audio" if container.streams.audio else "has no picture; it may be truncated"
        raise InputError(f"{path}: {cause}")
    if any(s.disposition & Disposition.dependent and s.frames == 1 for s in streams):
        raise InputError(f"{path}: a tiled HEIF picture cannot be read; convert it to JPEG or PNG")
    streams = [s for s in streams if s.cctx is not None]
    if not streams:
        raise InputError(f"{path}: its video codec is unknown, or the file is truncated")
    stream = max(streams, key=lambda s: (bool(s.disposition & Disposition.default), s.cctx.width * s.cctx.height))
    if (stream.cctx.width * stream.cctx.height or _declared_pixels(path)) > MAX_PIXELS * 0.98:
        raise InputError(f"{path}: is over the limit of about {MAX_PIXELS // 10**6} million pixels a frame")
    return stream


def _declared_pixels(path: Path) -> int:
    """FFmpeg gives no size for a picture that it finds too large. Pillow's refusal of one holds it."""
    import PIL.Image

    try:
        with suppress(OSError, ValueError), warnings.catch_warnings(action="ignore"):
            PIL.Image.open(path).close()
    except PIL.Image.DecompressionBombError as error:
        return int(re.findall(r"\d+", str(error))[0])
    return 0


def sound_streams(container: InputContainer) -> list[av.AudioStream]:
    return [s for s in container.streams.audio if s.cctx is not None and s.cctx.sample_rate]


def sound_stream(path: Path, container: InputContainer, track: int | None) -> av.AudioStream | None:
    """That `track`, or else the one with the most channels, preferring one marked as the default."""
    streams = sound_streams(container)
    if track is None or not streams:
        return max(streams, key=lambda s: (bool(s.disposition & Disposition.default), s.cctx.channels), default=None)
    if not 0 <= track < len(streams):
        raise InputError(f"{path}: has {counted(len(streams), 'sound track')}, counted from 0, so no track {track}")
    return streams[track]


def kind_of(container: Container) -> str:
    return container.format.name.split(",")[0]


def packets_of(container: InputContainer, stream: Stream) -> Iterator[av.Packet]:
    """The packets of one stream, ending with an empty one that flushes a decoder. The other streams are not read."""
    for other in container.streams:
        if other is not stream:
            other.discard = Discard.all
    return container.demux(stream)
