"""The clips of a dataset, and the files that belong to each."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from dxm2vts.build.corpus import absolute, attach, find_corpus
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.media.find import find_media

Sources = PathLike | Iterable[PathLike]


def find_clips(sources: Sources) -> dict[str, Path]:
    """Name -> path, for folders, clips and lists of clips. A name is the path from the folder that holds them all."""
    places = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    if not all(isinstance(place, str | os.PathLike) for place in places):
        raise InputError(f"sources: expected a folder, files or a list file, got {sources!r:.60}")
    roots, paths = set(), []
    for place in places:
        corpus = find_corpus(Path(place))
        if Path(place).is_dir():  # Leaves out pictures that are about a clip, such as its rough mask.
            attach(corpus, labels=None, masks=None, hints=corpus.root)
            roots.add(corpus.root)
        paths += [Path(source.path) for source in corpus.sources]
    if not paths:
        raise InputError("sources: expected at least one clip")
    root = os.path.commonpath(roots | {path.parent for path in paths})
    return {path.relative_to(root).as_posix(): path for path in paths}


def companions(clips: Sequence[Path], folder: PathLike, suffixes: Iterable[str]) -> list[str | None]:
    """For each clip, the file under `folder` that is named after it: `clip.wav` or `clip.mpg.wav`.

    Corpora reuse names between speakers and lay their folders out freely, so of several files the one is taken whose
    folders best match the clip's, and never one that lies in another clip's folder.
    """
    kinds = frozenset(suffixes)
    root, named = absolute(Path(folder)), defaultdict(list)
    for file in find_media(root, kinds):
        named[file.stem.casefold()].append(file)
    if not named:
        raise InputError(f"{folder}: holds no {' or '.join(sorted(kinds))} files")
    branches = {parent: set(parent.parts) for parent in {clip.parent for clip in clips}}
    telling = set.union(*branches.values()) - set.intersection(*branches.values())
    marks = {file: telling.intersection(file.parts[len(root.parts) - 1 : -1]) for file in chain(*named.values())}
    depth = max(map(len, marks.values()))  # 0 where the files are not sorted into folders as the clips are
    found: list[str | None] = []
    owners: dict[Path, Path] = {}
    for clip in clips:
        own = branches[clip.parent]
        ranked = sorted(
            (len(own.intersection(file.parent.parts)), file.parent.name == clip.parent.name, len(file.stem), file)
            for file in (*named.get(clip.name.casefold(), ()), *named.get(clip.stem.casefold(), ()))
            if marks[file] <= own and len(marks[file]) >= min(depth, len(own & telling))
        )
        if len(ranked) > 1 and ranked[-1][:-1] == ranked[-2][:-1]:
            raise InputError(f"{clip}: both {ranked[-2][-1]} and {ranked[-1][-1]} could belong to it")
        if ranked and (other := owners.setdefault(ranked[-1][-1], clip)).parent != clip.parent:
            raise InputError(f"{ranked[-1][-1]}: could belong to {other} or to {clip}; mirror the clips' folders")
        found.append(str(ranked[-1][-1]) if ranked else None)
    return found


def required_companions(clips: Sequence[Path], folder: PathLike, suffixes: Iterable[str], what: str) -> list[str]:
    found = companions(clips, folder, suffixes)
    if missing := [clip for clip, file in zip(clips, found, strict=True) if file is None]:
        raise InputError(f"{folder}: has no {what} for {first_of(missing)}")
    return [file for file in found if file]


def first_of(clips: Sequence[object]) -> str:
    return f"{clips[0]}" + (f" and {len(clips) - 1} more" if len(clips) > 1 else "")
