"""Files to files with the recipe `clean`, in frames a second, start-up included. FFmpeg runs a process a clip on every
core, so its rate does not depend on the number of clips, and is timed on two for each core. The codecs alone decode
both videos and encode, without keying."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch

from benchmarks import ffmpeg
from benchmarks.bench import DXM2VTS, SMALL, THREE_SECONDS, Bench, execute
from benchmarks.results import Peer, Result
from benchmarks.timing import Timing


def run(bench: Bench) -> Iterator[Result]:
    shape, count = (SMALL, 4) if bench.quick else (THREE_SECONDS, 32)
    corpus, scene, cores = bench.corpus(shape, count), bench.scene(), torch.get_num_threads()
    some = sorted(corpus.iterdir())[: 2 * cores]

    def by_ffmpeg(filters: str) -> Timing:
        def one(clip: Path) -> None:
            ffmpeg.compose(clip, scene, bench.scratch / clip.name, shape, filters)

        with ThreadPoolExecutor(cores) as pool:
            return bench.time_warm(lambda: list(pool.map(one, some))).times(count / len(some))

    peers = []
    if bench.has("ffmpeg"):
        peers = [
            Peer("FFmpeg", by_ffmpeg(ffmpeg.keying(bench.footage.frames(shape))), target=2),
            Peer("The codecs alone", by_ffmpeg(ffmpeg.NO_KEYING), target=0.8, floor=True),
        ]
    build(bench, bench.corpus(SMALL))  # Compiles what is not cached.
    timing = bench.time_warm(partial(build, bench, corpus), runs=2)
    yield Result("`build`", f"{count} clips, each {shape}", timing, peers, count * shape.frames)


def build(bench: Bench, sources: Path) -> None:
    output = bench.scratch / "built"
    shutil.rmtree(output, ignore_errors=True)
    options = "--backgrounds", bench.scene().parent, "--recipe", "clean", "--device", bench.device
    execute(*DXM2VTS, "build", sources, "-o", output, *options)
