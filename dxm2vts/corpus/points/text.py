"""Coordinates in text: columns under a header that names them, or lines of bare numbers."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from dxm2vts.corpus.numbers import is_number
from dxm2vts.corpus.points.coordinates import FRAME_KEYS, Coordinates, declared, is_no_place, named_groups
from dxm2vts.corpus.tables import Table, split

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)", re.IGNORECASE)
_NUMBER_LINE = re.compile(rf"[\s,;\"]*(?:(?>{_NUMBER.pattern})(?:[\s,;\"]+|$))++", re.IGNORECASE)
_PLACE_WORD = re.compile(r"eye|nose|mouth|lip|chin|face|box|point|landmark|\b[xy]\s*[=:]", re.IGNORECASE)


def rewrite(path: Path, form: str | None, coordinates: Coordinates) -> bytes | None:
    table = Table(path, is_number)
    with table.open(newline="") as file:
        lines = file.readlines()
    numbered = next((index for index, line in enumerate(lines) if _NUMBER_LINE.match(line)), len(lines))
    for index, line in enumerate(lines[: min(numbered, 20)]):  # A title may stand above the header.
        header = split(line.lstrip("# "), table.separator)
        if groups := named_groups(header, form):
            lines[index + 1 :] = _columns(header, groups, lines[index + 1 :], table.separator, coordinates)
            break
    else:
        if form:
            lines = _bare(lines, path.suffix.lower(), form, coordinates)
        else:
            _refuse_suspects(table, lines, coordinates.kept is not None)
    if coordinates.found and coordinates.kept is not None:
        raise ValueError("it is of the frames before their rate was changed; .npy files follow that")
    return "".join(lines).encode(errors="surrogateescape") if coordinates.found else None


def _refuse_suspects(table: Table, lines: list[str], retimed: bool) -> None:
    """Transcripts, spoken digits, words with their times, and columns that are known to be no places may be copied."""
    rows = [line.cells for line in table.lines()]
    first = next((index for index, row in enumerate(rows) if any(map(is_number, row))), 0)
    header = next((row for row in rows[:first][::-1] if len(row) == len(rows[first]) > 1), None)
    if header and table.separator:
        numeric = {
            name
            for row in rows[first:]
            for name, cell in zip(header, row, strict=False)
            if _NUMBER_LINE.fullmatch(cell.strip("[]()"))
        }
        suspects = sorted(name for name in numeric if not is_no_place(name))
        if len(suspects) > 1 or any(declared(name) or _PLACE_WORD.search(name) for name in suspects):
            raise ValueError(f"its columns {', '.join(suspects[:4])} may hold coordinates")
        if retimed and any(name.lower() in FRAME_KEYS for name in header):
            raise ValueError("it is of the frames before their rate was changed")
        return
    for number, line in enumerate(lines, 1):
        count = sum(len(found) > 1 for found in _NUMBER.findall(line))
        if (
            count >= 4
            or (count >= 2 and _PLACE_WORD.search(line))
            or (count and _NUMBER_LINE.fullmatch(line) and len(_NUMBER.findall(line)) > 1)
        ):
            raise ValueError(f"line {number} may hold coordinates; if it does, put .points, .xyxy or .xywh in its name")


def _bare(lines: list[str], suffix: str, form: str, coordinates: Coordinates) -> list[str]:
    """Lines of bare numbers are moved where they stand; other lines are headers, and stay."""
    chosen = [index for index, line in enumerate(lines) if _NUMBER_LINE.fullmatch(line)]
    for index in range(chosen[0], len(lines)) if chosen else ():
        if re.search(r"\d", lines[index]) and not _NUMBER_LINE.fullmatch(lines[index]) and lines[index][0] != "#":
            raise ValueError(f"line {index + 1} holds more than numbers")
    if _has_decimal_commas([lines[index] for index in chosen], suffix):
        lines = [line.replace(",", ".") if _NUMBER_LINE.fullmatch(line) else line for line in lines]
    rows = {index: _NUMBER.findall(lines[index]) for index in chosen}
    if len(rows) > 1 and len(rows[chosen[0]]) == 1 < len(rows[chosen[1]]):
        del rows[chosen[0]]  # The number of points.
    if len({len(row) for row in rows.values()}) != 1:
        raise ValueError("expected lines of bare numbers, all of one length")
    table = np.array(list(rows.values()), np.float64)
    if table.shape[1] == 1:
        table = table.T
    elif suffix == ".pts":  # Always one frame, even if it has as many points as the clip has frames.
        table = table[None]
    origin = int(suffix == ".pts")  # iBUG's files count pixels from 1.
    pairs = zip(table.flat, (coordinates.array(table - origin, form) + origin).flat, strict=True)
    for index in rows:
        lines[index] = _NUMBER.sub(lambda found: _written(found[0], *next(pairs)), lines[index])
    return lines


def _has_decimal_commas(lines: list[str], suffix: str) -> bool:
    text = "".join(lines)
    if not re.search(r"\d,\d", text) or "." in text or re.search(r",(\s|-|\d+,)", text):
        return False
    if ";" in text or not all("," in word for word in text.split()):
        return True
    words = len(lines[0].split())
    if words > 1 and suffix not in (".pos", ".eye"):
        raise ValueError(f"in {lines[0].strip()[:40]!r}, commas may be decimal points or join x and y: use points")
    return words == 4  # Two eyes are four numbers.


def _columns(
    header: list[str],
    groups: list[tuple[str, list[int]]],
    lines: list[str],
    separator: str | None,
    coordinates: Coordinates,
) -> list[str]:
    table = [line.split() for line in lines] if separator is None else list(csv.reader(lines, delimiter=separator))
    rows = [row for row in table if "".join(row).strip() and not row[0].startswith("#")]
    used = {place for _, places in groups for place in places}
    if any(len(row) <= max(used) for row in rows):
        raise ValueError("a row is shorter than the header")
    rest = [name for place, name in enumerate(header) if place not in used and name.lower() != "pts"]
    if not coordinates.reading and (
        suspects := [name for name in rest if declared(name) or name.lower() in ("w", "h", "left", "top")]
    ):
        raise ValueError(f"its column {suspects[0]} may hold coordinates")
    for form in dict.fromkeys(form for form, _ in groups) if rows else ():
        columns = [places for own, places in groups if own == form]
        values = np.array([[[_read(row[column]) for column in places] for places in columns] for row in rows])
        moved = coordinates.rows(
            values, _frames_of(header, rows, form == "points" and len(groups) == 1, coordinates), form
        )
        for row, old, new in zip(rows, values, moved, strict=True):
            for column, *pair in zip(np.ravel(columns), old.flat, new.flat, strict=True):
                row[column] = _written(row[column], *pair)
    ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    csv.writer(body := io.StringIO(), delimiter=separator or " ", lineterminator=ending).writerows(table)
    return [body.getvalue()]


def _frames_of(header: list[str], rows: list[list[str]], a_point_a_row: bool, coordinates: Coordinates) -> np.ndarray:
    names, frames = [name.lower().replace(" ", "_") for name in header], coordinates.frames
    column = next((names.index(name) for name in FRAME_KEYS if name in names), None)
    if frames == 1 or (column is None and (len(rows) != frames or "name" in names) and a_point_a_row):
        return np.zeros(len(rows), int)
    if column is not None:  # OpenFace, known by its `success` column, counts from 1.
        return coordinates.numbers([_read(row[column]) for row in rows], from_one="success" in names)
    if len(rows) not in (1, frames):
        raise ValueError(f"it has {len(rows)} rows for {frames} frames")
    return np.arange(len(rows))


def _read(cell: str) -> float:
    return float(cell.replace(",", ".")) if cell.strip() else np.nan


def _written(text: str, old: Any, new: Any) -> str:
    return text if old == new or not np.isfinite(new) else f"{new:.2f}".rstrip("0").rstrip(".")
