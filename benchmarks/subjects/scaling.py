"""The time that ten times the work takes, as a multiple; at most 12 is the target. From 16 frames of 284x228, pixels
grow to 900x720, frames to 160, and clips to 10, in a warm process. `build` goes from 4 clips to 40, with start-up."""

from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial

from benchmarks import augmenters
from benchmarks.bench import Bench
from benchmarks.footage import Shape
from benchmarks.results import Result
from benchmarks.subjects.build import build
from benchmarks.timing import Job
from dxm2vts import Matte, segment
from dxm2vts.cli.commands.compose import compose


def run(bench: Bench) -> Iterator[Result]:
    base = Shape(4, 96, 120) if bench.quick else Shape(16, 228, 284)
    larger = Shape(base.frames, 304, 380) if bench.quick else Shape(base.frames, 720, 900)
    tenfold = {"Pixels": (larger, 1), "Frames": (base._replace(frames=10 * base.frames), 1), "Clips": (base, 10)}
    subjects: dict[str, Callable[[Bench, Shape, int], Job]] = {
        "`segment`": _segment,
        "Mask write and read": _mask,
        "`Damascene`": _damascene,
        "`compose`": _compose,
    }
    for row, prepare in subjects.items():
        tenth = bench.time(prepare(bench, base, 1))
        for column, (shape, clips) in tenfold.items():
            if clips == 1 or prepare is _damascene:  # The others take one clip a call.
                yield Result(row, column, bench.time(prepare(bench, shape, clips)), tenth=tenth)
    few, many = (bench.time_warm(partial(build, bench, bench.corpus(base, clips)), 1) for clips in (4, 40))
    yield Result("`build`", "Clips", many, tenth=few)


def _segment(bench: Bench, shape: Shape, _: int) -> Job:
    return partial(segment, bench.footage.frames(shape, bench.device))


def _mask(bench: Bench, shape: Shape, _: int) -> Job:
    matte, path = segment(bench.footage.frames(shape, bench.device)), bench.scratch / "scaling.dxm"

    def job() -> Matte:
        matte.save(path)
        return Matte.load(path)

    return job


def _damascene(bench: Bench, shape: Shape, clips: int) -> Job:
    clip = bench.footage.frames(shape, bench.device)
    batch = clip.repeat(clips, 1, 1, 1, 1)
    return augmenters.damascene(batch, [segment(clip)] * clips, bench.footage.scene(shape, bench.device))


def _compose(bench: Bench, shape: Shape, _: int) -> Job:
    source, scene = bench.corpus(shape) / "0.mp4", bench.scene()

    def job() -> None:
        with redirect_stdout(None):
            compose(source, scene, bench.scratch / "scaled.mp4", device=str(bench.device))

    return job
