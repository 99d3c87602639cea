"""Running trackers over a corpus, one clip at a time."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.device import choose_device
from dxm2vts.corpus.mattes import fault_of
from dxm2vts.corpus.sources import Sources, find_corpus
from dxm2vts.errors import InputError, grouped, some
from dxm2vts.files import PathLike
from dxm2vts.masks.doubt import Doubtful
from dxm2vts.media import Decoding, Video
from dxm2vts.reports.folder import staged
from dxm2vts.reports.intervals import check_resamples, draws_of_people
from dxm2vts.reports.progress import Advance, Progress, unshown
from dxm2vts.reports.sheet import thumbnail
from dxm2vts.reports.sweep import UNTOUCHED, Sweep, levels_of
from dxm2vts.synthesis.backgrounds import Backgrounds
from dxm2vts.synthesis.recipe import RecipeLike
from dxm2vts.tracking.export import Exporter
from dxm2vts.tracking.measures import Judged, Totals, judge
from dxm2vts.tracking.moments import Lapse, WorstMoments, lapse_of
from dxm2vts.tracking.results import TrackerResult, Tracking
from dxm2vts.tracking.trackers import USUAL, Candidate, Trackers, candidates
from dxm2vts.tracking.truth import OWN, Annotations
from dxm2vts.trials.people import people_of
from dxm2vts.trials.stage import AS_STORED, Performance, Stage
from dxm2vts.trials.users_code import ModelFault

_PATIENCE = 3  # A tracker that fails on so many clips before it has finished one is taken to be broken.
_COPIES = 6  # of a clip in memory: itself, its matte, its background twice, the result, and the tracker's


def track(
    clips: Sources,
    trackers: Trackers = USUAL,
    backgrounds: Backgrounds | None = None,
    recipes: RecipeLike | Sequence[RecipeLike] = "all",
    *,
    distortions: str | Sequence[str] | None = None,
    truth: PathLike | None = None,
    people: PathLike | None = None,
    masks: PathLike | None = None,
    force: bool = False,
    frames: int | None = None,
    decoding: Decoding = AS_STORED,
    frame_folders: bool = False,
    output: PathLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: Progress = unshown,
) -> Tracking:
    """Measure trackers on `clips` (a folder, files or a list) under `recipes`, and at each level of `distortions`.

    A tracker is a callable from uint8 (T, 3, H, W) to boxes (T, 4) as x1, y1, x2, y2, or to points (T, K, 2), with
    NaN where it has lost the face; or a built-in one's name, or a `module:name`. A dict gives trackers names.
    `truth` is a folder of annotations, or "own"; `people` a table of who is in each clip. `frames` limits each clip
    to its first so many, and `force` accepts doubtful mattes. The report and the MOT files go to the folder `output`,
    if there is one. A clip that cannot be used is left out, and the result's `skipped` says why.

    >>> result = track("clips", ["cascade", my_tracker], "backgrounds", "handheld", distortions=["noise"])
    >>> result["cascade"]["noise:3"]["mean_iou"]
    """
    check_resamples(resamples)
    if frames is not None and frames < 1:
        raise InputError(f"frames: expected 1 or more, got {frames}")
    sweep, device = Sweep.of(recipes, distortions), choose_device(device)
    outside = [backgrounds] if isinstance(backgrounds, str | os.PathLike) else []
    corpus = find_corpus(clips, outside, frame_folders)
    persons, people_by = people_of(corpus, people)
    annotations, stage = Annotations(corpus, truth), Stage(corpus, backgrounds, masks, decoding, seed)
    names, tested = [source.name for source in corpus.sources], candidates(trackers, device)

    with nullcontext() if output is None else staged(output, [*corpus.folders, *outside]) as folder:
        run = _Run(stage, sweep, tested, annotations, resamples, frames, device)
        run.key(force)
        exporter = Exporter(folder, (each.name for each in tested), run.conditions, names) if folder else None
        clips_of = defaultdict(list)
        for number, person in enumerate(persons):
            if names[number] not in run.skipped:
                clips_of[person].append(number)
        with progress(sum(map(len, clips_of.values()))) as advance:
            for person, drawn in zip(clips_of, draws_of_people(len(clips_of), resamples, seed), strict=True):
                for number in clips_of[person]:
                    run.add(number, person, drawn, exporter, advance)
        result = run.result(people_by)
        if folder:
            from dxm2vts.tracking.report import save_report

            save_report(result, folder, f"Face tracking: {corpus.root.name if corpus.folders else some(names)}")
            Path(folder, "result.json").write_text(json.dumps(result.as_dict(), indent=2) + "\n")
    return result


class _Run:
    """What is kept from clip to clip. A clip counts under every tracker and condition, or not at all."""

    def __init__(
        self,
        stage: Stage,
        sweep: Sweep,
        tested: list[Candidate],
        annotations: Annotations,
        resamples: int,
        frames: int | None,
        device: torch.device,
    ) -> None:
        self._stage, self._sweep, self._tested, self._annotations = stage, sweep, tested, annotations
        self._device, self._frames, self._recipes = device, frames, sweep.conditions
        self.conditions, self.skipped = [UNTOUCHED, *self._recipes], dict[str, str]()
        self._totals = {(each.name, name): Totals(resamples) for each in tested for name in self.conditions}
        self._moments = {each.name: WorstMoments(sweep.main) for each in tested}
        self._shown: dict[str, Tensor] = {}
        self._notes: list[tuple[str, str]] = []
        self._people: set[str] = set()
        self._faults: list[ModelFault] = []

    def _used(self, video: Video) -> np.ndarray:
        return np.arange(len(video))[: self._frames]

    def key(self, force: bool) -> None:
        for number, fault in self._stage.key(self._device, self._used):
            name = self._stage.corpus.sources[number].name
            if not isinstance(fault, Doubtful):
                self.skipped[name] = str(fault)
            elif force:
                self._notes.append((name, "the matte is doubtful, and was used"))
            else:
                self.skipped[name] = f"{fault}. Put hints beside it, or use --force"

    def add(self, number: int, person: str, drawn: np.ndarray, exporter: Exporter | None, advance: Advance) -> None:
        source = self._stage.corpus.sources[number]
        try:
            video = self._stage.decoding.open(source.path)
            results, lapses = self._test(number, video, advance)
        except (InputError, OSError) as error:
            self.skipped[source.name] = str(error) if isinstance(error, ModelFault) else fault_of(source, error)
            if isinstance(error, ModelFault) and not self._people:
                self._faults.append(error)
                if len(self._faults) == _PATIENCE:
                    raise self._faults[0] from self._faults[0].__cause__
            return
        self._people.add(person)
        self._notes += [(source.name, note) for note in video.notes]
        for key, judged in results.items():
            self._totals[key].add(judged.sums, person, drawn)
        for tracker, lapse in lapses:
            self._moments[tracker].add(lapse)
        if exporter:
            exporter.add(source.name, person, video.info, results)

    def _test(
        self, number: int, video: Video, advance: Advance
    ) -> tuple[dict[tuple[str, str], Judged], list[tuple[str, Lapse]]]:
        name, numbers = self._stage.corpus.sources[number].name, self._used(video)
        _check_room(video, len(numbers))
        clip = video.take(numbers).to(self._device)
        # The name under which a build draws its first variant.
        performance = Performance(self._stage, number, f"{name}#0", video, clip, numbers)
        results, lapses = {}, []

        def score(candidate: Candidate, condition: str, frames: Tensor, truth: np.ndarray, found: np.ndarray) -> None:
            judged = judge(truth, found, performance.take.times, (video.info.height, video.info.width))
            results[candidate.name, condition] = judged
            is_trivial = condition == UNTOUCHED and candidate.kind not in self._annotations.kinds
            if not is_trivial and (lapse := lapse_of(judged, frames, name, condition)):
                lapses.append((candidate.name, lapse))

        truths: dict[str, dict[str, np.ndarray]] = {"points": {}, "boxes": {}}
        for candidate in self._tested:
            truth = found = candidate(clip, f"{name} (untouched)")
            if candidate.kind in self._annotations.kinds:
                truth = self._annotations.read(number, video, candidate)[numbers]
            truths[candidate.kind][candidate.name] = truth[:, None] if truth.ndim == 2 else truth
            score(candidate, UNTOUCHED, clip, truth, found)
        performance.follow(**truths)
        for condition, recipe in self._recipes.items():
            take = performance.under(recipe)
            for candidate in self._tested:
                truth = take.boxes[candidate.name][:, 0] if candidate.kind == "boxes" else take.points[candidate.name]
                score(candidate, condition, take.frames, truth, candidate(take.frames, f"{name} ({condition})"))
            if not self._people:
                self._shown[condition] = thumbnail(take.frames[len(clip) // 2])
            del take
            advance(1 / len(self._recipes))
        return results, lapses

    def result(self, people_by: str) -> Tracking:
        corpus, sweep, trackers = self._stage.corpus, self._sweep, {}
        if self._faults and not self._people:
            raise self._faults[0]
        if not self._people:
            others = f" (and {len(self.skipped) - 1} more)" * (len(self.skipped) > 1)
            raise InputError(f"no clip could be used: {next(iter(self.skipped.values()))}{others}")
        notes = [*corpus.notes, *grouped(self._notes)]
        for each in self._tested:
            is_annotated = each.kind in self._annotations.kinds
            figures = {name: self._totals[each.name, name].figures(each.kind) for name in self.conditions}
            lapses = self._moments[each.name].all()
            trackers[each.name] = TrackerResult(each.kind, "annotation" if is_annotated else OWN, figures, lapses)
            if self._annotations.kinds and not is_annotated:
                notes.append(f"{each.name} gives {each.kind}, which no annotation holds; its own result is its truth")
        return Tracking(
            trackers,
            sweep,
            self._stage.seed,
            len(corpus.sources) - len(self.skipped),
            len(self._people),
            people_by,
            self._stage.pool is not None,
            dict(sorted(self.skipped.items())),
            notes,
            {name: torch.stack([self._shown[key] for key in levels_of(name)]) for name in sweep.distortions},
        )


def _check_room(video: Video, frames: int) -> None:
    """A tracker takes a clip whole. Failing here is kinder than being killed."""
    needed = _COPIES * frames * 3 * video.info.height * video.info.width
    if hasattr(os, "sysconf") and needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise InputError(f"{video.info.path}: its {frames:,} frames need {needed >> 30} GiB of memory; use --frames")
