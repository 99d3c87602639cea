"""What a build has made so far, and which files in its folder are its own.

Workers write into private folders. Only the holder of the lock moves their files into place, and it notes each file
in the journal first: wherever it is killed, no file of ours can be taken for the user's, or the other way round.
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dxm2vts.corpus import manifest
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.stamps import Stamp, checksum, matches
from dxm2vts.errors import InputError
from dxm2vts.files import PARTIAL_PREFIX, atomic

VERSION = 1
UNPACKED = "pack-"  # starts the names of packs unpacked in the private folder
_THEIRS = "theirs"


@dataclass
class Made:
    """A row, and what must stay the same for it to stand."""

    row: Row
    key: str  # a digest of the settings
    choices: str = ""  # a digest of the names that its background and sound were drawn from
    scenery: dict[str, Stamp] = field(default_factory=dict)  # the files that it drew
    forced: bool = False  # made in spite of low confidence
    accepted: bool = False  # and accepted in a review
    speech: dict[str, Stamp] = field(default_factory=dict)  # the sources in its babble


@dataclass
class Entry:
    """What came of one source."""

    source: str
    inputs: dict[str, Stamp]
    keying: str
    mask: str | None
    made: list[Made]

    def files(self) -> Iterator[str]:
        """What it keeps in the build's folder, shards aside."""
        if self.mask:
            yield self.mask
        for row in (made.row for made in self.made):
            if row.status == "done" and row.output and not row.member:
                yield row.output
                yield from row.sidecars


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = folder / manifest.PRIVATE / "work"
        self.entries: dict[str, Entry] = {}
        self.shards: dict[str, list[str]] = {}  # the names inside each
        self._files: dict[str, list[Stamp]] = {}  # as it should be; then as it was, in case the move never happened
        self._journal, self.damaged = _journal(folder), False
        if self._journal.exists():
            self._read()

    def is_current(self, name: str) -> bool:
        return name in self._files and matches(f"{self.folder}/{name}", self._files[name][0], ours=True)

    def checksum(self, name: str) -> str:
        return self._files[name][0][2]

    def is_foreign(self, name: str) -> bool:
        """Whether something stands at `name` that we did not write, or that has been changed since."""
        return os.path.lexists(f"{self.folder}/{name}") and self._as_written(name) is None

    def commit(
        self, entries: Iterable[Entry], files: dict[str, tuple[Path, Stamp]], shards: dict[str, list[str]] | None = None
    ) -> None:
        """Record `entries`, and move `files` (name: where it waits, and its stamp) into place."""
        stamps, moves = {}, {}
        for name, (staged, new) in files.items():
            target = self.folder / name
            old = self._as_written(name)
            if old is None and os.path.lexists(target):
                if not target.exists() or checksum(target) != new[2]:
                    raise InputError(in_the_way(name))
                if not self.damaged:  # The user's own copy of the same bytes will do, and stays theirs.
                    stamps[name] = [[*new, _THEIRS]]
                    continue
            target.parent.mkdir(parents=True, exist_ok=True)
            stamps[name], moves[target] = [new] if old is None else [new, old], staged
        record = {"entries": list(entries), "files": stamps, "shards": shards or {}}
        with self._journal.open("ab") as journal:
            journal.write(_line(record))
            journal.flush()
            os.fsync(journal.fileno())
        self._take(record)
        for target, staged in moves.items():
            if target.is_dir():
                self._discard(target)
            staged.replace(target)

    def sweep(self) -> bool:
        """Delete the files of ours that nothing refers to any more, and say if there were any."""
        wanted = {name for entry in self.entries.values() for name in entry.files()} | self.shards.keys()
        for name in (unwanted := self._files.keys() - wanted):
            if self._as_written(name):
                self._discard(self.folder / name)
                with suppress(OSError):
                    os.removedirs((self.folder / name).parent)  # Those left empty; ours never is.
            del self._files[name]
        return bool(unwanted)

    def compact(self) -> None:
        with atomic(self._journal) as partial, partial.open("wb") as journal:
            journal.write(_line({"entries": [], "files": self._files, "shards": self.shards}))
            journal.writelines(_line({"entries": [e], "files": {}, "shards": {}}) for e in self.entries.values())
            journal.flush()
            os.fsync(journal.fileno())

    def _as_written(self, name: str) -> Stamp | None:
        path = self.folder / name
        if name not in self._files or _THEIRS in self._files[name][0] or path.is_symlink() or not path.exists():
            return None
        if path.is_dir():  # A folder's time says nothing about a file edited inside it.
            content = checksum(path)
            return next((known for known in self._files[name] if known[2] == content), None)
        if path.stat().st_size == 0:  # Nothing to lose.
            return self._files[name][0]
        return next((known for known in self._files[name] if matches(str(path), known, ours=True)), None)

    def _discard(self, path: Path) -> None:
        if path.is_dir():
            shutil.rmtree(path.replace(self.work / secrets.token_hex(8)))  # Moved first: never half there.
        else:
            path.unlink()

    def _read(self) -> None:
        with self._journal.open("rb") as journal:
            for line in filter(bytes.strip, journal):
                try:
                    record = json.loads(line)
                    if record["version"] > VERSION:
                        raise InputError(f"{self.folder}: was built by a later release: upgrade dxm2vts")
                    entries, files = [*map(_entry, record["entries"])], dict(record["files"])
                    self._take({"entries": entries, "files": files, "shards": dict(record["shards"])})
                except InputError:
                    raise
                except (ValueError, LookupError, TypeError, AttributeError):
                    self.damaged = True  # Or cut short by a kill or a full disk, so that its files were never moved.

    def _take(self, record: dict[str, Any]) -> None:
        for entry in record["entries"]:
            self.entries[entry.source] = entry
        self._files.update(record["files"])
        self.shards.update(record["shards"])


@contextmanager
def locked(folder: Path) -> Iterator[Ledger]:
    """The ledger of `folder`, for this process alone. The system drops the lock if the process dies."""
    from filelock import FileLock, Timeout

    private, made = make_private(folder)
    lock = FileLock(private / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder}: another build is writing to this folder") from None
    try:
        _journal(folder).touch()
        ledger = Ledger(folder)
        for partial in (*folder.glob(f"{PARTIAL_PREFIX}*.json*"), *private.glob(f"{PARTIAL_PREFIX}*.jsonl")):
            partial.unlink()
        shutil.rmtree(ledger.work, ignore_errors=True)
        ledger.work.mkdir(exist_ok=True)
        try:
            yield ledger
        except InputError:
            if not _journal(folder).stat().st_size:  # A first build that was refused leaves nothing behind.
                for own in (folder / manifest.MANIFEST, folder / manifest.DESCRIPTION):
                    own.unlink(missing_ok=True)
                shutil.rmtree(private, ignore_errors=True)
                remove_empty(made)
            raise
        finally:
            for scratch in (ledger.work, *private.glob(f"{UNPACKED}*")):
                shutil.rmtree(scratch, ignore_errors=True)
    finally:
        lock.release()


def make_private(folder: Path) -> tuple[Path, list[Path]]:
    """A build's private folder, and the folders that had to be made for it, innermost first."""
    check_free(folder)
    private = folder / manifest.PRIVATE
    made = [place for place in (private, *private.parents) if not place.exists()]
    try:
        private.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from error
    return private, made


def remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; the output of a build is a folder")
    for name in (manifest.MANIFEST, manifest.DESCRIPTION):
        if (folder / name).exists() and not _journal(folder).exists():
            raise InputError(f"{folder / name}: was not written by a build in this folder; choose another output")


def in_the_way(name: str) -> str:
    return f"{name} is in the way: this build did not write it, or it has been changed since; move it to go on"


def _journal(folder: Path) -> Path:
    return folder / manifest.PRIVATE / "journal.jsonl"


def _line(record: dict[str, Any]) -> bytes:
    # The line break comes first, so that a record that was cut short cannot spoil the next.
    return b"\n" + json.dumps({"version": VERSION, **record}, default=vars, separators=(",", ":")).encode()


def _entry(table: dict[str, Any]) -> Entry:
    made = [Made(Row(**item.pop("row")), **item) for item in table.pop("made")]
    return Entry(**table, made=made)
