"""What is known of each clip of a build or a mask folder."""

import hashlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dxm2vts.corpus import manifest, sidecars
from dxm2vts.corpus.decisions import is_doubted, matte_of
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.sources import absolute, find_corpus
from dxm2vts.corpus.stamps import digest, size_and_time
from dxm2vts.errors import InputError
from dxm2vts.media import Decoding, find_media

if TYPE_CHECKING:
    from dxm2vts.masks.dxm import DxmReader

STATUS_ORDER = ("doubtful", "failed", "pending", "trusted")


@dataclass
class Clip:
    folder: Path
    name: str
    status: str
    confidence: float | None
    reason: str
    source: Path | None
    mask: str | None  # under `folder`
    rows: list[Row] = field(default_factory=list)  # the worst first; a folder of masks has none
    decoding: Decoding | None = None

    @cached_property
    def id(self) -> str:
        """Stands for the name in addresses, so that no request holds a path."""
        return hashlib.sha256(self.name.encode(errors="surrogatepass")).hexdigest()[:16]

    @property
    def outputs(self) -> dict[int, Row]:
        done = (row for row in self.rows if row.status == "done" and row.output)
        return {row.variant: row for row in sorted(done, key=lambda row: row.variant)}

    @property
    def is_keyed(self) -> bool:
        """False in a build that needs no masks."""
        return bool(self.mask) or any("mask" in row.checksums or not row.checksums for row in self.rows)

    @property
    def version(self) -> str:
        """Changes with any of its files."""
        outputs = [(str(row.output), row.member) for row in self.outputs.values()]
        paths = [self.source, *(self.folder / name for name in (self.mask, *dict(outputs)) if name)]
        return digest([self.name, outputs, str(self.decoding), *map(stamp_of, paths)])[:20]

    def open_mask(self) -> "DxmReader | None":
        """A clip whose mask cannot be read has failed."""
        from dxm2vts.masks.dxm import DxmReader

        try:
            return DxmReader(self.folder / self.mask) if self.mask else None
        except InputError as error:
            self.status, self.confidence, self.reason, self.mask = "failed", None, str(error), None
            return None


def stamp_of(path: Path | None) -> tuple[str, int, int] | None:
    with suppress(OSError):
        return None if path is None else (str(path.absolute()), *size_and_time(str(path)))
    return None


def clips_of_build(folder: Path, sources: Path | None, decoding: Decoding) -> list[Clip]:
    variants: dict[str, list[Row]] = defaultdict(list)
    for row in manifest.read_rows(folder):
        variants[row.source].append(row)
    place_of = manifest.source_paths(folder) if sources is None else sources.joinpath
    clips = []
    for name, rows in variants.items():
        rows.sort(key=lambda row: STATUS_ORDER.index(_status(row)))
        worst, mask = rows[0], next((row.mask for row in rows if row.mask), None)
        facts = _status(worst), worst.confidence, worst.reason or ""
        clips.append(Clip(folder, name, *facts, place_of(name), mask, rows, decoding))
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
        name = mask.relative_to(folder).as_posix()
        clips.append(clip := Clip(folder, name, "trusted", None, "", owners.get(absolute(mask)), name))
        if (reader := clip.open_mask()) is not None:
            clip.status = "trusted" if reader.trusted else "doubtful"
            clip.confidence, clip.reason = reader.confidence, reader.reason
    return clips


def _status(row: Row) -> str:
    """Of the matte, whatever was decided about it."""
    if row.status == "excluded" and not matte_of(row):
        return "failed" if row.reason else "pending"
    if row.status not in ("done", "excluded"):
        return row.status
    return "doubtful" if is_doubted(row) else "trusted"
