"""Telling which numbers are coordinates, and of which frames. A ValueError names both of two readings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dxm2vts.corpus.sidecars import BOX_WORDS, POINT_WORDS

# Points (N, K, 2) or boxes (N, K, 4) by their corners, and the frame of each row (N,) -> the same, moved.
Move = Callable[[np.ndarray, np.ndarray], np.ndarray]

FRAME_KEYS = ("frame", "frame_index", "frame_id", "frame_idx", "frame_number", "frame_no")
_USUAL_COUNTS = (5, 21, 68, 98, 106, 468, 478)  # of points in a face
_X = re.compile(r"(?<![A-Za-z])[xX](?![A-Za-z])|(?<=^[lr])x$|(?<=^[LR])X$|(?<=[a-z])X(?![A-Za-z])")
_BOXES = {
    "xyxy": ("xmin ymin xmax ymax", "left top right bottom", "x1 y1 x2 y2"),
    "cxcywh": ("cx cy w h", "cx cy width height", "xcenter ycenter width height"),
    "xywh": ("x y w h", "x y width height", "left top width height", "left top w h", "xmin ymin width height"),
}
_NO_PLACE = re.compile(
    r"time|start|end|begin|dur|onset|offset|frame|conf|score|prob|label|class|index|^id|id$|^age|fps|rate|size|shape"
    r"|resolution|^width$|^height$|^$|valence|arousal|^au\d|speaker|session|word|token|visib|version",
    re.IGNORECASE,
)


def declared(name: str) -> str | None:
    """What a file's name or a key says that it holds: "points", "xyxy", "xywh", or "box" for either of these."""
    for form, words in (("xyxy", "xyxy"), ("xywh", "xywh"), ("box", BOX_WORDS), ("points", POINT_WORDS)):
        if re.search(rf"(^|[._ -])({words})(_?\dd)?(\.|$)", name, re.IGNORECASE):
            return form
    return None


def is_no_place(name: str) -> bool:
    """Whether numbers under this name are known to be something other than coordinates."""
    return bool(_NO_PLACE.search(name)) and not declared(name)


@dataclass
class Coordinates:
    """Hands what is found in one file to `move`."""

    frames: int
    size: tuple[int, int] | None
    move: Move
    kept: np.ndarray | None = None  # the frames that remain after a change of rate
    reading: bool = False
    found: int = 0

    def array(self, array: np.ndarray, form: str, frame: int | None = None) -> np.ndarray:
        """`array`, moved. It is of `frame`, or else has a row for each frame or is of the first."""
        moved, frames = (
            np.array(array, array.dtype if array.dtype.kind == "f" else np.float32),
            self.frames if frame is None else 1,
        )
        table = moved.reshape(1, -1) if moved.ndim == 1 else moved
        rows = self._points(table, frames) if form == "points" else _boxes(table, frames)
        if len(rows) not in (1, frames):
            raise ValueError(f"it has {len(rows)} rows for {frames} frames")
        rows[:] = self.rows(rows, np.arange(len(rows)) + (frame or 0), form)
        return moved

    def rows(self, values: np.ndarray, numbers: np.ndarray, form: str) -> np.ndarray:
        """`values` (N, K, 2 or 4) of the frames `numbers`, moved."""
        if form == "box":
            raise ValueError("its boxes could be x1 y1 x2 y2, or x y width height; put .xyxy or .xywh in its name")
        # Trackers write a row of 0, or of -1, where they found no face.
        lost = (values == 0).all((1, 2), keepdims=True) | (values == -1).all((1, 2), keepdims=True)
        found = np.where(lost, np.nan, values.astype(np.float64))
        places = found[..., :2][np.isfinite(found).all(-1)]
        if len(places) and 0 < places.max() <= 1.5 and (places % 1 > 0).any():
            raise ValueError("its numbers are fractions of the frame, and pixels are expected")
        if self.size and len(places) > 8 and ((places < 0) | (places > self.size[::-1])).any(1).mean() > 0.5:
            raise ValueError(f"most of its numbers lie outside the picture of {self.size[1]}x{self.size[0]}")
        self.found += 1
        corners = _TO_CORNERS.get(form, np.eye(values.shape[2]))
        return np.where(lost, values, self.move(found @ corners, numbers) @ np.linalg.inv(corners))

    def numbers(self, written: Sequence[float], from_one: bool = False) -> np.ndarray:
        """The frames that a file means by its own numbers for them."""
        numbers = np.array(written, int)
        numbers -= numbers.min() > 0 and (from_one or numbers.max() == self.frames)
        if numbers.min() < 0 or numbers.max() >= self.frames:
            raise ValueError(f"it names frames that are not among the clip's {self.frames}")
        return numbers

    def _points(self, table: np.ndarray, frames: int) -> np.ndarray:
        """A view (T or 1, K, 2). A third coordinate, depth or a score, is left alone."""
        if table.ndim == 3 and table.shape[2] in (2, 3):
            return table[..., :2]
        table = _unnumbered(table)
        count, width = table.shape if table.ndim == 2 else (0, 0)
        if width in (2, 3) and count == frames > 1 and count in _USUAL_COUNTS:
            raise ValueError(f"its {count} rows could be one frame's points, or one point in each frame")
        if width in (2, 3):
            return table[:, None, :2] if count == frames else table[None, :, :2]
        if count in (1, frames) and width % 3 == 0 and not np.nanmax(np.abs(table[:, 2::3]), initial=0) > 1.5:
            return table.reshape(count, -1, 3)[..., :2]
        if width % 6 == 0 and width // 3 in _USUAL_COUNTS:
            raise ValueError(f"its rows of {width} numbers could be pairs or triples")
        if count in (1, frames) and width % 2 == 0:
            return table.reshape(count, -1, 2)
        raise ValueError(f"expected x y pairs for one frame or for all {frames}, got shape {table.shape}")


_TO_CORNERS: dict[str, Any] = {
    "xywh": np.kron([[1, 1], [0, 1]], np.eye(2)),
    "cxcywh": np.kron([[1, 1], [-0.5, 0.5]], np.eye(2)),
}


def _boxes(table: np.ndarray, frames: int) -> np.ndarray:
    """A view (T or 1, K, 4). A fifth number is a score."""
    table = _unnumbered(table) if table.shape[-1] > 4 else table
    if table.ndim not in (2, 3) or table.shape[-1] not in (4, 5):
        raise ValueError(f"expected four numbers for each box, got shape {table.shape}")
    return (table if table.ndim == 3 else table[:, None] if frames > 1 else table[None])[..., :4]


def _unnumbered(table: np.ndarray) -> np.ndarray:
    """Without first columns that count the rows, or give their times."""
    while table.ndim == 2 and len(table) > 2 < table.shape[1] and 0 <= table[0, 0] <= 1:
        steps = np.diff(table[:, 0])
        if not (steps.min() > 0 and steps.max() <= min(1, 1.5 * steps.min())):
            break
        table = table[:, 1:]
    return table


def named_groups(names: Sequence[str], form: str | None) -> list[tuple[str, list[int]]]:
    """The boxes and points among columns or keys, as each one's form and places: `x_0` and `y_0`, or `x y w h`."""
    plain = {re.sub(r"[\s_.-]", "", name.lower()): index for index, name in enumerate(names)}
    groups, taken = [], set[int]()
    for box, spellings in _BOXES.items():
        for sides in map(str.split, spellings):
            for prefix in (name.removesuffix(sides[0]) for name in plain if name.endswith(sides[0])):
                places = [plain.get(prefix + side, -1) for side in sides]
                are_points = sides[0] == "x1" and (
                    form == "points" or not plain.keys().isdisjoint([f"{prefix}x0", f"{prefix}x3"])
                )
                if -1 not in places and taken.isdisjoint(places) and not are_points:
                    groups.append((box, places))
                    taken.update(places)
    exact = {name: index for index, name in enumerate(names) if index not in taken}
    for name, index in exact.items():
        y = _X.sub(lambda x: "y" if x[0] == "x" else "Y", name, count=1)
        # Beside its pixels in x_0 and y_0, OpenFace lists millimetres in X_0 and Y_0, and directions of gaze.
        in_space = name.startswith("gaze_") or (name != name.lower() and name.lower() in exact)
        if y != name and y in exact and not in_space:
            groups.append(("points", [index, exact[y]]))
    return groups
