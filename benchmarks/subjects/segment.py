"""Frames in memory to a matte. `chromakey` runs on the CPU through PyAV, and is told the backdrop's colour."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks import ffmpeg
from benchmarks.bench import PAL, THREE_SECONDS, Bench
from benchmarks.results import Result
from dxm2vts.segmentation import METHODS, segment

TARGET = 2.5  # for the default method, on a whole clip


def run(bench: Bench) -> Iterator[Result]:
    for shape in bench.shapes(8, 4):
        shape = THREE_SECONDS if shape == PAL else shape
        clip = bench.footage.frames(shape, bench.device)
        (peer,) = bench.peers({"FFmpeg chromakey": ffmpeg.chromakey(clip.cpu())}, shape)
        for method in METHODS:
            target = TARGET if (method, shape) == ("auto", THREE_SECONDS) else 1
            timing = bench.time(partial(segment, clip, method))
            yield Result(f"`{method}`", str(shape), timing, [replace(peer, target=target)])
