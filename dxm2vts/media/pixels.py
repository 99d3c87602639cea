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
            by_field = frame.interlaced_frame and frame.planes[1].height < frame.height and height % 4 == 0
            if frame.format.name not in _KERNEL_LAYOUTS or (frame.width, frame.height) != (width, height):
                frame = self._scale(frame, f"yuv{'j' * full_range}{420 if by_field else 422}p", width, height)
            y, u, v = map(_rows, frame.planes)
            if by_field:
                u, v = (plane[_fields_apart(height) // 2] for plane in (u, v))
            weights = yuv.decoding_weights(_LUMA_SHARES[frame.colorspace], full_range)
            yuv.yuv_to_rgb(y.view(np.uint16), u, v, weights, out.view(np.uint16))
        else:
            planar = self._scale(frame, "gbrp" if channels == 3 else "gbrap", width, height)
            for plane, channel in zip(planar.planes, _GBRA, strict=False):
                out[channel] = _rows(plane)[:, :width]

    def to_levels(self, frame: av.VideoFrame, orientation: Orientation) -> tuple[np.ndarray, float]:
        """RGBA (4, H, W) with all the depth that it was stored with, and the value of white."""
        if not is_float(frame):
            deep = frame.format.components[0].bits > 8
            kind, white = (np.dtype("<u2"), 65535.0) if deep else (np.dtype("u1"), 255.0)
            frame = self._scale(frame, "gbrap16le" if deep else "gbrap", frame.width, frame.height)
        else:
            kind, white = (
                np.dtype(f"{'>' if frame.format.is_big_endian else '<'}f{frame.format.components[0].bits // 8}"),
                1.0,
            )
        planes = [np.ascontiguousarray(_rows(plane)).view(kind) for plane in frame.planes]
        if len(planes) > 2:
            found = [planes[place][:, : frame.width] for place in (2, 0, 1, 3)[: len(planes)]]
        else:
            count = len(frame.format.components)
            found = [planes[0][:, channel : count * frame.width : count] for channel in range(count)]
            found = found if count > 2 else [found[0]] * 2 + found
        stored = np.stack([*found, np.full_like(found[0], white)][:4], dtype=np.float32 if white == 1 else kind)
        upright = np.empty((4, frame.width, frame.height) if orientation.transpose else stored.shape, stored.dtype)
        orientation.apply(stored, upright)
        return upright if any(orientation) else stored, white

    def _scale(self, frame: av.VideoFrame, layout: str, width: int, height: int) -> av.VideoFrame:
        return self._scaler.reformat(frame, width, height, layout, interpolation=_ACCURATE, threads=1)

    def from_rgb(self, rgb: np.ndarray, layout: str, interlaced: bool = False) -> av.VideoFrame:
        """Contiguous uint8 (3 or 4, H, W) -> a frame in the pixel format `layout`; YUV is limited-range BT.601."""
        channels, height, width = rgb.shape
        if layout == "yuv420p":
            frame = av.VideoFrame(width, height, layout)
            y, u, v = map(_rows, frame.planes)
            rows = _fields_apart(height) if interlaced else slice(None)
            yuv.rgb_to_yuv420(np.ascontiguousarray(rgb[:, rows]).view(np.uint16), y.view(np.uint16), u, v)
            if interlaced:
                y[:] = y[rows]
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


def _fields_apart(height: int) -> np.ndarray:
    """Rows 0, 2, 1, 3, 4, 6...: in interlaced 4:2:0, a row of chroma serves two rows of one field."""
    return np.arange(height).reshape(-1, 2, 2).transpose(0, 2, 1).ravel()


def _is_subsampled(frame: av.VideoFrame) -> bool:
    has_narrow_chroma = frame.format.chroma_width(frame.width) < frame.width
    return has_narrow_chroma and frame.colorspace in _LUMA_SHARES and frame.planes[0].line_size > 0


def is_float(frame: av.VideoFrame) -> bool:
    return "f16" in frame.format.name or "f32" in frame.format.name


def _rows(plane: VideoPlane) -> np.ndarray:
    """A plane's bytes in place, padding included."""
    rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)  # type: ignore[call-overload]
    return rows if plane.line_size > 0 else rows[::-1]
