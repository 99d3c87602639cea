"""Whole processes, with kernels cached. FFmpeg keys, removes spill and overlays, with the same encoder settings."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import ffmpeg
from benchmarks.bench import DXM2VTS, SMALL, THREE_SECONDS, Bench, execute
from benchmarks.footage import Shape
from benchmarks.results import Peer, Result
from benchmarks.timing import Timing


def run(bench: Bench) -> Iterator[Result]:
    torch_alone = bench.time_warm(partial(execute, sys.executable, "-c", "import torch"))
    execute(*command(bench, SMALL))  # Compiles what is not cached.
    for shape in [SMALL] if bench.quick else [THREE_SECONDS, Shape(25, 1080, 1920)]:
        peers = []
        if bench.has("ffmpeg"):
            files = bench.corpus(shape) / "0.mp4", bench.scene(), bench.scratch / "ffmpeg.mp4"
            alone = bench.time_warm(partial(ffmpeg.compose, *files, shape, ffmpeg.keying(bench.footage.frames(shape))))
            both = Timing(None, alone.median + torch_alone.median, alone.iqr + torch_alone.iqr, alone.runs)
            peers = [Peer("FFmpeg plus `import torch`", both), Peer("FFmpeg alone", alone, floor=True)]
        yield Result("`compose`", str(shape), bench.time_warm(partial(execute, *command(bench, shape))), peers)


def command(bench: Bench, shape: Shape) -> list[object]:
    files = bench.corpus(shape) / "0.mp4", "--background", bench.scene(), "-o", bench.scratch / "composed.mp4"
    return [*DXM2VTS, "compose", *files, "--device", bench.device]
