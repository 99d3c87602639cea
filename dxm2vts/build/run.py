"""A build from start to end: find, plan, hand out, record."""

import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dxm2vts.build import decided, shards
from dxm2vts.build.card import write_card
from dxm2vts.build.executors.cluster import run_on_ray
from dxm2vts.build.executors.local import run_locally, usable_cores
from dxm2vts.build.jobs import Result, Setup, failed
from dxm2vts.build.ledger import Entry, Ledger, locked
from dxm2vts.build.plan import Plan, Replay, make_plan
from dxm2vts.build.scenery import KINDS, USED, find_scenery, used_in_splits
from dxm2vts.build.settings import Settings
from dxm2vts.build.splits import assign_splits
from dxm2vts.corpus import manifest
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.names import stem
from dxm2vts.corpus.points.coordinates import declared
from dxm2vts.corpus.sources import Corpus, absolute, attach, find_corpus
from dxm2vts.corpus.speakers import voices_of
from dxm2vts.corpus.stamps import content_checks
from dxm2vts.errors import InputError, grouped
from dxm2vts.files import PathLike
from dxm2vts.models import checkpoint
from dxm2vts.reports.progress import Progress, unshown
from dxm2vts.synthesis.drawn import resolved
from dxm2vts.synthesis.recipe import Recipe, RecipeLike, hides_faces
from dxm2vts.synthesis.voices import Voices

MANIFEST_SECONDS = 60


@dataclass
class Order:
    """What is to be built, and from what."""

    output: Path
    corpus: Corpus
    setup: Setup
    replay: Replay | None = None
    carried: list[Row] = field(default_factory=list)  # a pack's rows that have no output to rebuild


@dataclass
class Report:
    rows: list[Row]
    built: int  # outputs made by this run
    problems: list[Row]  # one for each source that was skipped, unless the pack being rebuilt skipped it too
    notes: list[str]


def order(
    sources: PathLike,
    output: PathLike,
    backgrounds: PathLike | None = None,
    *,
    recipe: RecipeLike = "clean",
    masks: PathLike | None = None,
    labels: PathLike | None = None,
    splits: Sequence[str] = (),
    copy: Sequence[str] = (),
    **settings: Any,
) -> Order:
    """Find the files of a build. `settings` are the fields of `Settings`; a build keeps its method unless given one.

    Sidecars whose names end in one of `copy` hold no coordinates, and are copied whatever the recipe does.
    """
    loaded, sources, output = Recipe.load(recipe), absolute(sources), absolute(output)
    chosen = Settings(loaded.to_dict(), **settings)
    places = ({} if backgrounds is None else {"background": absolute(resolved(backgrounds))}) | chosen.folders
    if backgrounds is None and (masks or settings.get("method") or not (loaded.values or chosen.finds_faces)):
        raise InputError("give backgrounds; without them, a recipe distorts whole frames, and nothing is keyed")
    check_apart(output, sources, *places.values())
    earlier = manifest.read_places(output).get("elsewhere", {})
    corpus = find_corpus(
        sources, [output, *places.values()], chosen.frame_folders, {path: name for name, path in earlier.items()}
    )
    attach(corpus, labels, masks, output)
    scenery = find_scenery(places, corpus, assign_splits(corpus, splits), chosen.seed, output)
    if backgrounds is not None:
        chosen = replace(chosen, method=_method(output, corpus, settings.get("method")))
    setup = Setup(chosen, scenery, copied=copied_tails(corpus, copy))
    if loaded.uses("audio_babble"):
        setup.voices = _voices(corpus, setup, Ledger(output), loaded.values.get("speakers"))
    return Order(output, corpus, setup)


def _voices(corpus: Corpus, setup: Setup, ledger: Ledger, pattern: str | None) -> dict[str | None, Voices]:
    """No speech crosses from one split to another, and none comes from an excluded clip."""
    voices, decisions = {}, decided.decisions_of(corpus, ledger)
    for split in setup.scenery.shares:
        if own := [s for s in corpus.sources if s.split == split and not decisions.excludes(s.name)]:
            notes: list[str] = []
            voices[split] = voices_of(own, [source.path for source in own], pattern, setup.settings.audio_track, notes)
            corpus.notes += [f"split {split}: {note}" if split else note for note in notes]
    return voices


def copied_tails(corpus: Corpus, endings: Sequence[str]) -> tuple[str, ...]:
    tails = {tail.lower() for source in corpus.sources for tail in source.labels}
    if idle := [ending for ending in endings if not any(tail.endswith(ending.lower()) for tail in tails)]:
        raise InputError(f"--copy {idle[0]}: no sidecar's name ends so")
    return tuple(tail for tail in tails if tail.endswith(tuple(map(str.lower, endings))))


def _method(output: Path, corpus: Corpus, asked: str | None) -> str:
    """Only a new build may do without the model: in one that has masks, that would replace them with worse."""
    # A long journal is slow to read, and masks at hand say as much.
    if manifest.is_build(output) and (
        any(output.glob("masks/**/*.dxm")) or any(entry.mask for entry in Ledger(output).entries.values())
    ):
        return asked or Settings.from_table(manifest.read_description(output).get("settings")).method
    keys = any(source.mask is None for source in corpus.sources)
    return "plate" if asked in (None, "auto") and keys and not checkpoint.available() else asked or "auto"


def build(
    order: Order,
    *,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    prune: bool = False,
    progress: Progress = unshown,
) -> Report:
    """Make what is missing. `workers` is the number of clips at once: one a core, or with 0, one in this process."""
    with locked(order.output) as ledger:
        setup = replace(order.setup, device=device, work=str(ledger.work))
        checks = content_checks()
        decisions = decided.obey(order.corpus, setup.settings, ledger, order.replay, prune)
        plan = make_plan(order.corpus, setup, ledger, order.replay)
        if setup.settings.method == "auto" and any(job.needs_keying for job in plan.jobs):
            _fetch_model(f"{order.output}: its method, auto,")
        if plan.jobs and (setup.settings.finds_faces or (not order.replay and hides_faces(setup.settings.recipe))):
            _fetch_model(f"{order.output}: finding faces")
        recorder = _Recorder(order, setup, ledger, plan, prune)
        manifest.write_private(order.output, manifest.PLACES, _places_of(order))
        manifest.write_description(order.output, {"settings": setup.settings.to_table()})
        manifest.write_private(order.output, USED, used_in_splits(ledger, setup.scenery))
        if plan.jobs:
            count = usable_cores() if workers is None else workers
            with recorder.publishing(), progress(len(plan.jobs)) as advance:
                if ray is None:
                    results = run_locally(setup, plan.jobs, count, advance)
                else:
                    results = run_on_ray(setup, plan.jobs, ray, advance)
                with closing(results):
                    for result in results:
                        recorder.take(result)
            manifest.write_private(order.output, USED, used_in_splits(ledger, setup.scenery))
        if (surplus := _surplus(ledger, plan, prune)) and not prune:
            recorder.notes[f"{surplus} earlier outputs are no longer asked for; --prune deletes them"] = None
        if ledger.damaged:
            recorder.notes[f"{order.output}: a record in its journal was cut short or damaged, and was passed over"] = (
                None
            )
        shards.sweep_shards(ledger)
        shards.even_out(ledger)
        rows = recorder.publish()
        recorder.notes |= dict.fromkeys(write_card(order.output, rows, setup.settings, setup.scenery.files))
        if ledger.sweep() or plan.jobs or prune or ledger.damaged or content_checks() != checks:
            ledger.compact()
    left_out = {(row.source, tail): why for row in rows for tail, why in row.left_out.items()}
    notes = grouped(
        (f"{stem(source)}{tail}", f"left out, as a {tail} file: {why}") for (source, tail), why in left_out.items()
    )
    notes += decided.notes_on(decisions, order.corpus, rows)
    return Report(
        rows,
        recorder.built,
        problems(order, plan),
        [*order.corpus.notes, *recorder.notes, *grouped(recorder.remarks), *notes],
    )


def _fetch_model(what: str) -> None:
    """Once, before the workers start and before anything is changed."""
    try:
        checkpoint.checkpoint()
    except checkpoint.NoModel as error:
        raise InputError(f"{what} needs a model, but {error}") from error


def problems(order: Order, plan: Plan) -> list[Row]:
    bad = ("failed",) if order.replay else ("failed", "doubtful")
    found = (
        next((row for row in rows if row.status in bad or any(map(declared, row.left_out))), None)
        for rows in plan.rows.values()
    )
    return [row for row in found if row is not None]


def check_apart(output: Path, *inputs: Path) -> None:
    for path in inputs:
        if path.resolve() == output.resolve():
            raise InputError(f"{output}: is also an input; the output needs a folder of its own")


class _Recorder:
    """Takes results into the ledger and the manifest."""

    def __init__(self, order: Order, setup: Setup, ledger: Ledger, plan: Plan, prune: bool) -> None:
        self.built, self.notes, self.remarks, self._prune = 0, dict[str, None](), list[tuple[str, str]](), prune
        self._order, self._setup, self._ledger, self._plan = order, setup, ledger, plan
        self._jobs = {job.source.name: job for job in plan.jobs}
        self._awaited = Counter(job.shard for job in plan.jobs)
        self._gathered: dict[str | None, list[Result]] = defaultdict(list)
        self._in_shard = {shard: list(entries) for shard, entries in shards.entries_by_shard(ledger).items()}
        self._due = 0.0

    def take(self, result: Result) -> None:
        self.notes |= dict.fromkeys(result.notes)
        self.remarks += [(result.entry.source, remark) for remark in result.remarks]
        shard = self._jobs[result.entry.source].shard
        self._gathered[shard].append(result)
        if shard is None or len(self._gathered[shard]) == self._awaited[shard]:
            self._commit(shard, self._gathered.pop(shard))
        if time.monotonic() > self._due:
            self.publish()

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """The manifest says what is pending from the start, and how far the build came if it is stopped."""
        self.publish()
        try:
            yield
        except BaseException:
            with suppress(InputError, OSError):  # The disk may be full; the first error says so.
                self.publish()
            raise

    def publish(self) -> list[Row]:
        began = time.monotonic()
        rows = [row for rows in self._plan.rows.values() for row in rows]
        if self._order.carried:
            rows = sorted(rows + self._order.carried, key=lambda row: (row.source, row.variant))
        manifest.write_rows(self._order.output, rows)
        self._due = time.monotonic() + max(MANIFEST_SECONDS, 50 * (time.monotonic() - began))
        return rows

    def _commit(self, shard: str | None, results: list[Result]) -> None:
        ledger, taken = (
            self._ledger,
            [result for result in results if self._prune or not self._would_lose(result.entry)],
        )
        names = {result.entry.source for result in taken}
        try:
            if shard is not None:
                kept = [ledger.entries[name] for name in self._in_shard.get(shard, ()) if name not in names]
                shards.commit_shard(ledger, shard, kept, taken)
            elif taken:
                ledger.commit([taken[0].entry], taken[0].files)
            entries = [result.entry for result in results]
        except InputError as error:  # Something of the user's is in the way.
            blocked = [failed(self._setup, self._jobs[result.entry.source], str(error)) for result in results]
            entries = [result.entry for result in blocked]
            self.notes |= {note: None for result in blocked for note in result.notes}
        for entry in entries:
            asked = {row.variant for row in self._plan.rows[entry.source]}
            rows = sorted((made.row for made in entry.made if made.row.variant in asked), key=lambda row: row.variant)
            self._plan.rows[entry.source] = rows
            self.built += sum(row.status == "done" and row.variant in self._jobs[entry.source].variants for row in rows)
        for result in results:
            if result.folder is not None:
                shutil.rmtree(result.folder, ignore_errors=True)

    def _would_lose(self, new: Entry) -> bool:
        """Whether `new` failed or is doubtful, and would take the place of outputs or of a trusted mask."""
        old = self._ledger.entries.get(new.source)
        unmade = {made.row.variant: made.row for made in new.made if made.row.status != "done"}
        if old is None or not unmade:
            return False
        loses = any(made.row.status == "done" and made.row.variant in unmade for made in old.made)
        if loses:
            self.remarks.append((new.source, "its earlier outputs and mask are kept; --prune deletes them"))
            for row in unmade.values():
                if old.mask is None or row.checksums.get("mask") != self._ledger.checksum(old.mask):
                    row.mask = None
        return loses or bool(old.mask and not new.mask)


def _surplus(ledger: Ledger, plan: Plan, prune: bool) -> int:
    """Count, or forget, the outputs of sources and variants that this build was not asked for."""
    count = 0
    for source, entry in list(ledger.entries.items()):
        asked = {row.variant for row in plan.rows.get(source, ())}
        count += sum(made.row.status == "done" and made.row.variant not in asked for made in entry.made)
        if prune:
            entry.made = [made for made in entry.made if made.row.variant in asked]
            if not asked:
                del ledger.entries[source]
    return count


def _places_of(order: Order) -> dict[str, Any]:
    root = order.corpus.root
    usual = f"{root}/"
    places: dict[str, Any] = {"sources": str(root)}
    places["elsewhere"] = {s.name: s.path for s in order.corpus.sources if s.path != usual + s.name}
    for kind, files in order.setup.scenery.files.items():
        places[KINDS[kind][0]] = _places(files)
    return places


def _places(files: dict[str, str]) -> str | dict[str, str]:
    """The folder of `files` if they lie in one under their names, and otherwise each one's path."""
    folders = {path.removesuffix(name) for name, path in files.items()}
    return folders.pop() if len(folders) == 1 and all(map(str.endswith, files.values(), files)) else files
