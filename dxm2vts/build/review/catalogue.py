"""The clips under review, and what is decided about each, as the files have it now."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dxm2vts.build.review.clips import STATUS_ORDER, Clip, clips_of_build, clips_of_masks, stamp_of
from dxm2vts.corpus import decisions, manifest
from dxm2vts.corpus.decisions import ACCEPT, Decision, Decisions, finder, matte_of
from dxm2vts.corpus.names import Index, fold
from dxm2vts.corpus.stamps import digest
from dxm2vts.corpus.stray_hints import stray_hints
from dxm2vts.errors import InputError, some
from dxm2vts.files import PathLike
from dxm2vts.media import IMAGE_SUFFIXES, Decoding

_LEFT_OUT = {"doubtful": "doubtful, and not decided", "failed": "it failed", "pending": "it is not built yet"}


class Catalogue:
    def __init__(self, folder: PathLike, sources: PathLike | None = None) -> None:
        self.folder, self._sources = Path(folder), None if sources is None else Path(sources)
        if not self.folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        if self._sources is not None and not self._sources.exists():
            raise InputError(f"{sources}: no such file or folder")
        self.is_build, self.method = manifest.is_build(folder), "auto"
        self._lock, self._read_at = threading.RLock(), ""
        if not self.clips:
            raise InputError(f"{folder}: holds no build and no .dxm file")

    @property
    def clips(self) -> dict[str, Clip]:
        """By id. They are read again when a build has written its manifest."""
        with self._lock:
            if (now := self._stamp(manifest.MANIFEST)) != self._read_at:
                self._clips, self._read_at = {clip.id: clip for clip in self._read()}, now
            return self._clips

    @property
    def version(self) -> str:
        """Changes when `listing` would."""
        return self._stamp(manifest.MANIFEST, decisions.FILE, manifest.HINTS)

    def listing(self) -> dict[str, Any]:
        """As the page gets it. Decisions do not change the order, so that the next clip stays the next."""
        version, clips = self.version, list(self.clips.values())
        clips.sort(key=lambda clip: (STATUS_ORDER.index(clip.status), clip.confidence or 0, clip.name))
        decided, (hinted, strays) = self._decisions(), self.saved_hints()
        withheld = decided.withheld(row for clip in clips for row in clip.rows)
        cards = [_card(clip, decided, clip.name in withheld, clip.name in hinted) for clip in clips]
        notes = decided.notes + stray_hints((str(c.source) for c in clips if c.source), [c.name for c in clips])
        notes += [f"hints that are named after no source are not used: {some(strays, 3)}"] if strays else []
        return {"version": version, "clips": cards, "notes": notes}

    def saved_hints(self) -> tuple[dict[str, Path], list[Path]]:
        """The files in the build's `hints` folder: those of each clip by its name, and those that fit none."""
        files = {fold(file.name): file for file in (self.folder / manifest.HINTS).glob("[!.]*") if self.is_build}
        names = [clip.name for clip in self.clips.values() if files]
        owned = {name: file for name in names if (file := files.pop(fold(manifest.hints_name(name)), None))}
        return owned, sorted(file for file in files.values() if file.suffix.lower() not in IMAGE_SUFFIXES)

    def named(self, written: Sequence[str]) -> list[Clip]:
        self._check_is_build()
        clips = {clip.name: clip for clip in self.clips.values()}
        names, find = list(clips), finder(clips)
        for name in written:
            if find(name) is None:
                alike = [names[number] for number in Index(names, names)(name)]
                advice = f"did you mean {some(alike, 3)}?" if alike else f"its clips have names like {names[0]}"
                raise InputError(f"{self.folder}: has no clip {name}; {advice}")
        return [clips[str(find(name))] for name in written]

    def decide(self, verbs: Mapping[str, str | None], matte: str | None = None) -> None:
        """By id, and all or none. None takes a decision back. `matte` is the one that was judged, if not the latest."""
        self._check_is_build()
        changes = {}
        for clip, verb in ((self.clips[key], verb) for key, verb in verbs.items()):
            judged = (_matte(clip) if matte is None else matte) if verb == ACCEPT else ""
            if verb == ACCEPT and not _matte(clip):
                raise InputError(f"{clip.name}: has no matte to accept: {clip.reason or _LEFT_OUT['pending']}")
            if verb == ACCEPT and judged != _matte(clip):
                raise InputError(f"{clip.name}: a build has changed its matte meanwhile; look at it again")
            changes[clip.name] = None if verb is None else Decision(verb, judged)
        with self._lock:
            self.own(manifest.PRIVATE)
            self._decisions().save(changes)

    def own(self, name: str) -> Path:
        """A place to write."""
        if not (self.folder / name).resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{self.folder / name}: is a link that leads out of the folder, so it is not written to")
        return self.folder / name

    def _check_is_build(self) -> None:
        if not self.is_build:
            raise InputError(f"{self.folder}: is a folder of masks; decisions belong to a build")

    def _decisions(self) -> Decisions:
        return Decisions(self.folder, (clip.name for clip in self.clips.values()))

    def _stamp(self, *names: str) -> str:
        return digest([stamp_of(self.folder / name) for name in names])

    def _read(self) -> list[Clip]:
        if not self.is_build:
            return clips_of_masks(self.folder, self._sources)
        table = manifest.read_description(self.folder).get("settings")
        table = table if isinstance(table, dict) else {}  # `Settings` would import torch.
        self.method = table.get("method", "auto")
        return clips_of_build(self.folder, self._sources, Decoding(bool(table.get("deinterlace")), table.get("fps")))


def _matte(clip: Clip) -> str:
    return next(filter(None, map(matte_of, clip.rows)), "")


def _card(clip: Clip, decided: Decisions, is_withheld: bool, is_hinted: bool) -> dict[str, Any]:
    card = {key: getattr(clip, key) for key in ("id", "name", "status", "confidence", "reason")}
    if not clip.rows:
        return card
    is_accepted, is_excluded = any(map(decided.accepts, clip.rows)), decided.excludes(clip.name)
    is_in = not is_withheld and any(row.status == "done" for row in clip.rows)
    lapse = "; its acceptance lapsed" if clip.name in decided.by_source and not is_accepted else ""
    if is_excluded:
        words = "Not in the dataset: excluded"
    elif is_in:
        words = "In the dataset" + (": accepted" if is_accepted else lapse)
    elif clip.status != "failed" and (is_accepted or clip.status == "trusted"):
        words = f"Not in the dataset yet: {'accepted; ' * is_accepted}the next build adds it"
    else:
        words = f"Not in the dataset: {_LEFT_OUT[clip.status]}{lapse}"
    decision = "exclude" if is_excluded else "accept" if is_accepted else None
    return card | {"decision": decision, "matte": _matte(clip), "isIn": is_in, "standing": words, "hinted": is_hinted}
