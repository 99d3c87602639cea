"""The clips of a corpus, from folders, files or lists, and the files that belong to each."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dxm2vts.corpus import manifest, sidecars
from dxm2vts.corpus.lists import read_list
from dxm2vts.corpus.names import Index, clip_stem, fold, stem
from dxm2vts.errors import InputError, counted, some
from dxm2vts.files import PathLike
from dxm2vts.media.find import IMAGE_SUFFIXES, MEDIA_SUFFIXES, numbered, suffix, walk

Sources = PathLike | Iterable[PathLike]

_MAPS = {".alpha", ".depth", ".gt", ".mask", ".matte", ".seg", ".trimap"}
# Masks, and what editors, browsers and downloaders leave behind.
_NOT_LABELS = {".dxm", ".bak", ".crdownload", ".part", ".swp", ".tmp"}
_LIKE_A_CLIP = 16  # numbered pictures


@dataclass
class Source:
    """Paths are strings here, since a corpus may have so many that making `Path`s would be most of planning."""

    name: str
    path: str
    labels: sidecars.Tails = field(default_factory=dict)
    mask: str | None = None
    hints: list[str] = field(default_factory=list)  # the file, and the pictures that it names
    split: str | None = None
    absent: str | None = None  # why a pack's source cannot be rebuilt here

    @property
    def is_still(self) -> bool:
        return suffix(self.name) in IMAGE_SUFFIXES


@dataclass
class Corpus:
    root: Path
    sources: list[Source]
    folders: list[Path] = field(default_factory=list)  # those that were searched
    notes: list[str] = field(default_factory=list)  # what the user might not expect of it

    @property
    def paths(self) -> list[str]:
        return [source.path for source in self.sources]

    def index(self) -> Index:
        return Index([source.name for source in self.sources], self.paths)


def find_corpus(
    sources: Sources, outside: Iterable[PathLike] = (), frame_folders: bool = False, names: Mapping[str, str] = {}
) -> Corpus:
    """The clips in folders, in lists, or given themselves. Nothing under `outside`, or in a build, is taken.

    With `frame_folders`, a folder of numbered pictures is one clip. `names`, by path, are those given before.
    """
    given = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    if not given or not all(isinstance(place, str | os.PathLike) for place in given):
        raise InputError(f"sources: expected a folder, files or a list file, got {sources!r:.60}")
    places, outside, found = [absolute(place) for place in given], list(outside), dict[str, str | None]()
    corpus = Corpus(places[0].parent, [])
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: no such file or folder")
        if place.is_dir() and not (frame_folders and _is_a_clip(os.listdir(place))):  # noqa: PTH208
            corpus.folders.append(place)
            own: Mapping[str, str | None] = {
                path: name for name, path in _clips_in(place, outside, frame_folders, corpus).items()
            }
        elif place.is_dir() or suffix(place.name) in MEDIA_SUFFIXES:
            own = {str(place): place.name}
        else:
            own = read_list(place, frame_folders, corpus.notes)
        if not own:
            raise InputError(f"{place}: holds no videos or pictures")
        found |= own if len(places) == 1 else dict.fromkeys(own)
    if len(places) > 1:
        corpus.root = Path(os.path.commonpath([*corpus.folders, *{Path(path).parent for path in found}]))
    elif corpus.folders:
        corpus.root = places[0]
    named = _named(found, corpus.root, names)
    corpus.sources = [Source(name, named[name]) for name in (sorted(named) if len(places) == 1 else named)]
    for source, tails in zip(corpus.sources, sidecars.beside(corpus.paths), strict=True):
        _take(source, tails)
    _drop_pictures_of_clips(corpus)
    return corpus


def corpus_of(clip: PathLike) -> Corpus:
    """One clip, whatever its suffix, with the files beside it."""
    path = absolute(clip)
    source = Source(path.name, str(path))
    _take(source, sidecars.beside([source.path])[0])
    return Corpus(path.parent, [source])


def attach(
    corpus: Corpus, labels: PathLike | None = None, masks: PathLike | None = None, out: Path | None = None
) -> None:
    """Add sidecars and masks from trees of their own, and the hints that were given while reviewing the build `out`."""
    if labels is not None:
        for source, tails in zip(corpus.sources, _apart(corpus, labels, "sidecar", _is_a_label), strict=True):
            _take(source, tails)
        used = {path for source in corpus.sources for path in (*source.labels.values(), *source.hints)}
        files = (f"{folder}/{name}" for folder, name in walk(absolute(labels)) if _is_a_label(name))
        if idle := [path for path in files if path not in used]:
            corpus.notes.append(f"sidecars that are named after no source are not used: {some(idle, 3)}")
    if out is not None:
        _take_reviewed_hints(corpus, out / manifest.HINTS)
    if masks is not None:
        for source, tails in zip(corpus.sources, _apart(corpus, masks, "mask", sidecars.among([".dxm"])), strict=True):
            # Hints send a clip back to the keyer, unless its stored mask was made after them.
            if (mask := next(iter(tails.values()), None)) and not (source.hints and _age(mask) < _age(source.hints[0])):
                source.mask, source.hints = mask, []
        if bare := [source.name for source in corpus.sources if source.mask is None]:
            corpus.notes.append(f"{masks}: has no mask, or one older than the hints, for {some(bare)}; they are keyed")


def media_in(where: Path, outside: Iterable[PathLike] = (), kinds: frozenset[str] = MEDIA_SUFFIXES) -> dict[str, str]:
    """Name -> path of the files of these kinds under a folder, less those under `outside`."""
    where = absolute(where)
    if where.is_file():
        return {where.name: str(where)}
    start, real = len(str(where).rstrip(os.sep)) + 1, where.resolve()
    barred = [path for path in (Path(place).resolve() for place in outside) if not real.is_relative_to(path)]
    found, allowed = {}, dict[str, bool]()
    for folder, name in walk(where):
        if folder not in allowed:
            allowed[folder] = not any(map(Path(folder).resolve().is_relative_to, barred))
        if allowed[folder] and suffix(name) in kinds:
            found[f"{folder}/{name}"[start:].replace(os.sep, "/")] = f"{folder}/{name}"
    for path in barred:
        if path.is_relative_to(real):
            found.pop(path.relative_to(real).as_posix(), None)
    return found


def absolute(path: PathLike) -> Path:
    """Links are left as they are, so that names stay the user's."""
    return Path(os.path.normpath(Path(path).absolute()))


def _clips_in(folder: Path, outside: Sequence[PathLike], frame_folders: bool, corpus: Corpus) -> dict[str, str]:
    found, held = media_in(folder, outside), defaultdict(list)
    for name in found:
        held[name.rpartition("/")[0]].append(name)
    series = {
        branch: names
        for branch, names in held.items()
        if (frame_folders or len(names) >= _LIKE_A_CLIP) and _is_a_clip([name.rpartition("/")[2] for name in names])
    }
    if frame_folders:
        for branch, names in series.items():
            for name in names:
                del found[name]
            found[branch] = str(folder / branch)
    elif series:
        places = some([folder / branch for branch in series])
        corpus.notes.append(f"{places}: its pictures are taken for stills; --frame-folders makes one clip of them")
    return found


def _is_a_clip(names: list[str]) -> bool:
    media = [name for name in names if suffix(name) in MEDIA_SUFFIXES and name[0] != "."]
    return len(media) > 1 and len(numbered(media)) == len(media)


def _named(found: Mapping[str, str | None], root: Path, earlier: Mapping[str, str]) -> dict[str, str]:
    """Name -> path. A clip outside `root` goes by its path from the folder that holds all such: names are published."""
    named, strays, prefix = dict[str, str](), [], f"{root.as_posix().rstrip('/')}/"
    for path, name in found.items():
        name = name or (path.removeprefix(prefix) if path.startswith(prefix) else earlier.get(path))
        if name is None:
            strays.append(Path(path))
        elif named.setdefault(name, path) != path:
            raise InputError(f"{path} and {named[name]} would both be called {name}")
    depth = len(Path(os.path.commonpath([stray.parent for stray in strays])).parts) if strays else 0
    for stray in strays:
        names = ("/".join(stray.parts[first:]) for first in range(depth, 0, -1))
        named[next((name for name in names if name not in named), f"{len(named)}/{stray.name}")] = str(stray)
    return named


def _take(source: Source, tails: sidecars.Tails) -> None:
    for tail, path in tails.items():
        if tail.lower() == sidecars.HINTS:
            source.hints = _hint_files(path)
        elif _is_a_label(tail) and not tail.endswith(sidecars.HINTS) and os.path.isfile(path):  # noqa: PTH113
            source.labels[tail] = path


def _is_a_label(tail: str) -> bool:
    return suffix(tail) not in _NOT_LABELS | MEDIA_SUFFIXES and not tail.endswith("~")


def _hint_files(path: str) -> list[str]:
    from dxm2vts.segmentation.hints import Hints

    with suppress(InputError):  # Keying meets the same fault, and holds it against this clip alone.
        return [path, *(str(absolute(picture)) for picture in Hints.load(path).pictures())]
    return [path]


def _take_reviewed_hints(corpus: Corpus, folder: Path) -> None:
    """They lie in `folder` or beside their clips, under the flat names that a browser downloads them by."""
    homes = map(Path, {os.path.dirname(source.path) for source in corpus.sources if "/" in source.name})  # noqa: PTH120 (far quicker)
    files = {(home, fold(file.name)): file for home in homes for file in home.glob(f"*__*{sidecars.HINTS}")}
    saved = {fold(file.name): file for file in folder.glob("[!.]*")}
    for source in corpus.sources if files or saved else ():
        name = fold(manifest.hints_name(source.name))
        if file := saved.pop(name, None) or files.get((Path(source.path).parent, name)):
            source.hints = _hint_files(str(file))
    _drop_pictures_of_clips(corpus)
    if strays := [file for file in saved.values() if suffix(file.name) not in IMAGE_SUFFIXES]:
        corpus.notes.append(f"hints that are named after no source are not used: {some(strays, 3)}")


def _apart(corpus: Corpus, folder: PathLike, what: str, is_wanted: Callable[[str], bool]) -> list[sidecars.Tails]:
    if not Path(folder).exists():
        raise InputError(f"{folder}: no such folder")
    if not any(found := sidecars.under(folder, corpus.paths, is_wanted)):
        raise InputError(f"{folder}: holds no {what} that is named after a source, such as {corpus.sources[0].name}")
    return found


def _age(path: str) -> float:
    return Path(path).stat().st_mtime


def _drop_pictures_of_clips(corpus: Corpus) -> None:
    """`clip.trimap.png` is about `clip.avi` or `clip.jpg`. But beside a still, `anna.smile.png` is another photo."""
    is_still = {stem(source.path): True for source in corpus.sources if source.is_still}
    is_still |= {clip_stem(source.path): False for source in corpus.sources if not source.is_still}
    pictures = {picture for source in corpus.sources for picture in source.hints[1:]}

    def is_about(path: str) -> bool:
        tag, owner = suffix(stem(path)), stem(stem(path))
        return path in pictures or (bool(tag) and owner in is_still and (tag in _MAPS or not is_still[owner]))

    if about := {source.name: None for source in corpus.sources if source.is_still and is_about(source.path)}:
        corpus.sources = [source for source in corpus.sources if source.name not in about]
        corpus.notes.append(
            f"{counted(len(about), 'picture')} taken to belong to a clip, not for sources: {some(about)}"
        )
