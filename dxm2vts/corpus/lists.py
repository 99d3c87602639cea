"""Lists of clips: one a line, or a column in a table."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Final

from dxm2vts.corpus.names import Index, fold
from dxm2vts.corpus.tables import Line, Table
from dxm2vts.errors import InputError, some
from dxm2vts.media.find import MEDIA_SUFFIXES, suffix

_CLIP_HEADER = re.compile(r"(file|path|clip|video|source|image|utterance)[ _-]?(name|path|file|id)?", re.IGNORECASE)
_FORMS: Final = ("NFC", "NFD")


def read_list(path: Path, folders: bool, notes: list[str]) -> dict[str, str | None]:
    """The path of each clip that is listed -> its name, if its line gives one that stays inside a folder.

    A relative path starts at the list's folder, or else the working one. With `folders`, a clip may be one.
    """
    bases = path.parent.as_posix(), Path.cwd().as_posix()

    @cache
    def place(cell: str) -> tuple[str, str, bool] | None:
        """The path as written, where that is, and whether anything is there."""
        is_media = suffix(cell) in MEDIA_SUFFIXES
        if not cell or not (is_media or folders):
            return None
        forms = dict.fromkeys((cell, cell.replace("\\", "/")))
        forms |= dict.fromkeys(
            unicodedata.normalize(form, text) for form in _FORMS for text in forms if not cell.isascii()
        )
        places = [
            (posixpath.normpath(form), posixpath.normpath(posixpath.join(base, form)))
            for form in forms
            for base in bases
        ]
        there = next((found for found in places if (os.path.lexists if is_media else os.path.isdir)(found[1])), None)
        return (*there, True) if there else (*places[0], False) if is_media else None

    table = Table(path, lambda cell: 0 if (found := place(cell)) is None else 1 if found[2] else 0.1)
    listed: dict[str, str | None] = {}
    above = []
    for number, cells in table.lines():
        whole = [place(table.separator.join(cells))] if table.separator and len(cells) > 1 else []
        named = [found for found in dict.fromkeys(map(place, cells)) if found]
        there = [found for found in named if found[2]] or [found for found in whole if found and found[2]] or named[:1]
        if len(there) > 1:
            raise InputError(
                f"{path}, line {number}: the clip could be {there[0][0]} or {there[1][0]}; keep one column"
            )
        if there:
            written, location, _ = there[0]
            listed.setdefault(location, None if Path(written).is_absolute() or written.startswith("../") else written)
        elif listed:
            raise InputError(f"{path}, line {number}: {' '.join(cells)!r:.80} names no video or picture")
        elif any("/" in cell or suffix(cell)[1:].isalnum() for cell in cells):  # Other lines are a title or a header.
            above.append(f"line {number}, {' '.join(cells)!r:.60}")
    if above:
        notes.append(f"{path}: names no video or picture in {some(above, 3)}")
    return listed


def clip_column(path: Path, lines: Sequence[Line], clips: Index) -> int:
    """The column of a table that names the clips. A header outranks a guess, and a suffix outranks bare numbers."""
    named: dict[int, dict[int, int]] = defaultdict(dict)  # column -> line -> clip
    for number, cells in lines:
        for column, cell in enumerate(cells):
            if found := clips(cell):
                named[column][number] = found[0]
    first = min(min(found) for found in named.values())

    def likelihood(column: int) -> tuple[bool, bool, int]:
        cells = [(number, cells[column]) for number, cells in lines if column < len(cells)]
        is_headed = any(number < first and _CLIP_HEADER.fullmatch(cell) for number, cell in cells)
        are_paths = any(number in named[column] and ("/" in fold(cell) or suffix(cell)) for number, cell in cells)
        return is_headed, are_paths, len(set(named[column].values()))

    *others, best = sorted(named, key=lambda column: (likelihood(column), -column))
    for other in others:
        is_rival = likelihood(other)[:2] == likelihood(best)[:2] and 2 * likelihood(other)[2] > likelihood(best)[2]
        if is_rival and named[other] != named[best]:
            columns = " or ".join(str(column + 1) for column in sorted((other, best)))
            raise InputError(f"{path}: the clips could be in column {columns}; call the right one file")
    return best
