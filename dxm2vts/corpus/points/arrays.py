"""Coordinates in NumPy's files."""

import io
from pathlib import Path

import numpy as np

from dxm2vts.corpus.points.coordinates import Coordinates, declared, is_no_place


def rewrite(path: Path, form: str | None, coordinates: Coordinates) -> bytes | None:
    try:
        loaded = np.load(path, allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError:
        raise ValueError("it is damaged, or holds pickled objects, which are never loaded") from None
    if coordinates.reading and len(arrays) > 1:
        named = {
            name: array
            for name, array in arrays.items()
            if (declared(name) == "points") == (form == "points") and declared(name)
        }
        arrays = named or {
            name: array for name, array in arrays.items() if _looks_like_points(array, coordinates.frames)
        }
        if len(arrays) > 1:
            raise ValueError(f"they could be in any of its arrays {', '.join(arrays)}")
    kept = coordinates.kept
    for name, array in arrays.items():
        own = declared(name) or (form if len(arrays) == 1 else None)
        own = form if own == "box" and form in ("xyxy", "xywh") else own
        if array.dtype.kind in "fiu" and (own or _looks_like_points(array, coordinates.frames)):
            array = coordinates.array(array, own or "points")
        elif (
            array.dtype.kind in "fiu"
            and (array.ndim > 1 or array.size not in (1, coordinates.frames))
            and not (name and is_no_place(name))
        ):
            raise ValueError(f"an array of shape {array.shape} may hold coordinates")
        arrays[name] = array[kept] if kept is not None and array.shape[:1] == (coordinates.frames,) else array
    file = io.BytesIO()
    np.save(file, arrays[""]) if "" in arrays else np.savez(file, **arrays)
    return file.getvalue() if coordinates.found or kept is not None else None


def _looks_like_points(array: np.ndarray, frames: int) -> bool:
    return array.shape[-1:] in ((2,), (3,)) and (array.ndim == 3 or (array.ndim == 2 and frames == 1))
