"""Telling whether a file is as it was: by size and time where they agree, and by content where they do not."""

import hashlib
import json
import os
import stat
from functools import lru_cache
from pathlib import Path
from typing import Any

Stamp = list[Any]  # [size, time, SHA-256]


def stamp(path: str, *, ours: bool = False) -> Stamp:
    """`ours` is for files that we will move into place, which changes their ctime."""
    size, time = size_and_time(path, ours)
    return [size, time, _remembered(path, size, time)]


def matches(path: str, known: Stamp, *, ours: bool = False) -> bool:
    """Whether `path` holds what it held. A file that was only touched or copied does, and `known` takes its time."""
    try:
        size, time = size_and_time(path, ours)
        if size != known[0] or (time != known[1] and _remembered(path, size, time) != known[2]):
            return False
    except OSError:
        return False
    known[1] = time
    return True


def content_checks() -> int:
    """Grows whenever a file's time was not enough to go by, and so whenever a stamp may have taken a new one."""
    calls = _remembered.cache_info()
    return calls.hits + calls.misses


def checksum(path: str | Path) -> str:
    """The SHA-256 of a file, or of the names and contents in a folder."""
    path = Path(path)
    if path.is_dir():
        return digest([(child.name, checksum(child)) for child in sorted(path.iterdir())])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


@lru_cache(1 << 16)
def _remembered(path: str, size: int, time: int) -> str:
    return checksum(path)


def size_and_time(path: str, ours: bool = False) -> tuple[int, int]:
    status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than the call)
    # ctime gives away a replacement whose mtime was carried over, as by `cp -p`.
    time = status.st_mtime_ns + (0 if ours else status.st_ctime_ns)
    if stat.S_ISDIR(status.st_mode) and not ours:  # A folder's time says nothing about a file edited inside it.
        time += sum(child.stat().st_ctime_ns for child in Path(path).iterdir())
    return -1 if stat.S_ISDIR(status.st_mode) else status.st_size, time
