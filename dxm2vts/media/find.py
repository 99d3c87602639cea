"""Finding the videos, pictures and sounds in a folder."""

import os
import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path

from dxm2vts.errors import InputError, warn
from dxm2vts.files import PathLike


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


VIDEO_SUFFIXES = _suffixes(
    "3gp asf avi dv flv gif h264 hevc m1v m2t m2ts m2v m4v mkv mod mov mp4 mpeg mpg mts mxf nut ogv qt ts vob webm wmv "
    "y4m"
)
IMAGE_SUFFIXES = _suffixes("avif bmp heic heif jfif jp2 jpeg jpg pbm pgm png pnm ppm tif tiff webp")
AUDIO_SUFFIXES = _suffixes("aac aif aiff au caf flac m4a mp3 oga ogg opus sph w64 wav wma")
MEDIA_SUFFIXES = VIDEO_SUFFIXES | IMAGE_SUFFIXES
MANIFEST, DESCRIPTION, PRIVATE = "manifest.jsonl", "build.json", ".dxm2vts"  # which mark a folder that we wrote

# What archivers, Windows and network drives leave beside a user's files; some hold thumbnails.
_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found"}


def find_media(folder: PathLike, kinds: Set[str] = MEDIA_SUFFIXES) -> list[Path]:
    """The files under `folder` with a suffix in `kinds`, sorted by path. A file gives itself.

    Hidden files are left out, and so are builds and packs inside it.
    """
    if Path(folder).is_file():
        return [Path(folder)]
    return [Path(parent, name) for parent, name in walk(folder) if suffix(name) in kinds]


def walk(folder: PathLike) -> Iterator[tuple[str, str]]:
    """The folder and name of every file that `find_media` looks at. Strings, since making paths would take longest."""
    root = Path(folder)
    if root.is_file():
        return iter([(str(root.parent), root.name)])
    if not root.is_dir():
        raise InputError(f"{root}: no such file or folder")
    return _walk(root, frozenset())


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[tuple[str, str]]:
    real, parent = folder.resolve(), str(folder)
    if real in ancestors:  # Links to folders are followed, but not round in a circle.
        return
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    if ancestors and is_ours(entries.keys()):
        return
    for name in sorted(name for name in entries if name[0] != "." and name not in _SYSTEM_FOLDERS):
        try:
            yield from _walk(folder / name, ancestors | {real}) if entries[name].is_dir() else [(parent, name)]
        except OSError as error:
            warn(f"{folder / name}: left out: {error.strerror}")


def is_ours(names: Set[str]) -> bool:
    """Whether a folder that holds these is a build or a pack."""
    return PRIVATE in names or (MANIFEST in names and DESCRIPTION in names)


def refuse_a_build(backgrounds: Path) -> None:
    if backgrounds.is_dir() and is_ours(set(os.listdir(backgrounds))):  # noqa: PTH208
        raise InputError(f"{backgrounds}: is a build or a pack, whose outputs are no backgrounds")


def suffix(name: str) -> str:
    ending = name[name.rfind(".") :]
    return ending.lower() if ending[:1] == "." and "/" not in ending else ""


def in_sequence(names: Iterable[str]) -> list[str]:
    """Sorted by the numbers in them: 9.png before 10.png."""
    return sorted(
        names, key=lambda name: [int(p) if i % 2 else p for i, p in enumerate(re.split(r"(\d+)", name.lower()))]
    )


def numbered(names: Iterable[str]) -> dict[int, str]:
    """Number -> name of the pictures among `names`, in order, if they differ in nothing but their last number."""
    matches = [re.fullmatch(r"(.*?)(\d+)(\D*\.\w+)", name) for name in names if suffix(name) in IMAGE_SUFFIXES]
    found = {int(match[2]): match[0] for match in matches if match}
    alike = len(found) == len(matches) and len({(match[1], match[3].lower()) for match in matches if match}) == 1
    return dict(sorted(found.items())) if alike else {}
