"""FFmpeg as a peer: its keyer and FFV1 through PyAV, and the whole job by the program."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from torch import Tensor

from benchmarks.bench import execute
from benchmarks.footage import Shape
from benchmarks.timing import Job
from dxm2vts.media.encoding import DEFAULT_ENCODING


def chromakey(clip: Tensor) -> Job:
    """RGB frames in memory to their alpha, as `segment` does. It is told the backdrop's colour."""
    pictures, options = clip.permute(0, 2, 3, 1).contiguous().numpy(), _key_options(clip)

    def run() -> list[object]:
        graph = av.filter.Graph()
        source = graph.add_buffer(width=clip.shape[3], height=clip.shape[2], format="rgb24", time_base=Fraction(1, 25))
        steps = graph.add("format", "yuva420p"), graph.add("chromakey", options), graph.add("alphaextract")
        graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
        alphas: list[object] = []
        for picture in pictures:
            graph.push(av.VideoFrame.from_numpy_buffer(picture, "rgb24"))
            alphas.append(graph.pull())
        return alphas

    return run


def write_ffv1(alpha: np.ndarray, path: Path) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("ffv1", 25, {"level": "3"})  # Level 3 has slices, and so can use every core.
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *alpha.shape[1:], "gray"
        for plane in alpha:
            file.mux(stream.encode(av.VideoFrame.from_numpy_buffer(plane, "gray")))
        file.mux(stream.encode())


def read_ffv1(path: Path) -> list[np.ndarray]:
    with av.open(path) as file:
        file.streams.video[0].thread_type = "AUTO"
        return [frame.to_ndarray() for frame in file.decode(video=0)]


def keying(clip: Tensor) -> str:
    """The filters that key the person, remove spill and lay them over the scene."""
    _, green, blue = _backdrop(clip)
    despill = "despill=type=green" if green > blue else "despill=type=blue:green=0:blue=-1"
    return f"[0:v]chromakey={_key_options(clip)},{despill}[person];[scene][person]overlay=x=0"


# The encoder must see a picture as hard as the real one: the source's middle over the scene.
NO_KEYING = "[0:v]crop=iw/2[person];[scene][person]overlay=x=(W-w)/2"


def compose(source: Path, scene: Path, output: Path, shape: Shape, filters: str) -> None:
    """With our encoder's settings, and the sound copied."""
    size = f"{shape.width}:{shape.height}"
    fit = f"[1:v]scale={size}:force_original_aspect_ratio=increase,crop={size}[scene]"
    inputs = "-i", source, "-i", scene, "-filter_complex", f"{fit};{filters}:shortest=1"
    encoder = "-c:v", "libx264", "-preset", DEFAULT_ENCODING.preset, "-crf", DEFAULT_ENCODING.crf, "-c:a", "copy"
    execute("ffmpeg", "-nostdin", "-y", *inputs, *encoder, output)


def _backdrop(clip: Tensor) -> list[int]:
    return clip[0, :, : clip.shape[2] // 8, : clip.shape[3] // 8].flatten(1).median(1).values.tolist()


def _key_options(clip: Tensor) -> str:
    return f"color=0x{bytes(_backdrop(clip)).hex()}:similarity=0.1:blend=0.03"
