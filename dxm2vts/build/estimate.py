"""What a build would do, and the disk that it would need, from a trial on the start of a few clips."""

import shutil
import tempfile
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dxm2vts import media
from dxm2vts.build.jobs import Job
from dxm2vts.build.ledger import Ledger, check_free
from dxm2vts.build.plan import make_plan
from dxm2vts.build.run import Order, problems
from dxm2vts.build.work import Worker, devices
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.stamps import digest
from dxm2vts.errors import InputError

PROBED = 200
TRIED = 8
TRIED_FRAMES = 100
SOUND_BYTES = {"video": 0.4, "webdataset": 0.4, "lossless": 3, "frames": 6}  # for each instant; between mono and stereo


@dataclass
class Estimate:
    sources: int
    outputs: int
    present: int
    to_build: int
    frames: int  # to be written
    bytes: int
    free: int
    problems: list[Row]
    notes: list[str]


def estimate(order: Order, device: str = "auto") -> Estimate:
    """Writes nothing to the output folder."""
    check_free(order.output)
    plan = make_plan(order.corpus, order.setup, Ledger(order.output), order.replay)
    rows = [row for rows in plan.rows.values() for row in rows]
    frames = size = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        setup = replace(order.setup, settings=replace(order.setup.settings, force=True), work=scratch)
        trial = _Trial(setup, devices(device)[0])
        for is_still in (False, True):
            jobs = [job for job in plan.jobs if job.source.is_still == is_still]
            more_frames, more_size = _extrapolate(sorted(jobs, key=lambda job: digest(job.source.name)), trial)
            frames, size = frames + more_frames, size + more_size
    size += sum(_size(path) * len(job.variants) for job in plan.jobs for path in job.source.labels.values())
    present, to_build = (sum(row.status == status for row in rows) for status in ("done", "pending"))
    free = shutil.disk_usage(next(path for path in (order.output, *order.output.parents) if path.exists())).free
    counts = len(plan.rows), len(rows), present, to_build, round(frames), round(size), free
    return Estimate(*counts, problems(order, plan), order.corpus.notes)


def _extrapolate(jobs: list[Job], trial: "_Trial") -> tuple[float, float]:
    """The frames and bytes of all `jobs`, whose first few stand for the rest in proportion to their files' sizes."""
    probed = []
    for job in jobs[:PROBED]:
        with suppress(InputError):
            probed.append((job, trial.open(job).info))
    trials = [trial.measure(job, info) for job, info in probed[:TRIED]]
    if not (pixels := sum(found.pixels for found in trials)):
        return 0, 0
    output_rate, mask_rate = sum(t.output for t in trials) / pixels, sum(t.mask for t in trials) / pixels
    frames = size = 0.0
    for job, info in probed:
        area, outputs = info.frames * info.width * info.height, len(job.variants)
        sound = info.duration * info.sample_rate * SOUND_BYTES[trial.format]
        frames += outputs * info.frames
        size += outputs * (area * output_rate + sound) + area * mask_rate
    scale = sum(_size(job.source.path) for job in jobs) / sum(_size(job.source.path) for job in jobs[:PROBED])
    return scale * frames, scale * size


class _Sizes(NamedTuple):
    pixels: int = 0
    output: float = 0
    mask: float = 0


class _Start(media.Video):
    @property
    def edges(self) -> np.ndarray:
        return super().edges[: TRIED_FRAMES + 1]

    def chunks(
        self, start: int = 0, stop: int | None = None, length: int | None = None, alpha: bool = False
    ) -> Generator[media.Chunk, None, None]:
        return super().chunks(start, TRIED_FRAMES if stop is None else stop, length, alpha)


class _Trial(Worker):
    """Builds the start of a clip, without its sound, which would be written whole."""

    @property
    def format(self) -> str:
        return self._settings.format

    def measure(self, job: Job, info: media.MediaInfo) -> _Sizes:
        variants = job.variants[:1] or [min(job.replay, default=0)]
        result = self.run(replace(job, source=replace(job.source, labels={}), variants=variants, kept=[]))
        if result.folder is None:
            return _Sizes()
        row = result.entry.made[0].row
        frames = row.frames or 0
        share = min(1, frames / info.frames) if job.source.mask else 1  # A given mask is copied whole.
        mask = 0 if job.own_mask or not job.keyed else share * _size(result.folder / job.mask)
        output = _size(result.folder / job.file(self._settings, row.variant))
        shutil.rmtree(result.folder)
        return _Sizes(frames * info.width * info.height, output, mask)

    def open(self, job: Job) -> media.Video:
        return super()._open(job)

    def _open(self, job: Job) -> media.Video:
        video = _Start(job.source.path, **vars(self._settings.decoding()))
        video.info = replace(video.info, sample_rate=0)
        return video


def _size(path: str | Path) -> int:
    path = Path(path)
    return sum(map(_size, path.iterdir())) if path.is_dir() else path.stat().st_size
