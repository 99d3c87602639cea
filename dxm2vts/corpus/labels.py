"""Tables of labels, and word alignments."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from dxm2vts.corpus.lists import clip_column
from dxm2vts.corpus.names import clip_stem
from dxm2vts.corpus.numbers import is_number
from dxm2vts.corpus.sources import Corpus
from dxm2vts.corpus.tables import Line, Table, header_among
from dxm2vts.errors import InputError, counted, some, warn
from dxm2vts.media.find import MEDIA_SUFFIXES, suffix

SILENCE = "sil"
_PAUSES = (SILENCE, "sp")
_UNITS = {"GRID's 25 kHz samples": 25_000, "milliseconds": 1000, "HTK's 100 ns": 10**7, "seconds": 1}

Labelling = dict[str, str]
Word = tuple[float, float, str]  # with its start and end


def read_label_table(path: Path, corpus: Corpus) -> tuple[list[Labelling], list[Labelling]]:
    """Each clip's labels, and those of every row. One column names the clips; the header names the others."""
    if not path.exists():
        raise InputError(f"{path}: no such file; labels are a '{{pattern}}', a CSV file or a folder")
    clips, sources = corpus.index(), corpus.sources
    lines = _decoded(Table(path, lambda cell: bool(clips(cell))))
    if not any(clips(cell) for _, cells in lines for cell in cells):
        raise InputError(f"{path}: expected a column of clips, such as {sources[0].name}, and columns of labels")
    column = clip_column(path, lines, clips)
    rows = [cells + [""] * (column + 1 - len(cells)) for _, cells in lines]
    first = next(index for index, row in enumerate(rows) if clips(row[column]))
    place = header_among(rows[:first], Counter(map(len, rows[first:])).most_common(1)[0][0])
    if place is None or suffix(rows[place][column]) in MEDIA_SUFFIXES or _recurs(rows[place], rows[place + 1 :]):
        raise InputError(f"{path}: expected a header that names the columns, above line {lines[place or first][0]}")
    header = rows[place]
    fields = {index: name.lower() for index, name in enumerate(header) if name.strip("#") and index != column}
    if len(set(fields.values())) < len(fields) or not fields:
        raise InputError(f"{path}: {'two columns have the same name' if fields else 'has no column of labels'}")
    found: dict[int, tuple[int, Labelling]] = {}
    every, strays = [], []
    for (line, _), row in zip(lines[place + 1 :], rows[place + 1 :], strict=True):
        if any(cell for index, cell in enumerate(row) if index and index != column and index not in fields):
            raise InputError(f"{path}, line {line}: has more cells than the header names")
        values, named = {name: "".join(row[index : index + 1]) for index, name in fields.items()}, clips(row[column])
        every += [values] * bool(row[column])
        strays += [f"{row[column]!r:.60} (line {line})"] * (not named)
        if len(homes := {Path(sources[clip].path).parent: sources[clip].path for clip in named}) > 1:
            raise InputError(
                f"{path}: {row[column]} could be {' or '.join([*homes.values()][:2])}; give its folder too"
            )
        for clip in named:
            if found.setdefault(clip, (line, values))[1] != values:
                raise InputError(f"{path}, line {line}: {row[column]} has other labels in line {found[clip][0]}")
    if missing := [source.path for clip, source in enumerate(sources) if clip not in found]:
        raise InputError(f"{path}: has no row for {some(missing)}")
    if strays:
        warn(f"{path}: {counted(len(strays), 'row')} for other clips, which label nothing here: {some(strays, 3)}")
    return [found[clip][1] for clip in range(len(sources))], every


def read_alignment(path: Path) -> list[Word]:
    """Each word's start and end, in the file's own unit."""
    rows: list[Word] = []
    for number, cells in _decoded(Table(path, is_number)):
        cells = [cell for cell in cells if cell]
        if len(cells) >= 3 and is_number(cells[0]) and is_number(cells[1]):
            word = " ".join(
                cells[2 : -1 if len(cells) > 3 and is_number(cells[-1]) else None]
            ).lower()  # HTK adds a score.
            start, end = (float(cell.replace(",", ".")) for cell in cells[:2])
            rows.append((start, end, SILENCE if word in _PAUSES else word))
        elif rows or cells[0][0].isdigit():  # Above the first row, it is a title.
            raise InputError(f"{path}, line {number}: expected a start, an end and a word, got {' '.join(cells)!r:.60}")
        if rows and not 0 <= rows[-1][0] <= rows[-1][1]:
            raise InputError(f"{path}, line {number}: the word ends before it starts; is the second number a duration?")
    if not rows:
        raise InputError(f"{path}: holds no words")
    return rows


def units_a_second(path: str, end: float, duration: float) -> float:
    """The unit in which an alignment that stops at `end` is about as long as its clip. No two are near."""
    if fitting := [rate for rate in _UNITS.values() if 0.3 * duration <= end / rate <= 1.1 * duration + 0.2]:
        return fitting[0]
    raise InputError(
        f"{path}: ends at {end:g}, which is not the clip's length of {duration:.2f} s in {', '.join(_UNITS)}"
    )


def _decoded(table: Table) -> list[Line]:
    lines = list(table.lines())
    if bad := next((number for number, cells in lines if re.search("[\udc80-\udcff]", "".join(cells))), None):
        raise InputError(f"{table.path}, line {bad}: is not UTF-8 text; save it as UTF-8")
    return [Line(number, [unicodedata.normalize("NFC", cell) for cell in cells]) for number, cells in lines]


def _recurs(header: list[str], rows: list[list[str]]) -> bool:
    """Then it is no header, but a row for some other clip."""
    return all(
        any(row[index : index + 1] == [name] for row in rows) for index, name in enumerate(header) if index and name
    ) and any(header[1:])


def labels_by_pattern(clips: Sequence[str], pattern: str) -> list[dict[str, str]]:
    """Matches the end of the path, with or without its suffix. `{name}` and `*` stay within one folder's name."""
    parts = re.split(r"(\{\w+\}|\*)", unicodedata.normalize("NFC", pattern).replace("\\", "/"))
    pieces = ["[^/]*" if p == "*" else f"(?P<{p[1:-1]}>[^/]+?)" if i % 2 else re.escape(p) for i, p in enumerate(parts)]
    try:
        search = re.compile(f"(?:^|/){''.join(pieces)}$", re.IGNORECASE).search
    except re.error:
        raise InputError(f"each {{name}} in {pattern!r} must be a word, used once") from None
    paths = (unicodedata.normalize("NFC", clip.replace(os.sep, "/")) for clip in clips)
    matches = [search(clip_stem(path)) or search(path) for path in paths]
    if strangers := [clip for clip, match in zip(clips, matches, strict=True) if match is None]:
        raise InputError(f"{pattern!r} does not match {some(strangers)}")
    return [match.groupdict() for match in matches if match]
