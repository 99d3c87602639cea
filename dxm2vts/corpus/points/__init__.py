"""Points and boxes in users' files: read, or moved in the file's own layout. Nothing is ever unpickled."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from dxm2vts.corpus.points import arrays, documents, text
from dxm2vts.corpus.points.coordinates import Coordinates, Move, declared
from dxm2vts.corpus.tables import MAX_BYTES
from dxm2vts.errors import InputError
from dxm2vts.media.find import AUDIO_SUFFIXES, suffix

__all__ = ["Move", "moved", "rank_as_points", "read_coordinates"]

_OF_TIME_ALONE = AUDIO_SUFFIXES | {
    f".{end}"
    for end in ["align", "ass", "ctm", "eaf", "lab", "md", "phn", "rttm", "srt", "textgrid", "trs", "vtt", "wrd"]
}
_REWRITERS = {".npy": arrays.rewrite, ".npz": arrays.rewrite, ".json": documents.rewrite}
_REWRITERS |= dict.fromkeys(
    (".txt", ".csv", ".tsv", ".pos", ".eye", ".pts", ".lmk", ".landmarks", ".dat"), text.rewrite
)


def moved(
    path: Path, tail: str, frames: int, size: tuple[int, int], move: Move, kept: np.ndarray | None = None
) -> bytes | None:
    """The sidecar whose name ends in `tail` with its coordinates moved, or None if it has none.

    It is about `frames` frames of `size` (H, W), of which only those numbered in `kept` may be wanted. Where it could
    hold coordinates that cannot be moved, an `InputError` says why.
    """
    if suffix(tail) in _OF_TIME_ALONE:
        return None
    with _naming(path):
        return _rewrite(path, declared(tail), Coordinates(frames, size, move, kept))


def read_coordinates(path: Path, frames: int, size: tuple[int, int] | None = None, form: str = "points") -> np.ndarray:
    """A file's points (T, K, 2) or, where `form` is a box's, its boxes (T, K, 4) by their corners. NaN is for none."""
    found, width = defaultdict[int, list](list), 2 if form == "points" else 4

    def gather(values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        for number, row in zip(numbers.tolist(), values, strict=True):
            found[number] += list(row) if row.shape[-1] == width else []
        return values

    with _naming(path):
        named = declared(path.name)
        _rewrite(path, form if named in (None, "box") else named, Coordinates(frames, size, gather, reading=True))
        if len(counts := {len(row) for row in found.values()} - {0}) != 1:
            raise ValueError(
                "its frames hold different numbers of them"
                if counts
                else f"it holds no {'points' if width == 2 else 'boxes'}"
            )
        if frames > 1 and list(found) == [0]:
            raise ValueError(f"it is of one frame, and the clip has {frames}")
    lost = np.full((counts.pop(), width), np.nan)
    return np.stack([found[number] or lost for number in range(frames)])


def rank_as_points(tail: str) -> int:
    """How surely a clip's landmarks are in this of its sidecars; 0 if they are not."""
    plain = {".npy": 3, ".npz": 3, ".csv": 1, ".tsv": 1, ".json": 1}
    return plain.get(tail.lower(), 2 * (declared(tail) == "points" and suffix(tail) in _REWRITERS))


def _rewrite(path: Path, form: str | None, coordinates: Coordinates) -> bytes | None:
    if suffix(path.name) not in _REWRITERS:
        raise ValueError(f"a {path.suffix} file is not opened; save coordinates as .npy, .csv or .json")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES >> 20} MB")
    return _REWRITERS[suffix(path.name)](path, form, coordinates)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, EOFError, RecursionError, OverflowError, BadZipFile, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
