"""How builds and packs obey the decisions of a review."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dxm2vts.build.jobs import Job
from dxm2vts.build.ledger import Ledger
from dxm2vts.build.settings import Settings
from dxm2vts.corpus import manifest
from dxm2vts.corpus.decisions import ACCEPT, Decision, Decisions, is_doubted, matte_of
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.sources import Corpus
from dxm2vts.corpus.stray_hints import stray_hints
from dxm2vts.errors import InputError, some
from dxm2vts.files import remove

SET_ASIDE = f"{manifest.PRIVATE}/set-aside"


def decisions_of(corpus: Corpus, ledger: Ledger) -> Decisions:
    return Decisions(ledger.folder, [*(source.name for source in corpus.sources), *ledger.entries])


def obey(
    corpus: Corpus, settings: Settings, ledger: Ledger, replay: Mapping[str, Mapping[int, Row]] | None, prune: bool
) -> Decisions:
    """Before planning: tie each acceptance to a matte, and take out of the dataset what is no longer wanted in it."""
    decisions = decisions_of(corpus, ledger)
    standing = decisions.by_source
    loose = {source for source, decision in standing.items() if decision == Decision(ACCEPT)}
    seen = manifest.read_rows(ledger.folder) if loose and manifest.is_build(ledger.folder) else []
    accepted = [row for row in seen if row.source in loose and matte_of(row)]
    if replay and not settings.force:  # What the pack's maker accepted.
        built = (row for rows in replay.values() for row in rows.values() if row.status == "done")
        accepted += [row for row in built if is_doubted(row) and row.source not in standing]
    if accepted:
        decisions.save({row.source: Decision(ACCEPT, matte_of(row)) for row in accepted}, over=standing)
    for entry in list(ledger.entries.values()):
        is_excluded = decisions.excludes(entry.source)
        unwanted = [
            made.row
            for made in entry.made
            if made.row.status == "done"
            and (is_excluded or (made.accepted and not settings.force and not decisions.accepts(made.row)))
        ]
        for row in unwanted:
            _set_aside(ledger, row)
            row.status, row.sidecars, row.left_out = "excluded" if is_excluded else "doubtful", [], {}
        if unwanted:
            ledger.commit([entry], {})
    if prune:
        shutil.rmtree(ledger.folder / SET_ASIDE, ignore_errors=True)
    if replay and (idle := sorted((ledger.folder / manifest.HINTS).glob("[!.]*"))):
        decisions.notes.append(f"a pack decides the mattes, so these hints are not used: {some(idle, 3)}")
    return decisions


def excluded_rows(job: Job, settings: Settings, ledger: Ledger, wanted: list[int]) -> list[Row]:
    """They keep what is known of the matte, so that the clip can still be reviewed."""
    entry = ledger.entries.get(job.source.name)
    known = {made.row.variant: made.row for made in entry.made} if entry else {}
    rows = [replace(known[v], status="excluded") if v in known else job.row(settings, v, "excluded") for v in wanted]
    return [replace(row, mask=row.mask if job.own_mask else None, sidecars=[], left_out={}) for row in rows]


def notes_on(decisions: Decisions, corpus: Corpus, rows: list[Row]) -> list[str]:
    notes = decisions.notes + stray_hints(corpus.paths, [source.name for source in corpus.sources])
    if lapsed := {row.source: None for row in rows if row.status == "doubtful" and decisions.has_lapsed(row)}:
        notes.append(f"{some(lapsed, 3)}: the matte has changed since it was accepted; review it again")
    return notes


def rows_to_pack(folder: Path, rows: list[Row]) -> list[Row]:
    """An excluded clip leaves no trace in a pack, and one whose acceptance was taken back is doubtful again."""
    decisions = Decisions(folder, (row.source for row in rows))
    if waiting := {row.source: None for row in rows if decisions.awaits_build(row)}:
        raise InputError(f"{folder}: {some(waiting)} was decided on since the last build; run the build again first")
    withheld = decisions.withheld(rows)
    return [
        replace(row, status="doubtful", sidecars=[]) if row.status == "done" and row.source in withheld else row
        for row in rows
        if row.status != "excluded" and not decisions.excludes(row.source)
    ]


def _set_aside(ledger: Ledger, row: Row) -> None:
    """Only `--prune` deletes. A file that the user has changed stays where it is; shards are swept later."""
    for name in () if row.member or not row.output else (row.output, *row.sidecars):
        if (path := ledger.folder / name).exists() and not ledger.is_foreign(name):
            (target := ledger.folder / SET_ASIDE / name).parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                remove(target)
            shutil.move(path, target)
            with suppress(OSError):
                os.removedirs(path.parent)  # Those left empty; ours never is.
