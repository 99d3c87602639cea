"""FFmpeg's frames <-> planar RGB arrays."""

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from dxm2vts.media import hdr, yuv
from dxm2vts.media.orientation import Orientation

# Matrix coefficients of H.273. Like FFmpeg, we read an untagged file (2) as BT.601.
BT601 = 6
_LUMA_SHARES = {1: (0.2126, 0.0722), 2: yuv.BT601, 5: yuv.BT601, BT601: yuv.BT601, 9: (0.2627, 0.0593)}
_KERNEL_LAYOUTS = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p"}
_ACCURATE = (
    Interpolation.BICUBIC
    | Interpolation.ACCURATE_RND
    | Interpolation.BITEXACT
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.FULL_CHR_H_INP
)
_GBRA = (1, 2, 0, 3)  # the channel in each plane of FFmpeg's planar RGB


class Converter:
    """Converts the frames of one stream, on the calling thread."""

    def __init__(self) -> None:
        self._scaler = VideoReformatter()

    def to_rgb(self, frame: av.VideoFrame, orientation: Orientation, out: np.ndarray) -> None:
        """Fill `out`, uint8 (3 or 4, H, W) and upright. A frame of another size is scaled to fit."""
        if not any(orientation):
            return self._to_stored_rgb(frame, out)
        channels, height, width = out.shape
        stored = np.empty((channels, width, height) if orientation.transpose else out.shape, np.uint8)
        self._to_stored_rgb(frame, stored)
        orientation.apply(stored, out)

    def _to_stored_rgb(self, frame: av.VideoFrame, out: np.ndarray) -> None:
        channels, height, width = out.shape
        if frame.color_trc in (hdr.PQ, hdr.HLG) and channels == 3:
            hdr.tone_map(self._scale(frame, "rgb48le", width, height).to_ndarray(), frame.color_trc, out)
        elif channels == 3 and width % 2 == height % 2 == 0 and _is_subsampled(frame):
            full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")
            if frame.format.name not in _KERNEL_LAYOUTS or (frame.width, frame.height) != (width, height):
                frame = self._scale(frame, "yuvj422p" if full_range else "yuv422p", width, height)
            y, u, v = map(_rows, frame.planes)
            weights = yuv.decoding_weights(_LUMA_SHARES[frame.colorspace], full_range)
            yuv.yuv_to_rgb(y.view(np.uint16), u, v, weights, out.view(np.uint16))
        else:
            planar = self._scale(frame, "gbrp" if channels == 3 else "gbrap", width, height)
            for plane, channel in zip(planar.planes, _GBRA, strict=False):
                out[channel] = _rows(plane)[:, :width]

    def _scale(self, frame: av.VideoFrame, layout: str, width: int, height: int) -> av.VideoFrame:
        return self._scaler.reformat(frame, width, height, layout, interpolation=_ACCURATE, threads=1)

    def from_rgb(self, rgb: np.ndarray, layout: str) -> av.VideoFrame:
        """Contiguous uint8 (3 or 4, H, W) -> a frame in the pixel format `layout`; YUV is limited-range BT.601."""
        channels, height, width = rgb.shape
        if layout == "yuv420p":
            frame = av.VideoFrame(width, height, layout)
            y, u, v = map(_rows, frame.planes)
            yuv.rgb_to_yuv420(rgb.view(np.uint16), y.view(np.uint16), u, v)
            return frame
        frame = av.VideoFrame(width, height, "gbrp" if channels == 3 else "gbrap")
        for plane, channel in zip(frame.planes, _GBRA, strict=False):
            _rows(plane)[:, :width] = rgb[channel]
        if not layout.startswith("yuv"):
            return self._scale(frame, layout, width, height)
        return self._scaler.reformat(
            frame,
            format=layout,
            dst_colorspace=Colorspace.ITU601,
            dst_color_range="MPEG",
            interpolation=_ACCURATE,
            threads=1,
        )


def _is_subsampled(frame: av.VideoFrame) -> bool:
    has_narrow_chroma = frame.format.chroma_width(frame.width) < frame.width
    return has_narrow_chroma and frame.colorspace in _LUMA_SHARES and frame.planes[0].line_size > 0


def _rows(plane: VideoPlane) -> np.ndarray:
    """A plane's bytes in place, padding included."""
    rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)  # type: ignore[call-overload]
    return rows if plane.line_size > 0 else rows[::-1]
