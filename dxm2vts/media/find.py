"""Finding the videos, pictures and sounds in a folder."""

import os
from collections.abc import Iterator, Set
from pathlib import Path

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


VIDEO_SUFFIXES = _suffixes(
    "3gp asf avi dv flv gif h264 hevc m1v m2t m2ts m2v m4v mkv mod mov mp4 mpeg mpg mts mxf nut ogv qt ts vob webm wmv "
    "y4m"
)
IMAGE_SUFFIXES = _suffixes("avif bmp heic heif jfif jp2 jpeg jpg pbm pgm png pnm ppm tif tiff webp")
AUDIO_SUFFIXES = _suffixes("aac aif aiff au caf flac m4a mp3 oga ogg opus sph w64 wav wma")
# What archivers, Windows and network drives leave beside a user's files; some hold thumbnails.
_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found"}


def find_media(folder: PathLike, kinds: Set[str] = VIDEO_SUFFIXES | IMAGE_SUFFIXES) -> list[Path]:
    """The files under `folder` with a suffix in `kinds`, sorted by path, hidden ones left out. A file gives itself."""
    root = Path(folder)
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise InputError(f"{root}: no such file or folder")
    return list(_walk(root, kinds, ancestors=frozenset()))


def _walk(folder: Path, kinds: Set[str], ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # Links to folders are followed, but not round in a circle.
        return
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if entry.name[0] != "." and entry.name not in _SYSTEM_FOLDERS]
    for entry in sorted(visible, key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _walk(folder / entry.name, kinds, ancestors | {real})
        elif entry.name[entry.name.rfind(".") :].lower() in kinds:
            yield folder / entry.name
