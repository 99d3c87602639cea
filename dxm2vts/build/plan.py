"""What is missing from a build's folder. Planning opens no video, and reads only files whose time has changed."""

import os
from dataclasses import dataclass, field

from dxm2vts.build import decided, names
from dxm2vts.build.jobs import Job, Setup
from dxm2vts.build.ledger import Entry, Ledger, Made, in_the_way
from dxm2vts.build.shards import members
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.sources import Corpus
from dxm2vts.corpus.stamps import matches

Replay = dict[str, dict[int, Row]]  # a pack's rows, by source and variant


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    rows: dict[str, list[Row]] = field(default_factory=dict)  # the manifest as it stands, by source


def make_plan(corpus: Corpus, setup: Setup, ledger: Ledger, replay: Replay | None = None) -> Plan:
    plan, planner, settings = Plan(), _Planner(setup, ledger), setup.settings
    decisions = decided.decisions_of(corpus, ledger)
    for job in _named_jobs(corpus, setup, ledger, replay or {}):
        job.decision = decisions.by_source.get(job.source.name)
        wanted = sorted(job.replay) if replay else range(settings.variants)
        rows = planner.settle(job, list(wanted))
        if decisions.excludes(job.source.name):
            rows = decided.excluded_rows(job, settings, ledger, list(wanted))
        elif job.variants or (job.own_mask is None and any(row.mask for row in rows)):
            obstacle = planner.obstacle(job)
            rows += [job.row(settings, v, "failed" if obstacle else "pending", obstacle) for v in job.variants]
            if obstacle is None:
                plan.jobs.append(job)
        plan.rows[job.source.name] = sorted(rows, key=lambda row: row.variant)
    # A shard is written once all its jobs are in. Clips that share a background find it decoded.
    plan.jobs.sort(key=lambda job: (job.shard or "", planner.likely_background(job)))
    return plan


def _named_jobs(corpus: Corpus, setup: Setup, ledger: Ledger, replay: Replay) -> list[Job]:
    earlier = {entry.source: entry.made[0].row for entry in ledger.entries.values() if entry.made}
    earlier |= {source: rows[min(rows)] for source, rows in replay.items() if source not in earlier}
    given = {source: row.name for source, row in earlier.items() if row.name}
    called = names.name_sources([source.name for source in corpus.sources], given)
    shards = {}
    if setup.settings.format == "webdataset":
        given = {source: row.output for source, row in earlier.items() if row.member and row.output}
        splits = {source.name: source.split for source in corpus.sources}
        shards = names.name_shards(splits, given, max(1, setup.settings.shard_size // setup.settings.variants))
    return [
        Job(
            s,
            called[s.name],
            shards.get(s.name),
            replay.get(s.name, {}),
            setup.copied,
            "background" in setup.scenery.files,
        )
        for s in corpus.sources
    ]


class _Planner:
    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        self._settings, self._scenery, self._ledger = setup.settings, setup.scenery, ledger
        self._speech = {split: voices.paths for split, voices in setup.voices.items()}
        self._shards = {name: set(inside) for name, inside in ledger.shards.items() if ledger.is_current(name)}

    def settle(self, job: Job, wanted: list[int]) -> list[Row]:
        """Fill in what `job` keeps and what it must make, and give the rows of `wanted` that stand."""
        entry = self._ledger.entries.get(job.source.name)
        if entry is not None:
            inputs = job.inputs
            job.known = {r: known for r, known in entry.inputs.items() if r in inputs and matches(inputs[r], known)}
            changed = (inputs.keys() | entry.inputs.keys()) - job.known.keys()
            if self._mask_stands(entry, changed):
                job.own_mask = f"{self._ledger.folder}/{entry.mask}"
            if not changed:
                job.kept = [made for made in entry.made if self._stands(job, made)]
        kept = {made.row.variant: made.row for made in job.kept}
        job.variants = [variant for variant in wanted if variant not in kept]
        return [kept[variant] for variant in wanted if variant in kept]

    def obstacle(self, job: Job) -> str | None:
        """Why `job` cannot run. Nothing that is already built is given up for these."""
        if job.source.absent:
            return job.source.absent
        if not os.path.exists(job.source.path):  # noqa: PTH110 (quicker than making a Path)
            return "no such file"
        if job.shard is not None:
            return (
                in_the_way(job.shard) if job.shard not in self._shards and self._ledger.is_foreign(job.shard) else None
            )
        for variant in () if self._ledger.damaged else job.variants:  # It may have forgotten files of its own.
            if self._ledger.is_foreign(file := job.file(self._settings, variant)):
                return in_the_way(file)
        return None

    def likely_background(self, job: Job) -> str:
        if not job.variants:
            return ""
        if job.replay:
            return job.replay[job.variants[0]].background or ""
        return self._scenery.likely_background(job.source, job.variants[0])

    def _mask_stands(self, entry: Entry, changed: set[str]) -> bool:
        return (
            entry.mask is not None
            and "background" in self._scenery.files
            and entry.keying == self._settings.keying
            and all(role.startswith("label:") for role in changed)
            and self._ledger.is_current(entry.mask)
        )

    def _stands(self, job: Job, made: Made) -> bool:
        row, force = made.row, self._settings.force or job.accepts(made.row)
        if made.key != job.key(self._settings, row.variant) or (
            row.status == "done" and bool(row.background) != job.keyed
        ):
            return False
        if job.own_mask and row.checksums.get("mask") != self._ledger.checksum(job.mask):
            return False
        if row.status == "doubtful":
            return not force
        if row.status != "done" or (made.forced and not force):
            return False
        speech = self._speech.get(job.source.split, {})
        if not all(name in speech and matches(speech[name], known) for name, known in made.speech.items()):
            return False
        if job.shard is None:
            present = all(self._ledger.is_current(name) for name in (row.output or "", *row.sidecars))
        else:
            present = row.output == job.shard and self._shards.get(job.shard, set()).issuperset(members(row))
        return present and self._scenery.stands(job.source, made, redrawn=not job.replay)
