"""COCO's run-length masks: runs down the columns, backdrop first, and their compressed strings."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import cv2
import numpy as np

from dxm2vts.errors import InputError
from dxm2vts.masks.dxm.layout import size_excess
from dxm2vts.masks.runs import HALF, painted, read_text, run_lengths

# A string holds signed numbers five bits to a character, low bits first.
_FIRST_CHARACTER, _MORE, _SIGN = 48, 32, 16
_MOST_CHARACTERS = 7
OPENING = '{"info": {}, "licenses": [], "categories": [{"id": 1, "name": "person"}], "annotations": ['


def to_rle(alpha: np.ndarray) -> dict[str, Any]:
    """One frame's alpha as pycocotools encodes it."""
    person = cv2.transpose(np.ascontiguousarray(alpha)).ravel() >= HALF
    counts = np.concatenate([np.zeros(int(person[0]), np.int64), run_lengths(person)])
    counts[3:] -= counts[1:-2].copy()
    rest = counts[:, None] >> 5 * np.arange(_MOST_CHARACTERS)
    more = (rest < -_SIGN) | (rest >= _SIGN)
    used = np.insert(more[:, :-1], 0, True, axis=1)
    characters = _FIRST_CHARACTER + (rest & 31) + _MORE * more
    return {"size": list(alpha.shape), "counts": characters[used].astype(np.uint8).tobytes().decode()}


def from_rle(rle: dict[str, Any]) -> np.ndarray:
    """The alpha, 0 or 255, of a mask whose counts are a string or a list."""
    if not isinstance(rle, dict):
        raise InputError("holds polygons; only run-length masks are read")
    height, width = _size(*rle["size"])
    counts = _unpacked(rle["counts"]) if isinstance(rle["counts"], str | bytes) else np.array(rle["counts"], np.int64)
    if counts.ndim != 1 or (counts < 0).any() or counts.sum(dtype=np.float64) != height * width:
        raise InputError(f"a mask's runs do not cover its {width}x{height} pixels")
    return cv2.transpose(painted(counts, person_first=False).reshape(width, height))


def write_coco(file: TextIO, frames: Iterable[np.ndarray]) -> None:
    """A COCO data set with an image, named as in a PNG export, and an annotation for every frame."""
    images: list[dict[str, Any]] = []
    file.write(OPENING)
    for number, alpha in enumerate(frames):
        person = (alpha >= HALF).view(np.uint8)
        annotation = {"id": number + 1, "image_id": number, "category_id": 1, "iscrowd": 0}
        shape = {"area": cv2.countNonZero(person), "bbox": cv2.boundingRect(person), "segmentation": to_rle(alpha)}
        file.write(("\n", ",\n")[number > 0] + json.dumps(annotation | shape))
        images.append({"id": number, "file_name": f"{number:06}.png", "height": len(alpha), "width": alpha.shape[1]})
    file.write(f'\n], "images": {json.dumps(images)}}}\n')


def read_coco(path: Path) -> Iterator[np.ndarray]:
    """Frames from a data set, a list of results, a list of masks or a single mask."""
    try:
        for size, masks in _masks_by_frame(json.loads(read_text(path))):
            alpha = np.zeros(_size(*size), np.uint8)
            for mask in map(from_rle, masks):
                if mask.shape != alpha.shape:
                    raise InputError("a mask is not of its image's size")
                alpha |= mask
            yield alpha
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"is not COCO run-length JSON: {error} is missing") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"is not COCO run-length JSON: {error}") from error


def _masks_by_frame(document: Any) -> list[tuple[Any, list[Any]]]:
    if isinstance(document, dict) and "annotations" in document:
        images = sorted(document["images"], key=lambda image: image["id"])
        masks: dict[Any, list[Any]] = {image["id"]: [] for image in images}
        people = {kind["id"] for kind in document.get("categories", []) if kind["name"].lower() == "person"}
        for annotation in document["annotations"]:
            if not people or annotation["category_id"] in people:
                masks[annotation["image_id"]].append(annotation["segmentation"])
        return [((image["height"], image["width"]), masks[image["id"]]) for image in images]
    masks = {}
    for position, item in enumerate(document if isinstance(document, list) else [document]):
        masks.setdefault(item.get("image_id", position), []).append(item.get("segmentation", item))
    if masks and max(masks) - min(masks) >= len(masks):
        raise InputError("its image ids have gaps, and there is no list of images to say which frames those are")
    return [(from_rle(found[0]).shape, found) for _, found in sorted(masks.items())]


def _size(height: int, width: int) -> tuple[int, int]:
    if excess := size_excess(width, height):
        raise InputError(excess)
    return height, width


def _unpacked(text: str | bytes) -> np.ndarray:
    codes = np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8).astype(np.int64)
    codes -= _FIRST_CHARACTER
    ends = np.flatnonzero(codes < _MORE)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or lengths.sum() != len(codes) or lengths.max() > _MOST_CHARACTERS or (codes >> 6).any():
        raise InputError("a mask's counts are not a COCO string")
    starts = ends - lengths + 1
    counts = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - np.repeat(starts, lengths)), starts)
    counts -= (codes[ends] & _SIGN) << 5 * lengths - 4
    counts[1::2], counts[2::2] = counts[1::2].cumsum(), counts[2::2].cumsum()
    return counts
