"""Matching what users call a clip to the clip."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from dxm2vts.media.find import MEDIA_SUFFIXES, suffix


def fold(name: str) -> str:
    """Equal for names that differ only as systems write them: in letter case, Unicode form or the kind of slash."""
    return (name if name.isascii() else unicodedata.normalize("NFC", name)).casefold().replace("\\", "/")


def stem(name: str) -> str:
    return name[: len(name) - len(suffix(name))]


def clip_stem(name: str) -> str:
    """A folder of frames has no suffix to lose."""
    return stem(name) if suffix(name) in MEDIA_SUFFIXES else name


class Index:
    """Finds clips by their names, or by any end of their paths, with or without the suffix."""

    def __init__(self, names: Sequence[str], paths: Sequence[str]) -> None:
        self._exact = {name: [number] for number, name in enumerate(names)}
        self._whole, self._ends = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for number, (name, path) in enumerate(zip(names, paths, strict=True)):
            for form in {fold(name), clip_stem(fold(name))}:
                self._whole[form].append(number)
            parts = fold(path).split("/")
            for end in ("/".join(parts[first:]) for first in range(len(parts))):
                for form in {end, clip_stem(end)}:
                    self._ends[form].append(number)

    def __call__(self, written: str) -> list[int]:
        key = fold(written).removeprefix("./").rpartition("../")[2].strip("/")
        return self._exact.get(written) or self._whole.get(key) or self._ends.get(key) or []
