"""What a person decided about the clips of a build: `decisions.txt`, with a line for each."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dxm2vts.corpus import manifest
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.names import fold
from dxm2vts.errors import InputError, some
from dxm2vts.files import PathLike, atomic
from dxm2vts.masks.doubt import TRUSTED

FILE = "decisions.txt"
ACCEPT, EXCLUDE = "accept", "exclude"
_DIGITS = 16
_LOCK_SECONDS = 20
_HEAD = "# accept or exclude, and a clip's name as in the manifest. An acceptance holds for the matte that it names."
_LINE = re.compile(r"(accept|exclude)(?:e?d)?[\s,;:]+(.+?)(?:[\s,;]+matte=([0-9a-f]{8,64}))?[\s,;]*", re.IGNORECASE)


class Decision(NamedTuple):
    verb: str
    matte: str = ""  # the start of its checksum; a line written by hand has none until the next build

    def accepts(self, row: Row) -> bool:
        return self.verb == ACCEPT and bool(matte := matte_of(row)) and matte.startswith(self.matte[:_DIGITS])


def matte_of(row: Row) -> str:
    """What an acceptance of `row` is tied to: its mask or, in a build without masks, its source."""
    return str(row.checksums.get("mask") or row.checksums.get("source") or "")[:_DIGITS]


def is_doubted(row: Row) -> bool:
    return row.status == "doubtful" or (row.confidence is not None and row.confidence < TRUSTED)


def finder(sources: Iterable[str]) -> Callable[[str], str | None]:
    """The function from a written name to its source. Letter case and slashes may differ, if that leaves just one."""
    exact, alike = set(sources), defaultdict[str, list[str]](list)

    def find(written: str) -> str | None:
        if written in exact:
            return written
        for source in () if alike else exact:
            alike[fold(source)].append(source)
        found = alike.get(fold(written).removeprefix("./"), [])
        return found[0] if len(found) == 1 else None

    return find


class Decisions:
    """The file as it stands, matched to `sources`."""

    def __init__(self, folder: PathLike, sources: Iterable[str]) -> None:
        self.folder, self.path, self._find = Path(folder), Path(folder, FILE), finder(sources)
        self._read()

    def excludes(self, source: str) -> bool:
        return source in self.by_source and self.by_source[source].verb == EXCLUDE

    def accepts(self, row: Row) -> bool:
        return row.source in self.by_source and self.by_source[row.source].accepts(row)

    def has_lapsed(self, row: Row) -> bool:
        return row.source in self.by_source and not self.excludes(row.source) and not self.accepts(row)

    def withheld(self, rows: Iterable[Row]) -> set[str]:
        if not self._lines:  # Without the file, as in a published copy, the manifest is the last word.
            return set()
        settings = manifest.read_description(self.folder).get("settings")
        forced = isinstance(settings, dict) and settings.get("force")
        return {
            row.source
            for row in rows
            if self.excludes(row.source) or not (forced or not is_doubted(row) or self.accepts(row))
        }

    def awaits_build(self, row: Row) -> bool:
        """Whether `row` was left out for a reason that no longer holds."""
        was_excluded = row.status == "excluded" and bool(self._lines) and not self.excludes(row.source)
        return was_excluded or (row.status == "doubtful" and self.accepts(row))

    def save(self, changes: Mapping[str, Decision | None], over: Mapping[str, Decision] | None = None) -> None:
        """Set decisions, or with None take them back; but not those that have changed since they were `over`."""
        from filelock import FileLock, Timeout

        try:
            (private := self.folder / manifest.PRIVATE).mkdir(exist_ok=True)
            with FileLock(private / "decisions.lock", timeout=_LOCK_SECONDS):
                self._read()  # Another process, or an editor, may have written meanwhile.
                changes = {s: new for s, new in changes.items() if over is None or over.get(s) == self.by_source.get(s)}
                lines = [line for line, source in self._lines if source not in changes] or [_HEAD]
                lines += [_line(source, decision) for source, decision in changes.items() if decision]
                with atomic(self.path) as partial, partial.open("wb") as file:
                    file.write("".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))
                    file.flush()
                    os.fsync(file.fileno())
        except Timeout:
            raise InputError(f"{self.path}: another process is holding it") from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from error
        self._read()

    def _read(self) -> None:
        self.by_source: dict[str, Decision] = {}
        self._lines: list[tuple[str, str | None]] = []
        strays = []
        for number, line in enumerate(_lines_of(self.path), 1):
            source = None
            if (text := line.strip().lstrip("\ufeff")) and text[0] != "#":
                if not (found := _LINE.fullmatch(text)):
                    raise InputError(f"{self.path}, line {number}: expected accept or exclude and a clip: {text!r:.60}")
                decision = Decision(found[1].lower(), (found[3] or "").lower())
                if (source := self._find(_unquoted(found[2]))) is None:
                    strays.append(f"line {number} ({found[2]:.80})")
                elif self.by_source.get(source, decision).verb != decision.verb:
                    raise InputError(f"{self.path}, line {number}: {source} is both accepted and excluded")
                else:
                    self.by_source[source] = decision
            self._lines.append((line, source))
        self.notes = [f"{self.path}: no clip of this build is named in {some(strays, 3)}"] if strays else []


def withheld(folder: PathLike, rows: Iterable[Row]) -> set[str]:
    """The sources that must not be in the dataset as the decisions stand now, even before the next build.

    They are excluded, or doubtful with no acceptance that still holds.
    """
    rows = list(rows)
    return Decisions(folder, (row.source for row in rows)).withheld(rows)


def _lines_of(path: Path) -> list[str]:
    try:
        data = path.read_bytes()
        is_wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")  # as PowerShell writes
        text = data.decode("utf-16") if is_wide else data.decode("utf-8-sig", "surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', 'save it as UTF-8')}") from error
    return re.split(r"\r\n?|\n", text.rstrip("\r\n"))


def _line(source: str, decision: Decision) -> str:
    is_plain = source.isprintable() and source == source.strip(' ",;:') and "matte=" not in source.lower()
    name = source if is_plain else json.dumps(source)
    return f"{decision.verb} {name}" + (f"  matte={decision.matte}" if decision.matte else "")


def _unquoted(name: str) -> str:
    if len(name) > 1 and name[0] == name[-1] == '"':
        with suppress(ValueError):
            return str(json.loads(name))
        return name[1:-1]
    return name
