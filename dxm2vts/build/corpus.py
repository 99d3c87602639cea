"""The sources of a build, from a folder or a list, and the files that belong to each."""

import csv
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dxm2vts.build.names import POINT_WORDS, stem
from dxm2vts.corpus import manifest
from dxm2vts.errors import InputError
from dxm2vts.media.find import IMAGE_SUFFIXES, VIDEO_SUFFIXES, find_media

MEDIA_SUFFIXES = VIDEO_SUFFIXES | IMAGE_SUFFIXES
MAX_LIST_BYTES = 256 << 20
_HINTS = ".hints.toml"
_POINTS_OF = re.compile(rf"(.+)[_-](?:{POINT_WORDS})\.\w+", re.IGNORECASE)  # clip_landmarks.csv
_MAPS = {".alpha", ".depth", ".gt", ".mask", ".matte", ".seg", ".trimap"}
# Besides other media and hints: masks, and what editors, browsers and downloaders leave behind.
_NOT_LABELS = MEDIA_SUFFIXES | {".dxm", ".bak", ".crdownload", ".part", ".swp", ".tmp"}


@dataclass
class Source:
    """Paths are strings here, since a corpus may have so many that making `Path`s would be most of planning."""

    name: str
    inputs: dict[str, str]  # role -> path; the roles are source, mask, hints, hints:<n> and label:<end of its name>
    split: str | None = None
    absent: str | None = None  # why a pack's source cannot be rebuilt here

    @property
    def path(self) -> str:
        return self.inputs["source"]


@dataclass
class Corpus:
    root: Path
    sources: list[Source]
    notes: list[str] = field(default_factory=list)  # what the user might not expect of it


def find_corpus(where: Path, outside: Iterable[Path] = ()) -> Corpus:
    """The sources in a folder, named in a list, or the one file. Nothing under `outside` or in a build is taken."""
    where = absolute(where)
    if where.is_dir():
        corpus = Corpus(where, [Source(name, {"source": path}) for name, path in media_in(where, outside).items()])
    elif where.suffix.lower() in MEDIA_SUFFIXES and where.exists():
        corpus = Corpus(where.parent, [Source(where.name, {"source": str(where)})])
    else:
        corpus = Corpus(where.parent, [Source(name, {"source": path}) for name, path in read_list(where).items()])
    if not corpus.sources:
        raise InputError(f"{where}: holds no videos or pictures")
    corpus.sources.sort(key=lambda source: source.name)
    return corpus


def media_in(where: Path, outside: Iterable[Path] = (), kinds: frozenset[str] = MEDIA_SUFFIXES) -> dict[str, str]:
    """Name -> path of the media files under a folder, less those in builds or packs inside it and under `outside`."""
    where = absolute(where)
    if where.is_file():
        return {where.name: str(where)}
    barred = {path.resolve() for path in outside}

    @cache
    def allowed(folder: str) -> bool:
        path = where / folder
        return not folder or (
            allowed(posixpath.dirname(folder))
            and path.resolve() not in barred
            and not (path / manifest.PRIVATE).exists()
            and not manifest.is_build(path)
        )

    start = len(str(where).rstrip(os.sep)) + 1
    found = {path[start:].replace(os.sep, "/"): path for path in map(str, find_media(where, kinds))}
    for path in barred:
        if path.is_file() and path.is_relative_to(where.resolve()):
            found.pop(path.relative_to(where.resolve()).as_posix(), None)
    return {name: path for name, path in found.items() if allowed(name.rpartition("/")[0])}


def read_list(path: Path) -> dict[str, str]:
    """Name -> path for a list with one file a line, or a table with a column of files.

    A name is the path as written if that is relative, or from the list's folder if the file is under it, or else the
    whole path: it never depends on the other lines.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder")
    if path.stat().st_size > MAX_LIST_BYTES:
        raise InputError(f"{path}: is neither a video nor a picture, and at over {MAX_LIST_BYTES >> 20} MB no list")
    text = path.read_text("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise InputError(f"{path}: is not a video, a picture or a list in UTF-8")
    found: dict[str, str] = {}
    root, here = absolute(path).parent.as_posix().rstrip("/"), Path.cwd().as_posix()
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line.strip(',;"\t ') or line.startswith("#"):
            continue
        entry = _file_on(line, root, here)
        if entry is None and found:
            raise InputError(f"{path}, line {number}: {line!r:.80} names no video or picture")
        if entry is not None:  # Lines above the first file are a title or a header.
            written, location = entry
            inside = not Path(written).is_absolute() and not written.startswith("../")
            name = written if inside else location.removeprefix(f"{root}/").removeprefix(Path(location).anchor)
            if found.setdefault(name, location) != location:
                raise InputError(f"{path}, line {number}: {location} and {found[name]} would both be called {name}")
    return found


def _file_on(line: str, root: str, here: str) -> tuple[str, str] | None:
    """The file as written, and where it is: from the list's folder or else the working one."""
    cells = [line]
    for separator in ",;\t":
        if separator in line or '"' in line:
            cells += map(str.strip, next(csv.reader([line[:8192]], delimiter=separator, skipinitialspace=True)))
    named = [cell for cell in dict.fromkeys(cells) if suffix(cell) in MEDIA_SUFFIXES]
    written = [posixpath.normpath(form) for cell in named for form in dict.fromkeys((cell, cell.replace("\\", "/")))]
    places = [
        (cell, posixpath.normpath(posixpath.join(base or "/", cell))) for cell in written for base in (root, here)
    ]
    missing = min(places, key=lambda place: len(place[0]), default=None)
    return next((place for place in places if os.path.lexists(place[1])), missing)


def attach(corpus: Corpus, *, labels: Path | None, masks: Path | None, hints: Path | None) -> None:
    """Give each source its sidecars, stored mask and hints. `hints` is the folder for those from the review page."""
    folders = _Folders()
    pictures: set[str] = set()
    masked, labelled = set(), False
    for source in corpus.sources:
        folder, _, file = source.path.replace(os.sep, "/").rpartition("/")
        branch = f"/{source.name}".rpartition("/")[0]
        beside = folders.named_after(folder, file)
        apart = {} if labels is None else folders.named_after(f"{labels}{branch}", file)
        labelled |= bool(apart)
        for tail, path in (beside | apart).items():
            if suffix(tail) not in _NOT_LABELS and not tail.endswith(("~", _HINTS)):
                source.inputs[f"label:{tail}"] = path
        if masks is not None and (mask := folders.named_after(f"{masks}{branch}", file).get(".dxm")):
            source.inputs["mask"] = mask
            masked.add(source.name)
        if hints is not None:
            flat = manifest.hints_name(source.name)
            reviewed = folders.find(str(hints), flat) or (folders.find(folder, flat) if branch else None)
            if given := reviewed or beside.get(_HINTS):
                pictures.update(_attach_hints(source, given))
    videos = {stem(source.path) for source in corpus.sources if suffix(source.path) in VIDEO_SUFFIXES}
    stills = {stem(source.path) for source in corpus.sources if suffix(source.path) in IMAGE_SUFFIXES}
    about = {
        source.name for source in corpus.sources if source.path in pictures or _is_about(source.path, videos, stills)
    }
    corpus.sources = [source for source in corpus.sources if source.name not in about]
    if about:
        corpus.notes.append(f"{len(about)} pictures belong to a clip and are not sources, such as {min(about)}")
    if masks is not None and (bare := [source.name for source in corpus.sources if source.name not in masked]):
        corpus.notes.append(f"{masks}: has no mask for {len(bare)} sources, which are keyed, such as {bare[0]}")
    if labels is not None and not labelled:
        raise InputError(f"{labels}: holds no file named after a source; it needs the same subfolders as they have")


def _attach_hints(source: Source, path: str) -> list[str]:
    """Hints send a clip back to the keyer, unless its stored mask was made after them. Returns their pictures."""
    from dxm2vts.segmentation.hints import Hints

    try:
        pictures = [str(absolute(picture)) for picture in Hints.load(path).pictures()]
    except InputError:  # The worker meets the same fault, and records it against this clip alone.
        pictures = []
    mask = source.inputs.get("mask")
    if mask is None or Path(mask).stat().st_mtime < Path(path).stat().st_mtime:
        source.inputs.pop("mask", None)
        source.inputs |= {"hints": path} | {f"hints:{index}": picture for index, picture in enumerate(pictures)}
    return pictures


def _is_about(path: str, videos: set[str], stills: set[str]) -> bool:
    """`clip.trimap.png` is about `clip.avi` or `clip.jpg`. But beside a still, `anna.smile.png` is another photo."""
    tag, owner = suffix(stem(path)), stem(stem(path))
    return suffix(path) in IMAGE_SUFFIXES and bool(tag) and (owner in videos or (owner in stills and tag in _MAPS))


class _Folders:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {}
        self._tails: dict[str, dict[str, list[str]]] = {}

    def find(self, folder: str, name: str) -> str | None:
        return f"{folder}/{name}" if name in self._list(folder) else None

    def named_after(self, folder: str, file: str) -> dict[str, str]:
        """Tail -> path of the files called `clip<tail>` or `clip.avi<tail>`, for `clip.avi`. The latter wins."""
        if folder not in self._tails:
            self._tails[folder] = self._by_owner(self._list(folder))
        tails = self._tails[folder]
        return {tail: f"{folder}/{owner}{tail}" for owner in (stem(file), file) for tail in tails.get(owner, ())}

    def _list(self, folder: str) -> set[str]:
        if folder not in self._names:
            try:
                with os.scandir(folder or "/") as entries:
                    self._names[folder] = {entry.name for entry in entries if entry.is_file()}
            except OSError:
                self._names[folder] = set()
        return self._names[folder]

    @staticmethod
    def _by_owner(names: set[str]) -> dict[str, list[str]]:
        """`a.1.txt` may belong to `a.1` or to `a`, but not to `a` if `a.1.avi` is there."""
        stems = {stem(name) for name in names if suffix(name) in MEDIA_SUFFIXES}
        tails = defaultdict(list)
        for name in sorted(name for name in names if suffix(name) not in MEDIA_SUFFIXES):
            if (points := _POINTS_OF.fullmatch(name)) and stem(name) not in stems:
                tails[points[1]].append(name[points.end(1) :])
            owner = name
            while owner != (owner := stem(owner)):
                tails[owner].append(name[len(owner) :])
                if owner in stems or suffix(owner) in MEDIA_SUFFIXES:
                    break
        return tails


def suffix(name: str) -> str:
    ending = name[name.rfind(".") :]
    return ending.lower() if ending[:1] == "." and "/" not in ending else ""


def absolute(path: Path) -> Path:
    """Links are left as they are, so that names stay the user's."""
    return Path(os.path.normpath(path.absolute()))
