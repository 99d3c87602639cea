"""Files <-> frames, timestamps and sound: the only importer of av and decord."""

from typing import TYPE_CHECKING

from dxm2vts import lazy
from dxm2vts.media.decoding import Decoding
from dxm2vts.media.encoding import Encoding
from dxm2vts.media.find import AUDIO_SUFFIXES, IMAGE_SUFFIXES, VIDEO_SUFFIXES, find_media

if TYPE_CHECKING:
    from dxm2vts.media.audio import Sound, read_audio, stream_audio
    from dxm2vts.media.info import MediaInfo, probe
    from dxm2vts.media.reader import Chunk, Video, chunk_length, read_image, read_video
    from dxm2vts.media.stills import write_image
    from dxm2vts.media.writer import Writer, open_writer, write_video

__all__ = [
    "AUDIO_SUFFIXES",
    "IMAGE_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Chunk",
    "Decoding",
    "Encoding",
    "MediaInfo",
    "Sound",
    "Video",
    "Writer",
    "chunk_length",
    "find_media",
    "open_writer",
    "probe",
    "read_audio",
    "read_image",
    "read_video",
    "stream_audio",
    "write_image",
    "write_video",
]

# Loaded on first use: listing files and planning a build need neither av nor torch.
_HOMES = {
    "audio": ("Sound", "read_audio", "stream_audio"),
    "info": ("MediaInfo", "probe"),
    "reader": ("Chunk", "Video", "chunk_length", "read_image", "read_video"),
    "stills": ("write_image",),
    "writer": ("Writer", "open_writer", "write_video"),
}
__getattr__ = lazy.loader(__name__, _HOMES)
