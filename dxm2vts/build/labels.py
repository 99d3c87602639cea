"""Sidecar files. Those that hold points follow the picture's geometry; the rest are copied."""

import csv
import io
import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dxm2vts.build.names import POINT_WORDS
from dxm2vts.errors import InputError

Move = Callable[[np.ndarray, np.ndarray], np.ndarray]  # points (N, K, 2), the frame of each row (N,) -> points

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)", re.IGNORECASE)
_NUMBER_LINE = re.compile(rf"[\s,;\"]*(?:(?>{_NUMBER.pattern})(?:[\s,;\"]+|$))++", re.IGNORECASE)
_SAYS_POINTS = re.compile(rf"(^|[._-])({POINT_WORDS})(\.|$)", re.IGNORECASE)
_X = re.compile(r"(?<![A-Za-z])[xX](?![A-Za-z])|(?<=^[lr])x$|(?<=^[LR])X$|(?<=[a-z])X(?![A-Za-z])")
_FRAME_COLUMNS = ("frame", "frame_index", "frame_id")


def carry(source: Path, tail: str, target: Path, frames: int, move: Move | None) -> None:
    """Write the sidecar `source`, whose name ends in `tail`, as `target`. `move` is None if no pixel has moved."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        content = None if move is None else _moved(source, tail.lower(), frames, move)
    except UnicodeDecodeError as error:
        raise InputError(f"{source}: is not UTF-8 text, so its points cannot be moved") from error
    except (ValueError, TypeError, EOFError, RecursionError, csv.Error) as error:
        raise InputError(f"{source}: its points cannot be moved: {error}") from error
    if content is None:
        shutil.copyfile(source, target)
    else:
        target.write_bytes(content)


def _moved(path: Path, tail: str, frames: int, move: Move) -> bytes | None:
    """None for a file that holds no points."""
    suffix, declared = tail.rpartition(".")[2], bool(_SAYS_POINTS.search(tail))
    if suffix == "npy":
        array = np.load(path, mmap_mode="r")
        if not declared and not _looks_like_points(array, frames):
            return None
        np.save(file := io.BytesIO(), _move_array(array, frames, move))
        return file.getvalue()
    if suffix == "npz":
        with np.load(path) as arrays:
            chosen = [name for name in arrays if _looks_like_points(arrays[name], frames)]
            if chosen:
                moved = {name: _move_array(arrays[name], frames, move) for name in chosen}
                np.savez(file := io.BytesIO(), **{**arrays, **moved})
                return file.getvalue()
        if declared:
            raise ValueError("no array is of shape (points, 2) or (frames, points, 2)")
    if suffix in ("csv", "tsv") or (declared and suffix != "json"):
        text = path.read_bytes().decode("utf-8-sig", "strict" if declared else "replace")
        moved_text = _move_columns(text, frames, move)
        if moved_text is None and declared:
            moved_text = _move_lines(text, suffix, frames, move)
        return None if moved_text is None else moved_text.encode()
    if suffix == "json":
        return _move_json(path.read_bytes(), declared, frames, move)
    return None


def may_hold_points(path: Path, tail: str) -> bool:
    """Whether a sidecar that is copied as it is looks like points all the same. Spoken digits do not."""
    if not tail.lower().endswith(".txt") or _SAYS_POINTS.search(tail):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = file.readline(1 << 16)
    numbers = _NUMBER.findall(line) if _NUMBER_LINE.fullmatch(line) else []
    return len(numbers) % 2 == 0 and any(len(number) > 1 for number in numbers)


def _move_json(content: bytes, declared: bool, frames: int, move: Move) -> bytes | None:
    """Lists of numbers move if the file's name, or a key above them, says that they are points."""
    found = False

    def walk(value: Any, points: bool, frame: int | None) -> Any:
        nonlocal found
        if points and isinstance(value, dict) and {"x", "y"} <= value.keys():
            return value | dict(zip("xy", walk([value["x"], value["y"]], True, frame), strict=True))
        if isinstance(value, dict):
            return {key: walk(item, _holds_points(key, points), frame) for key, item in value.items()}
        if not isinstance(value, list) or not value or any(isinstance(item, str) for item in value):
            return value
        if not points or any(isinstance(item, dict) for item in value):
            by_frame = frame is None and len(value) == frames
            return [walk(item, points, index if by_frame else frame) for index, item in enumerate(value)]
        found, array = True, np.array(value, float)
        if array.ndim == 1 and len(array) > 4:
            raise ValueError("in a flat list, pairs cannot be told from triples or boxes: give a list for each point")
        if frame is None:
            return _move_array(array, frames, move).round(2).tolist()
        return _move_array(array, 1, lambda rows, _: move(rows, np.array([frame]))).round(2).tolist()

    try:
        document = json.loads(content)
    except ValueError:
        if declared:
            raise
        return None
    moved = walk(document, declared, None)
    if declared and not found:
        raise ValueError("it holds no list of x y pairs")
    return json.dumps(moved, ensure_ascii=False).encode() if found else None


def _holds_points(key: str, inside_points: bool) -> bool:
    if inside_points and re.search("box|rect|size|shape|score|conf|time", key, re.IGNORECASE):
        return False
    return inside_points or (bool(_SAYS_POINTS.search(key)) and key.lower() not in ("pts", "pos"))  # Often times.


def _looks_like_points(array: np.ndarray, frames: int) -> bool:
    shape = array.shape
    return array.dtype.kind in "fiu" and shape[-1:] == (2,) and (len(shape) == 3 or (len(shape) == 2 and frames == 1))


def _move_array(array: np.ndarray, frames: int, move: Move) -> np.ndarray:
    """(K, 2) for the first frame, or (T, K, 2) or (T, 2K). A third coordinate, depth or a score, is left alone."""
    moved = np.array(array, array.dtype if array.dtype.kind == "f" else np.float32)
    if moved.ndim == 3 and moved.shape[2] in (2, 3):
        points = moved[..., :2]
    elif moved.ndim == 2 and len(moved) == frames and moved.shape[1] % 2 == 0:
        points = moved.reshape(frames, -1, 2)
    elif moved.ndim == 2 and moved.shape[1] in (2, 3):
        points = moved[None, :, :2]
    elif moved.ndim in (1, 2) and moved.size == moved.shape[-1] and moved.size % 2 == 0:
        points = moved.reshape(1, -1, 2)
    else:
        raise ValueError(f"expected x y pairs for one frame or for all {frames}, got shape {moved.shape}")
    points[:] = _move_rows(points, _rows_as_frames(len(points), frames), move)
    return moved


def _rows_as_frames(rows: int, frames: int) -> np.ndarray:
    if rows not in (1, frames):
        raise ValueError(f"it has {rows} rows for {frames} frames")
    return np.arange(rows)


def _move_rows(points: np.ndarray, indices: np.ndarray, move: Move) -> np.ndarray:
    if np.isfinite(points).any() and 0 < np.nanmax(points) <= 1.5 and (points % 1 > 0).any():
        raise ValueError("they are fractions of the frame, and pixels are expected")
    # Trackers write a row of 0, or of -1, where they found no face.
    lost = (points == 0).all((1, 2), keepdims=True) | (points == -1).all((1, 2), keepdims=True)
    return np.where(lost, points, move(points.astype(np.float64), indices))


def _move_lines(text: str, suffix: str, frames: int, move: Move) -> str:
    """Lines of bare numbers are moved where they stand; other lines are headers, and stay."""
    lines = text.splitlines(keepends=True)
    chosen = [index for index, line in enumerate(lines) if _NUMBER_LINE.fullmatch(line)]
    if _has_decimal_commas([lines[index] for index in chosen], suffix):
        lines = [line.replace(",", ".") if _NUMBER_LINE.fullmatch(line) else line for line in lines]
    rows = {index: _NUMBER.findall(lines[index]) for index in chosen}
    if len(rows) > 1 and len(rows[chosen[0]]) == 1 < len(rows[chosen[1]]):
        del rows[chosen[0]]  # The number of points.
    if len({len(row) for row in rows.values()}) != 1:
        raise ValueError("expected lines of x y pairs, all of one length")
    table = np.array(list(rows.values()), np.float64)
    if table.shape[1] == 1:
        table = table.T
    elif suffix == "pts":  # Always one frame, even if it has as many points as the clip has frames.
        table = table[None]
    origin = int(suffix == "pts")  # iBUG's files count pixels from 1.
    moved = iter((_move_array(table - origin, frames, move) + origin).flat)
    for index in rows:
        lines[index] = _NUMBER.sub(lambda _: _written(next(moved)), lines[index])
    return "".join(lines)


def _has_decimal_commas(lines: list[str], suffix: str) -> bool:
    text = "".join(lines)
    if not re.search(r"\d,\d", text) or "." in text or re.search(r",(\s|-|\d+,)", text):
        return False
    if ";" in text or not all("," in word for word in text.split()):
        return True
    words = len(lines[0].split())
    if words > 1 and suffix not in ("pos", "eye"):
        raise ValueError(f"in {lines[0].strip()[:40]!r}, commas may be decimal points or join x and y: use points")
    return words == 4  # Two eyes are four numbers.


def _move_columns(text: str, frames: int, move: Move) -> str | None:
    """A table whose header pairs columns, as `x_0` and `y_0` or `left_eye_x` and `left_eye_y`; None without one."""
    lines = text.splitlines(keepends=True)
    for skipped, line in enumerate(lines[:10]):  # A title may stand above the header.
        separator = max(",;\t", key=line.count)
        header = [cell.strip("# \r\n") for cell in next(csv.reader([line], delimiter=separator), [])]
        if pairs := _paired_columns(header):
            table = list(csv.reader(lines[skipped + 1 :], delimiter=separator))
            break
    else:
        return None
    rows = [row for row in table if "".join(row).strip()]
    if any(len(row) <= np.max(pairs) for row in rows):
        raise ValueError("a row is shorter than the header")
    if {name.lower() for name in header} & {"w", "width"} and len(pairs) == 1:
        raise ValueError("it holds boxes; give their corners as points")
    if rows:
        points = np.array([[[_read(row[column]) for column in pair] for pair in pairs] for row in rows])
        moved = _move_rows(points, _frames_of(header, rows, frames), move)
        for row, values in zip(rows, moved, strict=True):
            for column, value in zip(np.ravel(pairs), values.flat, strict=True):
                if np.isfinite(value):
                    row[column] = _written(value)
    ending = "\r\n" if line.endswith("\r\n") else "\n"
    csv.writer(body := io.StringIO(), delimiter=separator, lineterminator=ending).writerows(table)
    return "".join(lines[: skipped + 1]) + body.getvalue()


def _paired_columns(header: list[str]) -> list[tuple[int, int]]:
    places = {name: index for index, name in enumerate(header)}
    pairs = []
    for name, index in places.items():
        y = _X.sub(lambda x: "y" if x[0] == "x" else "Y", name, count=1)
        # Beside its pixels in x_0 and y_0, OpenFace lists millimetres in X_0 and Y_0, and directions of gaze.
        in_space = name.startswith("gaze_") or (name != name.lower() and name.lower() in places)
        if y != name and y in places and not in_space:
            pairs.append((index, places[y]))
    return pairs


def _frames_of(header: list[str], rows: list[list[str]], frames: int) -> np.ndarray:
    names = [name.lower() for name in header]
    column = next((names.index(name) for name in _FRAME_COLUMNS if name in names), None)
    if frames == 1 or (
        column is None and (len(rows) != frames or "name" in names) and len(_paired_columns(header)) == 1
    ):
        return np.zeros(len(rows), int)
    if column is None:
        return _rows_as_frames(len(rows), frames)
    indices = np.array([int(_read(row[column])) for row in rows])
    # OpenFace, known by its `success` column, counts from 1.
    indices -= indices.min() > 0 and ("success" in names or indices.max() == frames)
    if indices.min() < 0 or indices.max() >= frames:
        raise ValueError(f"it names frames that are not among the clip's {frames}")
    return indices


def _read(cell: str) -> float:
    return float(cell.replace(",", ".")) if cell.strip() else np.nan


def _written(value: Any) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")
