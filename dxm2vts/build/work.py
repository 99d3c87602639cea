"""Doing one job: a source -> its mask, outputs and sidecars, in a private folder."""

import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import cv2
import torch

from dxm2vts import media, synthesis
from dxm2vts.backend.device import choose_device
from dxm2vts.build.jobs import Job, Result, Setup, failed
from dxm2vts.build.ledger import Entry, Made
from dxm2vts.build.names import STILL_SUFFIX, SUFFIXES
from dxm2vts.build.scenery import KINDS, identity
from dxm2vts.build.sidecars import write_sidecars
from dxm2vts.compose import Outcome, Output, compose
from dxm2vts.corpus.faces import face_of
from dxm2vts.corpus.manifest import MATTE
from dxm2vts.corpus.mattes import hints_of
from dxm2vts.corpus.stamps import stamp
from dxm2vts.errors import InputError, described
from dxm2vts.masks.doubt import Doubtful
from dxm2vts.models import loading
from dxm2vts.reports.progress import Advance
from dxm2vts.synthesis import Record
from dxm2vts.synthesis.audio import unheard_notes
from dxm2vts.synthesis.crops import Cropping
from dxm2vts.synthesis.keys import FOLDERS

BACKGROUND_BYTES = 256 << 20  # for each job that runs at once, and for two at least
LARGE_PIXELS = 1280 * 720
LARGE_BACKGROUND_BYTES = 64 << 20  # for each job on larger frames, whose keyer and encoder need the rest
LONG_SECONDS = 20
LONG_BACKGROUND_FRAMES = 400


class Halt(InputError):
    """No other clip would fare better, so the build stops."""


def devices(request: str) -> list[torch.device]:
    """Every GPU, unless one is named."""
    first = choose_device(request)
    if first.type == "cpu" or ":" in request:
        return [first]
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    cv2.setNumThreads(count)


class Worker:
    """One for each process. `run` may be called from `slots` threads, which share its backgrounds."""

    def __init__(self, setup: Setup, device: torch.device, slots: int = 1) -> None:
        self._setup, self._settings, self._scenery, self._device = setup, setup.settings, setup.scenery, device
        self._budget = BACKGROUND_BYTES * max(2, slots)
        scenes, self._recipe = setup.scenery.files.get("background"), synthesis.Recipe.load(setup.settings.recipe)
        self._pool = synthesis.BackgroundPool(scenes, self._budget) if scenes else None
        self._batch: int | None = None
        self._slots, self._turns, self._shrinking = slots, threading.Semaphore(slots), threading.Lock()

    def run(self, job: Job, progress: Advance = lambda share: None) -> Result:
        """A fault of this clip's is recorded in the result; one that would fail every clip is raised."""
        folder = Path(tempfile.mkdtemp(dir=self._setup.work))
        try:
            return self._make(job, folder, progress)
        except Exception as error:
            shutil.rmtree(folder, ignore_errors=True)
            if any(getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT) for cause in _causes(error)):
                raise Halt("the disk is full; free some space, and the same command will go on") from error
            if isinstance(error, Halt) or _breaks_the_gpu(error):
                raise
            return failed(self._setup, job, self._reason(job, folder, error))

    def _open(self, job: Job) -> media.Video:
        return self._settings.decoding().open(job.source.path)

    def _make(self, job: Job, folder: Path, progress: Advance) -> Result:
        if job.needs_keying and self._settings.method == "auto":
            try:  # No falling back here: a dataset has one keyer.
                loading.backbone(self._device)
            except InputError as error:
                raise Halt(str(error)) from error
        # Stamped before they are read, so that the next run notices a change made meanwhile.
        inputs = {role: job.known.get(role) or stamp(path) for role, path in job.inputs.items()}
        result = Result(
            Entry(job.source.name, inputs, self._settings.keying, job.mask if job.keyed else None, [*job.kept]),
            folder=folder,
        )
        video = self._open(job)
        result.remarks += video.notes
        made = {variant: self._draw(job, variant, video.info, result) for variant in job.variants}
        attempt = partial(self._compose, job, video, made, folder, progress)
        try:
            outcome, status = self._shrinking_to_fit(attempt, video.info, folder), "done"
        except Doubtful as doubtful:
            outcome, status = cast(Outcome, doubtful.verdict), "doubtful"
        if job.keyed and job.own_mask is None:
            if given := job.source.mask:
                (folder / job.mask).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(given, folder / job.mask)
            _stage(result, folder, job.mask)
        for item, rendering in zip(made.values(), outcome.results, strict=True):
            row, drawn = item.row, item.row.parameters or {}
            row.parameters = rendering.record | {kind: drawn[kind] for kind in FOLDERS if kind in rendering.record}
            result.remarks += [note for note in unheard_notes(rendering.unheard) if note not in result.remarks]
            row.status, row.frames, sums = status, outcome.frames, {"source": inputs["source"][2]}
            if job.keyed:
                sums["mask"] = (stamp(job.own_mask, ours=True) if job.own_mask else result.files[job.mask][1])[2]
                row.mask, row.method = job.mask, outcome.method
                row.confidence, row.reason = round(outcome.confidence, 4), outcome.reason
            row.checksums = sums | {kind: found for kind, found in row.checksums.items() if kind in row.parameters}
            item.accepted = not outcome.trusted and job.accepts(row)
            if not (outcome.trusted or self._settings.force or item.accepted):
                row.status = "doubtful"
            if row.status == "done":
                item.forced = not outcome.trusted
                write_sidecars(job, row, video, outcome.times, rendering, self._settings, folder)
                for name in (job.file(self._settings, row.variant), *row.sidecars):
                    _stage(result, folder, name)
            result.entry.made.append(item)
        return result

    def _draw(self, job: Job, variant: int, info: media.MediaInfo, result: Result) -> Made:
        settings, size = self._settings, [info.height, info.width]
        made = Made(job.row(settings, variant, "pending"), job.key(settings, variant))
        if job.replay:
            record = self._replayed(job, variant, size, result)
        else:
            made.choices = self._scenery.choices[job.source.split]
            record = synthesis.draw(
                replace(self._recipe, voices=self._setup.voices.get(job.source.split)),
                settings.seed,
                identity(job.source, variant),
                size,
                aspect=float(info.aspect),
                backgrounds=self._pool,
                among=[self._readable(job, variant, "background", made, result)] if job.keyed else None,
                duration=info.duration,
                keyed=job.keyed,
                interlaced=info.interlaced,
                source=job.source.name,
            )
            record |= {kind: self._readable(job, variant, kind, made, result) for kind in FOLDERS if kind in record}
        row = made.row
        row.seed, row.parameters = settings.seed, record
        row.background, row.offset = record.get("background"), record.get("background_start")
        for kind in KINDS:
            if kind in record:
                used = made.scenery[f"{kind}:{record[kind]}"] = stamp(self._scenery.files[kind][record[kind]])
                row.checksums[kind] = used[2]
        voices = self._setup.voices.get(job.source.split)
        for name in dict.fromkeys(record.get("audio_speech", ())):
            if voices and name in voices.paths:
                with suppress(OSError):  # It is not heard, and fails on its own.
                    made.speech[name] = stamp(voices.paths[name])
        return made

    def _readable(self, job: Job, variant: int, kind: str, made: Made, result: Result) -> str:
        for name in self._scenery.draws(job.source, variant, kind):
            path = self._scenery.files[kind][name]
            try:
                made.scenery[f"{kind}:{name}"] = stamp(path)
                if kind == "background" and self._pool:
                    self._pool.start(name, 0, 0)
                elif kind == "occluder_file":
                    media.probe(path)
                elif media.read_audio(path, duration=0.1) is None:
                    raise InputError(f"{path}: has no sound")
                return name
            except (InputError, OSError) as error:
                result.notes.append(f"left out of the {KINDS[kind][0]}: {error}")
        split = f" of the split {job.source.split}" if job.source.split else ""
        raise Halt(f"none of the {KINDS[kind][0]}{split} can be read; {result.notes[-1].partition(': ')[2]}")

    def _replayed(self, job: Job, variant: int, size: list[int], result: Result) -> Record:
        row, inputs = job.replay[variant], result.entry.inputs
        record = row.parameters or {}
        if record["size"] != size:
            raise InputError(f"is {size[1]}x{size[0]}, and the pack's was {record['size'][1]}x{record['size'][0]}")
        if job.keyed and inputs["mask"][2] != row.checksums.get("mask"):
            raise InputError("its mask in the pack is damaged: the checksum differs")
        if inputs["source"][2] != row.checksums.get("source"):
            result.notes.append(f"{job.source.name}: fits its mask, but is not the very file that the pack was made of")
        return record

    def _shrinking_to_fit(
        self, attempt: Callable[[int | None], Outcome], info: media.MediaInfo, folder: Path
    ) -> Outcome:
        """Where the GPU's memory runs out, halve the batch, and then run fewer jobs at once."""
        while True:
            with self._turns:
                batch, slots = self._batch, self._slots
                try:
                    return attempt(batch)
                except (torch.OutOfMemoryError, MemoryError) as error:  # CuPy's is a MemoryError.
                    if batch == 1 and slots == 1:
                        raise InputError("one frame at a time needs more memory than there is") from error
            for stale in folder.iterdir():
                shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
            with self._shrinking:
                if (batch, slots) == (self._batch, self._slots):  # Or another thread has just done so.
                    self._budget = max(self._budget // 2, BACKGROUND_BYTES // 8)
                    if batch == 1:
                        self._turns.acquire()
                        self._slots -= 1
                    else:
                        self._batch = max(1, (batch or media.chunk_length(info.width, info.height)) // 2)
            torch.cuda.empty_cache()

    def _compose(
        self, job: Job, video: media.Video, made: dict[int, Made], folder: Path, progress: Advance, batch: int | None
    ) -> Outcome:
        settings, info = self._settings, video.info
        long, pixels = info.duration > LONG_SECONDS, info.width * info.height
        if self._pool:
            self._pool.budget = self._background_bytes(pixels, long)
        outputs = [self._output(job, folder, v, item.row.parameters or {}) for v, item in made.items()]
        mask, done = job.own_mask or job.source.mask if job.keyed else None, 0

        def advance(frames: int) -> None:
            nonlocal done
            done += frames
            progress(min(1, done / info.frames))

        return compose(
            video,
            outputs,
            mask=mask,
            save_mask=None if mask or not job.keyed else folder / job.mask,
            method=settings.method,
            hints=None if mask or not job.keyed else hints_of(job.source),
            force=settings.force or job.decision is not None,  # Only its checksum tells if this is the accepted matte.
            device=self._device,
            # x264's result depends on its threads, so their number must follow from the clip alone.
            encoding=settings.encoding(threads=4 if long and pixels <= LARGE_PIXELS else 1),
            chunk_length=batch,
            progress=advance,
            face=face_of(video, self._device) if settings.finds_faces and outputs else None,
        )

    def _background_bytes(self, pixels: int, long: bool) -> int:
        limits = [self._budget]
        if pixels > LARGE_PIXELS:
            limits.append(self._slots * LARGE_BACKGROUND_BYTES)
        if long:  # It plays its background once, or back and forth: keeping more would only fill memory.
            limits.append(self._slots * LONG_BACKGROUND_FRAMES * 3 * pixels)
        return min(limits)

    def _output(self, job: Job, folder: Path, variant: int, record: Record) -> Output:
        settings, path = self._settings, folder / job.file(self._settings, variant)
        # On this machine a file may have any name, so the record is given each as a folder of one.
        files = {FOLDERS[kind].key: self._scenery.files[kind][record[kind]] for kind in FOLDERS if kind in record}
        return Output(
            path,
            record | {kind: "." for kind in FOLDERS if kind in record},
            self._pool,
            STILL_SUFFIX if path.suffix == SUFFIXES["frames"] else None,
            synthesis.Recipe(files, self._setup.voices.get(job.source.split)),
            Cropping(settings.crop, (settings.size,) * 2, None, settings.align, settings.jitter)
            if settings.crop
            else None,
            settings.grey,
            folder / f"{job.stem(variant)}{MATTE}"
            if job.keyed and (settings.crop or record.get("occlusion"))
            else None,
        )

    def _reason(self, job: Job, folder: Path, error: Exception) -> str:
        """Without this machine's folders, since a manifest is published."""
        text = described(error)
        names = {path: Path(path).name for path in (*job.inputs.values(), job.own_mask) if path}
        names |= {path: name for files in self._scenery.files.values() for name, path in files.items() if path in text}
        for path in sorted(names, key=len, reverse=True):
            text = text.replace(f"{path}: " if path == job.source.path else "\0", "").replace(path, names[path])
        return text.replace(f"{folder}{os.sep}", "")[:1000]


def _stage(result: Result, folder: Path, name: str) -> None:
    path = folder / name
    for file in path.iterdir() if path.is_dir() else [path]:
        with file.open("rb+") as written:  # On the disk before it has its name, in case the power fails.
            os.fsync(written.fileno())
    result.files[name] = path, stamp(str(path), ours=True)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _breaks_the_gpu(error: Exception) -> bool:
    """After such an error every later call in this process fails."""
    return isinstance(error, torch.AcceleratorError) or type(error).__name__ in ("CUDADriverError", "CUDARuntimeError")
