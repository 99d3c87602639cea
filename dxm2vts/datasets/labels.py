"""Labels from a clip's path, from a table, and from GRID's word alignments."""

import csv
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dxm2vts.datasets.sources import first_of, required_companions
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike

LabelSources = PathLike | Iterable[PathLike]
SILENCE = "sil"
_PAUSES = (SILENCE, "sp")
_ALIGN_RATE = 25_000  # GRID counts in samples of its 25 kHz recordings.
_ALIGN_ROW = re.compile(r'\W*(\d+)[\s,;"]+(\d+)[\s,;"]+([^,;"]*[^\s,;"])[\s,;"]*')


class Labels:
    """Held as arrays of class numbers, so that workers share them."""

    def __init__(self, clips: Sequence[Path], sources: LabelSources) -> None:
        self.classes: dict[str, list[str]] = {}
        self._targets: dict[str, np.ndarray] = {}
        self._words: list[np.ndarray] = []  # for each clip, rows of start, end and class
        for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
            if Path(source).is_dir() or Path(source).suffix.lower() == ".align":
                self._add_words([_read_align(Path(p)) for p in required_companions(clips, source, [".align"], "words")])
                continue
            is_pattern = isinstance(source, str) and "{" in source
            rows = _from_pattern(clips, str(source)) if is_pattern else _from_table(clips, Path(source))
            for name in rows[0]:
                numbers = self._add_classes(name, {row[name] for row in rows})
                self._targets[name] = np.array([numbers[row[name]] for row in rows])

    def _add_classes(self, name: str, values: set[str]) -> dict[str, int]:
        if name in self.classes:
            raise InputError(f"labels: two sources give {name!r}")
        # Counts such as "2" and "10" keep their order.
        self.classes[name] = sorted(values, key=lambda value: (len(value) if value.isdecimal() else np.inf, value))
        return {value: number for number, value in enumerate(self.classes[name])}

    def _add_words(self, alignments: list[list[tuple[int, int, str]]]) -> None:
        numbers = self._add_classes("word", {word for rows in alignments for *_, word in rows} | {SILENCE})
        self._words = [np.array([(start, end, numbers[word]) for start, end, word in rows]) for rows in alignments]

    def of(self, clip: int, edges: np.ndarray) -> dict[str, Any]:
        """The entries of a sample whose frames lie between `edges`, in seconds."""
        entries: dict[str, Any] = {}
        if self._targets:
            entries["targets"] = {name: int(numbers[clip]) for name, numbers in self._targets.items()}
            entries["labels"] = {name: self.classes[name][number] for name, number in entries["targets"].items()}
        if self._words:
            (starts, ends, words), names = self._words[clip].T, self.classes["word"]
            edges = edges * _ALIGN_RATE
            middles = (edges[:-1] + edges[1:])[:, None] / 2
            spoken = (starts <= middles) & (middles < ends)
            entries["words"] = torch.from_numpy(np.where(spoken.any(1), words[spoken.argmax(1)], names.index(SILENCE)))
            inside = (2 * edges[0] <= starts + ends) & (starts + ends < 2 * edges[-1])
            entries["text"] = " ".join(names[word] for word in words[inside] if names[word] != SILENCE)
        return entries


def _from_pattern(clips: Sequence[Path], pattern: str) -> list[dict[str, str]]:
    """Matches the end of the path, with or without its suffix. `{name}` and `*` stay within one folder's name."""
    parts = re.split(r"(\{\w+\}|\*)", pattern.replace("\\", "/"))
    pieces = ["[^/]*" if p == "*" else f"(?P<{p[1:-1]}>[^/]+?)" if i % 2 else re.escape(p) for i, p in enumerate(parts)]
    try:
        search = re.compile(f"(?:^|/){''.join(pieces)}$", re.IGNORECASE).search
    except re.error:
        raise InputError(f"labels: each {{name}} in {pattern!r} must be a word, used once") from None
    matches = [search(clip.with_suffix("").as_posix()) or search(clip.as_posix()) for clip in clips]
    if strangers := [clip for clip, match in zip(clips, matches, strict=True) if match is None]:
        raise InputError(f"labels: {pattern!r} does not match {first_of(strangers)}")
    return [match.groupdict() for match in matches if match]


def _from_table(clips: Sequence[Path], path: Path) -> list[dict[str, str]]:
    """One column names the clips, by any end of their paths; the header names the others."""
    text = _read_text(path)
    forms = [list(_forms(clip)) for clip in clips]
    known = {form for own in forms for form in own}
    try:
        tables = [_rows(text, separator) for separator in ",;\t|"]
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from error
    # Counted by distinct names, so that a column of speakers or classes cannot pass for the column of files.
    hits = Counter(
        (kind, column)
        for kind, column, _ in {
            (kind, column, _key(cell))
            for kind, table in enumerate(tables)
            for _, row in table
            for column, cell in enumerate(row)
            if _key(cell) in known
        }
    )
    if not hits:
        raise InputError(f"{path}: expected a column of clips, such as {clips[0].name}, and columns of labels")
    kind, column = max(sorted(hits), key=hits.__getitem__)
    # Titles fill one cell, and comments begin with #.
    rows = [(line, row) for line, row in tables[kind] if sum(map(bool, row)) > 1 or _key(row[0]) in known]
    rows = [(line, row) for line, row in rows if column < len(row) and row[column]]
    first_clip = next(index for index, (_, row) in enumerate(rows) if _key(row[column]) in known)
    width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    above = [row for _, row in rows[:first_clip] if len(row) >= width and row[0][:1] != "#"]
    # A row that groups columns has gaps. The first cell may be empty in any case: pandas leaves its index unnamed.
    header = max(above[:2], key=lambda row: len(set(row[1:]) - {""}) == len(row[1:]), default=None)
    if header is None:
        raise InputError(f"{path}: expected a header that names the columns, above line {rows[first_clip][0]}")
    fields = {index: name.lower() for index, name in enumerate(header) if name and index != column}
    if len(set(fields.values())) < len(fields):
        raise InputError(f"{path}: two columns have the same name")
    labelled: dict[str, dict[str, str]] = {}
    for line, row in rows[first_clip:]:
        if (key := _key(row[column])) in known:
            values = {name: row[index] if index < len(row) else "" for index, name in fields.items()}
            if any(row[len(header) :]):
                raise InputError(f"{path}, line {line}: has more cells than the header")
            if labelled.setdefault(key, values) != values:
                raise InputError(f"{path}, line {line}: {row[column]} has other labels further up")
    keys = [next((form for form in own if form in labelled), "") for own in forms]
    if missing := [clip for clip, key in zip(clips, keys, strict=True) if not key]:
        raise InputError(f"{path}: has no row for {first_of(missing)}")
    owners: dict[str, Path] = {}
    for clip, key in zip(clips, keys, strict=True):
        if owners.setdefault(key, clip).parent != clip.parent:
            raise InputError(f"{path}: {key} could be {owners[key]} or {clip}; give its folder too")
    return [labelled[key] for key in keys]


def _rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(text.splitlines(keepends=True), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, [cell.strip() for cell in row]) for row in reader if row]


def _key(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\\", "/").removeprefix("./").lstrip("/").casefold()


def _forms(clip: Path) -> Iterator[str]:
    """The ways to name a clip, the most exact first."""
    parts = _key(clip.as_posix()).split("/")
    for first in range(len(parts)):
        yield (tail := "/".join(parts[first:]))
        yield tail[: len(tail) - len(clip.suffix)]


def _read_align(path: Path) -> list[tuple[int, int, str]]:
    rows = []
    for number, line in enumerate(_read_text(path).splitlines(), 1):
        if row := _ALIGN_ROW.fullmatch(line):
            word = row[3].lower()
            rows.append((int(row[1]), int(row[2]), SILENCE if word in _PAUSES else word))
        elif line.strip(' \t,;"') and (rows or line.lstrip()[0].isdigit()):  # Above the first row, it is a title.
            raise InputError(f"{path}, line {number}: expected a start, an end and a word, got {line!r:.60}")
    if not rows:
        raise InputError(f"{path}: holds no words")
    return rows


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; labels are a '{{pattern}}', a CSV file or a folder") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text") from error
