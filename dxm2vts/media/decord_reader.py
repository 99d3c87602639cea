"""decord as the decoder, for the files on which it finds the right frames."""

from collections.abc import Sequence
from importlib import import_module

import av
import numpy as np
import torch
from av.video.frame import PictureType
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.media.container import kind_of, open_input, packets_of, picture_stream
from dxm2vts.media.decode import decode
from dxm2vts.media.decoding import Decoding
from dxm2vts.media.hdr import HLG, PQ
from dxm2vts.media.reader import Video

_EXACT = {
    "mov": {"h264", "hevc", "vp9", "dvvideo", "mjpeg"},
    "matroska": {"h264", "hevc", "vp8", "vp9"},
    "avi": {"dvvideo", "mjpeg"},
    "dv": {"dvvideo"},
}


class DecordVideo(Video):
    """A `Video` whose `read` and `take` use decord. Other files than those it is exact on are refused."""

    def __init__(self, path: PathLike, decoding: Decoding) -> None:
        super().__init__(path, **vars(decoding))
        if obstacle := self._obstacle():
            raise InputError(f"{path}: decord is not frame-exact {obstacle}; use reader='pyav'")
        try:
            # After av, never before: decord loads its own older codec libraries for the whole process.
            import_module("decord")
        except ImportError as error:
            raise InputError("reader='decord' needs decord: pip install decord") from error

    def _obstacle(self) -> str | None:
        info = self.info
        if self.deinterlace or any(info.orientation) or self._folder:
            return "where frames are deinterlaced, turned, mirrored or in a folder"
        with open_input(info.path) as container:
            stream = picture_stream(info.path, container)
            kind, codec = kind_of(container), stream.cctx.codec.canonical_name
            if codec not in _EXACT.get(kind, ()):
                return f"on {codec} in {container.format.long_name}"
            if len(container.streams.video) > 1 or stream.cctx.color_trc in (PQ, HLG):
                return "on HDR or on several video streams"
            if info.interlaced and (codec == "h264" or "420" in str(stream.cctx.pix_fmt)):
                return "on interlaced H.264 or 4:2:0"  # It gives each field the other's colours too.
            last_key: av.Packet | None = None
            for packet in packets_of(container, stream):
                if packet.is_discard:
                    return "where an edit list hides frames"
                if packet.is_keyframe:
                    last_key = packet
                elif packet.size and (last_key is None or (packet.pts or 0) < (last_key.pts or 0)):
                    return "on open groups of pictures"
            try:
                whole = next(decode(info.path, stream, [last_key or packet, packet])).pict_type == PictureType.I
            except InputError:
                whole = False
        return None if whole else "where keyframes are not whole pictures"

    def take(self, numbers: Sequence[int] | np.ndarray) -> Tensor:
        numbers = self._checked(numbers)
        if not len(numbers):
            return torch.from_numpy(self._empty(0))
        # Opened for this call alone: an idle decord reader decodes ahead without limit, and its threads hang a fork.
        decord = import_module("decord")
        with decord.bridge.use_torch():
            frames = decord.VideoReader(str(self.info.path.absolute()), num_threads=self.threads).get_batch(numbers)
        return frames.permute(0, 3, 1, 2).contiguous()
