"""Hard masks as run lengths, and the paper's vector of them."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.masks.tensors import expect

HALF = 128  # The least alpha that a hard mask counts as person.
MAX_TEXT_BYTES = 2**28


def run_lengths(pixels: np.ndarray) -> np.ndarray:
    """The lengths of the stretches of equal values in a flat array."""
    return np.diff(np.flatnonzero(pixels[1:] != pixels[:-1]), prepend=-1, append=len(pixels) - 1)


def painted(lengths: np.ndarray, person_first: bool) -> np.ndarray:
    """Flat alpha from the lengths of alternating runs."""
    return np.repeat((255 * ((np.arange(len(lengths)) + person_first) % 2)).astype(np.uint8), lengths)


def to_vector(alpha: Tensor) -> np.ndarray:
    """The paper's vector: for each frame its first symbol (1 = backdrop), its runs along the rows, and a 0."""
    expect("alpha", alpha, torch.uint8, ("T", "H", "W"))
    frames = (frame.ravel() < HALF for frame in alpha.numpy(force=True))
    parts = [np.concatenate([pixels[:1], run_lengths(pixels), [0]]) for pixels in frames]
    return np.concatenate([np.empty(0, np.int64), *parts])


def from_vector(vector: np.ndarray | list[int], size: tuple[int, int]) -> Tensor:
    """The alpha, 0 or 255, of frames of `size` (height, width)."""
    return torch.from_numpy(np.stack(list(vector_frames(np.asarray(vector), size))))


def vector_frames(vector: np.ndarray, size: tuple[int, int]) -> Iterator[np.ndarray]:
    height, width = size
    vector = vector.ravel()
    if not vector.size or vector.dtype.kind not in "iuf" or not ((vector >= 0) & (vector == np.floor(vector))).all():
        raise InputError("expected a vector of whole numbers, none of them negative")
    ends = np.append(np.flatnonzero(vector == 0), len(vector))  # The last frame may lack its 0.
    start = frame = 0
    while start < len(vector):
        end = ends[np.searchsorted(ends, start + 1)]
        lengths = vector[start + 1 : end]
        if vector[start] > 1:
            raise InputError(f"frame {frame} begins with {vector[start]}, not with its first symbol, 0 or 1")
        if (covered := lengths.sum(dtype=np.float64)) != height * width:
            raise InputError(f"frame {frame} covers {covered:.0f} pixels, but {width}x{height} has {height * width}")
        yield painted(lengths.astype(np.int64), person_first=vector[start] == 0).reshape(size)
        start, frame = end + 1, frame + 1


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"is over the limit of {MAX_TEXT_BYTES >> 20} MB")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text") from error


def read_vector(path: Path) -> np.ndarray:
    """From a NumPy file, or from numbers set apart by spaces, line ends, commas or semicolons."""
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise InputError("is not a NumPy file of numbers") from error
    text = read_text(path).translate(str.maketrans(',;[]"', "     "))
    try:
        return np.fromstring(text.strip(), sep=" ")
    except ValueError as error:
        stray = re.search(r"[^\s\d.eE+-].{0,20}", text)
        where = f"line {text.count(chr(10), 0, stray.start()) + 1} holds {stray[0]!r}; " if stray else ""
        raise InputError(f"{where}expected numbers only") from error
