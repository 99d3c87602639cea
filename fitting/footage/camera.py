"""Light, lens, sensor and codec: from a person and a backdrop to the bytes that a decoder gives."""

import io
from dataclasses import dataclass
from typing import Self

import av
import cv2
import numpy as np
from numpy.random import Generator

from dxm2vts.ops.luma import BLUE, GREEN, RED
from dxm2vts.synthesis.drawn.paint import clouds
from fitting.footage.brushes import Planes, between, blurred, rgb, warped


@dataclass(frozen=True)
class Camera:
    """What stays the same through a take."""

    shadow: float  # the share of the light that it takes
    shadow_offset: np.ndarray  # in picture heights, like its softness and the spill's reach
    shadow_softness: float
    occlusion: Planes  # the share of each colour that narrow gaps lose
    occlusion_reach: float
    bounce: float  # how much deeper in colour the shade is
    spill: float
    spill_reach: float
    spill_sides: Planes
    blur: float  # in pixels, like the chroma's own
    chroma_blur: float
    sharpening: float
    noise: float

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        def sometimes(chance: float, value: float) -> float:
            return value if rng.random() < chance else 0

        return cls(
            shadow=sometimes(0.75, between(rng, 0.04, 0.7)),
            shadow_offset=rng.normal((0, 0.02), (0.07, 0.03)),
            shadow_softness=between(rng, 0.007, 0.06),
            occlusion=sometimes(0.45, rng.uniform(0, 0.65)) * (1 + rgb([-1, 0, 0.5]) * rng.uniform(0, 0.4)),
            occlusion_reach=between(rng, 0.01, 0.08),
            bounce=sometimes(0.5, rng.uniform(0, 1.2)),
            spill=sometimes(0.75, between(rng, 0.04, 0.6)),
            spill_reach=between(rng, 0.004, 0.025),
            spill_sides=np.maximum(1 + rng.uniform(0, 0.5) * clouds(rng, (4, 4), (32, 32)), 0),
            blur=sometimes(0.4, between(rng, 0.4, 1.5)),
            chroma_blur=sometimes(0.3, between(rng, 0.8, 2.4)),
            sharpening=sometimes(0.3, between(rng, 0.2, 1.2)),
            noise=between(rng, 0.001, 0.014) * (3 if rng.random() < 0.04 else 1),
        )

    def shoot(self, rng: Generator, person: Planes, backdrop: Planes, gain: float) -> tuple[np.ndarray, Planes]:
        """uint8 (H, W, 3), and the person's layer as the lens leaves it."""
        size = person.shape[1:]
        if self.blur:
            person = np.stack([blurred(plane, self.blur) for plane in person])
        alpha, colour = person[3], backdrop.mean((1, 2), keepdims=True)
        moved = warped(alpha[None], np.column_stack([np.eye(2), self.shadow_offset * size[0]]), size)[0]
        light = 1 - self.shadow * blurred(moved, self.shadow_softness * size[0])
        light = light * (1 - self.occlusion * np.clip(1.6 * blurred(alpha, self.occlusion_reach * size[0]) - 0.6, 0, 1))
        if self.bounce:
            light = light ** (1 + self.bounce * (1 - colour / max(colour.max(), 1e-3)))
        rim = (1 - blurred(alpha, self.spill_reach * size[0])) * cv2.resize(self.spill_sides, size[::-1])
        picture = person[:3] + ((1 - alpha) * light) * backdrop
        picture += (self.spill * rim * alpha) * (colour - colour.mean())
        if self.chroma_blur:
            grey = np.tensordot(np.float32([RED, GREEN, BLUE]), picture, 1)
            picture = grey + np.stack([blurred(plane - grey, self.chroma_blur) for plane in picture])
        if self.sharpening:
            grey = picture.mean(0)
            picture += self.sharpening * (grey - blurred(grey, 1.2))
        picture = gain * picture + self.noise * rng.standard_normal(picture.shape, np.float32)
        return cv2.merge([cv2.convertScaleAbs(plane, alpha=255) for plane in np.maximum(picture, 0)]), person


def recorded(rng: Generator, frames: list[np.ndarray]) -> list[np.ndarray]:
    """uint8 (H, W, 3) frames, after one of the codecs that corpora come in, or none."""
    codec = rng.choice(["libx264", "mpeg1video", "mjpeg", ""], p=[0.5, 0.22, 0.2, 0.08])
    if not codec:
        return frames
    file = io.BytesIO()
    with av.open(file, "w", "nut") as container:
        stream = container.add_stream(codec, rate=25)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt, stream.cctx.thread_count = "yuvj420p" if codec == "mjpeg" else "yuv420p", 1
        step = str(round(between(rng, 2, 7)))
        crf = {"crf": str(round(between(rng, 15, 29))), "preset": "veryfast"}
        stream.cctx.options = crf if codec == "libx264" else {"qmin": step, "qmax": step}
        for frame in frames:
            picture = av.VideoFrame.from_ndarray(frame, format="rgb24")
            container.mux(stream.encode(picture.reformat(format=stream.cctx.pix_fmt, threads=1)))
        container.mux(stream.encode())
    file.seek(0)
    with av.open(file) as container:
        return [frame.to_ndarray(format="rgb24", threads=1) for frame in container.decode(video=0)]
