"""Test files made with PyAV directly, or with the ffmpeg program, so that they owe nothing to our writer."""

import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest


def numbered(count, height=32, width=64):
    """Frames (T, 3, H, W) that show their number in binary, above a moving ramp that invites motion prediction."""
    bits = np.arange(count)[:, None] >> np.arange(width) * 12 // width & 1
    frames = np.empty((count, 3, height, width), np.uint8)
    frames[:, :, : height // 2] = (32 + 192 * bits)[:, None, None]
    frames[:, :, height // 2 :] = ((np.arange(count)[:, None] + np.arange(width)) * 3 % 256)[:, None, None]
    return frames


def numbers_in(frames):
    frames = np.asarray(frames)
    columns = (2 * np.arange(12) + 1) * frames.shape[-1] // 24
    return ((frames[:, 1, frames.shape[-2] // 4, columns] > 128) << np.arange(12)).sum(1).tolist()


def tone(hertz, seconds, rate=48_000):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def encode(
    path, frames, codec="libx264", *, rate=25, pts=None, layout="yuv420p", sound=None, muxer=None, setup=None, **options
):
    """`pts` are in milliseconds. `sound` is (codec, mono samples at 48 kHz, start in seconds)."""
    with av.open(f"file:{path}", "w", container_options=muxer or {}) as output:
        time_base = 1 / Fraction(rate) if pts is None else Fraction(1, 1000)
        stream = output.add_stream(codec, Fraction(rate), options, time_base=time_base)
        stream.cctx.height, stream.cctx.width = frames.shape[2:]
        stream.cctx.pix_fmt, stream.cctx.thread_count = layout, 1
        if setup:
            setup(stream)
        if sound:
            track = output.add_stream(sound[0], 48_000, layout="mono")
            samples = av.AudioFrame.from_ndarray(sound[1][None], "fltp", "mono")
            samples.rate, samples.pts, samples.time_base = 48_000, round(sound[2] * 48_000), Fraction(1, 48_000)
            output.mux(track.encode(samples) + track.encode(None))
        for number, planes in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(planes.transpose(1, 2, 0)), "rgb24")
            frame.pts, frame.time_base = number if pts is None else int(pts[number]), time_base
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    return subprocess.run(["ffmpeg", "-v", "error", "-y", *arguments], capture_output=True, check=True).stdout


def ffmpeg_frames(path, shape, *options):
    """The first frames as FFmpeg shows them; `shape` is what they are expected to fill."""
    count, _, height, width = shape
    output = ["-vsync", "0", "-frames:v", str(count), "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = np.frombuffer(ffmpeg("-i", f"file:{path}", *options, *output), np.uint8)
    return pixels.reshape(count, height, width, 3).transpose(0, 3, 1, 2)


def difference(a, b):
    return np.abs(np.asarray(a).astype(np.int16) - np.asarray(b))
