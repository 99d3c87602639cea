"""Coordinates in JSON: under a file name or a key that says so, or in objects with keys such as x and y."""

import json
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from dxm2vts.corpus.points.coordinates import FRAME_KEYS, Coordinates, declared, is_no_place, named_groups


def rewrite(path: Path, form: str | None, coordinates: Coordinates) -> bytes | None:
    document = json.loads(path.read_bytes())
    moved = _Walk(coordinates, form).value(document, form, None, None)
    if form and not coordinates.found:
        raise ValueError("it holds no list of coordinates")
    if coordinates.found and coordinates.kept is not None:
        raise ValueError("it is of the frames before their rate was changed; .npy files follow that")
    return json.dumps(moved, ensure_ascii=False).encode() if coordinates.found else None


class _Walk:
    def __init__(self, coordinates: Coordinates, form: str | None) -> None:
        self._coordinates, self._boxes = coordinates, form if form in ("xyxy", "xywh") else "box"

    def value(self, value: Any, form: str | None, frame: int | None, key: str | None) -> Any:
        if isinstance(value, dict):
            return self._object(value, form, frame)
        if not isinstance(value, list) or not value or any(isinstance(item, str | bool) for item in value):
            return value
        is_flat, frames = all(item is None or isinstance(item, Real) for item in value), self._coordinates.frames
        if form and (
            is_flat or all(isinstance(item, list) and item and not isinstance(item[0], dict) for item in value)
        ):
            array = np.array(value, float)
            if form == "points" and is_flat and len(value) > 4:
                raise ValueError(
                    "in a flat list, pairs cannot be told from triples or boxes: give a list for each point"
                )
            moved = self._coordinates.array(array, self._boxes if form == "box" else form, frame).round(2)
            return np.where(np.isnan(moved), None, moved).tolist()  # type: ignore[call-overload]
        if is_flat and len(value) > 1 and not (key and is_no_place(key)) and not self._coordinates.reading:
            raise ValueError(
                f"the numbers under {key!r} may be coordinates" if key else "its numbers may be coordinates"
            )
        written = [_frame_of(item) for item in value]
        if frame is None and None not in written:
            numbers: Any = self._coordinates.numbers(written).tolist()  # type: ignore[arg-type]
        else:
            numbers = range(frames) if frame is None and len(value) == frames else [frame] * len(value)
        before = self._coordinates.found
        items = [self.value(item, form, number, key) for item, number in zip(value, numbers, strict=True)]
        are_points = all(
            isinstance(item, dict) and "x" in item and "w" not in item and "width" not in item for item in value
        )
        if numbers[0] is None and frames > 1 < self._coordinates.found - before and len(value) > 1 and not are_points:
            raise ValueError(f"it has a list of {len(value)} for {frames} frames, and no key that names the frame")
        return items

    def _object(self, table: dict[str, Any], form: str | None, frame: int | None) -> dict[str, Any]:
        if frame is None and len(table) > 1 and all(map(str.isdecimal, table)) and self._coordinates.frames > 1:
            numbers = self._coordinates.numbers(list(map(int, table))).tolist()
            return {key: self.value(item, form, n, None) for (key, item), n in zip(table.items(), numbers, strict=True)}
        if frame is None and (written := _frame_of(table)) is not None:
            frame = int(self._coordinates.numbers([written])[0])
        keys, moved = [key for key, item in table.items() if isinstance(item, Real)], dict[str, float]()
        for own, places in named_groups(keys, form):
            values = np.array([[[table[keys[place]] for place in places]]], float)
            values = self._coordinates.rows(values, np.array([frame or 0]), own).round(2)
            moved |= dict(zip((keys[place] for place in places), values.ravel().tolist(), strict=True))
        if rest := [key for key in keys if key not in moved and key.lower() in ("x", "y", "cx", "cy", "left", "top")]:
            raise ValueError(f"{rest[0]!r} may be a coordinate")
        return {
            key: moved.get(key, self.value(item, _form_under(key, form), frame, key)) for key, item in table.items()
        }


def _frame_of(item: Any) -> float | None:
    keys = [key for key in item if key.lower() in FRAME_KEYS] if isinstance(item, dict) else []
    return item[keys[0]] if keys and isinstance(item[keys[0]], Real) else None


def _form_under(key: str, form: str | None) -> str | None:
    if key.lower() in ("pts", "pos") and not form:  # Often times.
        return None
    return declared(key) or (None if is_no_place(key) else form)
