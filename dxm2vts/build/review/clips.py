"""What is known of each clip of a build or a mask folder."""

import json
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dxm2vts.corpus import manifest, sidecars
from dxm2vts.corpus.mattes import hints_of
from dxm2vts.corpus.sources import absolute, corpus_of, find_corpus
from dxm2vts.errors import InputError
from dxm2vts.masks.doubt import TRUSTED
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.media import find_media
from dxm2vts.segmentation.hints import Hints

STATUS_ORDER = ("doubtful", "failed", "pending", "trusted")


@dataclass
class Clip:
    name: str
    status: str
    confidence: float | None
    reason: str
    source: Path | None
    mask: Path | None
    hints: Path | None  # Where the next run looks for them.
    output: Path | None = None
    member: str | None = None  # Inside `output`, where that is a shard.

    def card(self) -> dict[str, Any]:
        """As the page gets it."""
        card: dict[str, Any] = {key: getattr(self, key) for key in ("name", "status", "confidence", "reason")}
        if self.hints is not None:
            card["saveAs"] = [str(self.hints.parent), self.hints.name]
        return card

    def earlier_hints(self) -> dict[str, Any]:
        """A new file replaces the clip's hints, so the page starts from them."""
        hints = None
        if self.hints is not None and self.source is not None:
            with suppress(InputError):  # The clip's reason already names a file that cannot be read.
                hints = (
                    Hints.load(self.hints)
                    if os.path.isfile(self.hints)
                    else hints_of(corpus_of(self.source).sources[0])
                )
        if hints is None:
            return {}
        others = {"colours": hints.colours} | {
            key: str(Path(path).absolute()) for key in ("mask", "empty") if (path := getattr(hints, key))
        }
        kept = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in others.items() if value]
        return {"person": hints.person, "backdrop": hints.backdrop, "kept": kept}


def clips_of_build(folder: Path, sources: Path | None) -> list[Clip]:
    variants: dict[str, list[manifest.Row]] = defaultdict(list)
    for row in manifest.read_rows(folder):
        variants[row.source].append(row)
    place_of = manifest.source_paths(folder) if sources is None else sources.joinpath
    hints, clips = folder.absolute() / manifest.HINTS, []
    for name, rows in variants.items():
        worst = min(rows, key=lambda row: STATUS_ORDER.index(_status(row)))
        clip = Clip(
            name,
            _status(worst),
            worst.confidence,
            worst.reason or "",
            source=place_of(name),
            mask=folder / worst.mask if worst.mask else None,
            hints=hints / manifest.hints_name(name),
        )
        try:
            clip.mask and DxmReader(clip.mask)
        except InputError as error:
            clip.status, clip.reason, clip.mask = "failed", str(error), None
        if done := next((row for row in rows if row.status == "done" and row.output), None):
            clip.output, clip.member = folder / str(done.output), done.member
        clips.append(clip)
    return clips


def clips_of_masks(folder: Path, sources: Path | None) -> list[Clip]:
    """`a/b.dxm` and `a/b.avi.dxm` are both masks of `a/b.avi`."""
    owners = {}
    with suppress(InputError):  # There may be no clip at hand.
        corpus = find_corpus(sources or folder)
        found = sidecars.under(folder, corpus.paths, sidecars.among([".dxm"]))
        owners = {
            Path(mask): Path(clip) for clip, tails in zip(corpus.paths, found, strict=True) for mask in tails.values()
        }
    clips = []
    for mask in find_media(folder, {".dxm"}):
        name, source = mask.relative_to(folder), owners.get(absolute(mask))
        hints = source and source.with_name(source.name + sidecars.HINTS)
        try:
            reader = DxmReader(mask)
        except InputError as error:
            clips.append(Clip(name.as_posix(), "failed", None, str(error), source, None, hints))
        else:
            status = "trusted" if reader.trusted else "doubtful"
            clips.append(Clip(name.as_posix(), status, reader.confidence, reader.reason, source, mask, hints))
    return clips


def _status(row: manifest.Row) -> str:
    if row.status != "done":
        return row.status
    return "doubtful" if row.confidence is not None and row.confidence < TRUSTED else "trusted"
