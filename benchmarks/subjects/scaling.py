"""The time that ten times the work takes, as a multiple; at most 12 is the target. All in one warm process.
Pixels go from 16 frames of 404x324 to 1280x1024, frames from 16 to 160 of 404x324, and clips from 1 to 10."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import augmenters
from benchmarks.bench import Bench
from benchmarks.footage import Shape
from benchmarks.results import Result
from benchmarks.timing import Job
from dxm2vts import Matte, segment
from dxm2vts.build import run as building


def run(bench: Bench) -> Iterator[Result]:
    base = Shape(4, 96, 120) if bench.quick else Shape(16, 324, 404)
    larger = Shape(base.frames, 304, 380) if bench.quick else Shape(base.frames, 1024, 1280)
    tenfold = {"Pixels": (larger, 1), "Frames": (base._replace(frames=10 * base.frames), 1), "Clips": (base, 10)}
    subjects: dict[str, Callable[[Bench, Shape, int], Job]] = {
        "`segment`": _segment,
        "Mask write and read": _mask,
        "`Damascene`": _damascene,
        "`build`": _build,
    }
    for row, prepare in subjects.items():
        tenth = bench.time(prepare(bench, base, 1))
        for column, (shape, clips) in tenfold.items():
            if clips == 1 or prepare in (_damascene, _build):  # The others take one clip a call.
                yield Result(row, column, bench.time(prepare(bench, shape, clips)), tenth=tenth)


def _segment(bench: Bench, shape: Shape, _: int) -> Job:
    return partial(segment, bench.footage.frames(shape, bench.device))


def _mask(bench: Bench, shape: Shape, _: int) -> Job:
    matte, path = segment(bench.footage.frames(shape, bench.device)), bench.scratch / "scaling.dxm"
    return lambda: (matte.save(path), Matte.load(path))


def _damascene(bench: Bench, shape: Shape, clips: int) -> Job:
    clip = bench.footage.frames(shape, bench.device)
    batch = clip.repeat(clips, 1, 1, 1, 1)
    return augmenters.damascene(batch, [segment(clip)] * clips, bench.footage.scene(shape, bench.device))


def _build(bench: Bench, shape: Shape, clips: int) -> Job:
    corpus, scenes, output = bench.corpus(shape, clips), bench.scene().parent, bench.scratch / "scaled"

    def build() -> None:
        shutil.rmtree(output, ignore_errors=True)
        report = building.build(building.order(corpus, output, scenes), device=str(bench.device), workers=1)
        if report.built != clips:
            raise RuntimeError(f"built {report.built} of {clips} clips: {report.problems}")

    return build
