"""Which files belong to which clip: those called `clip<tail>` or `clip.avi<tail>`, beside it or in another tree."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import groupby

from dxm2vts.corpus.names import clip_stem, fold, stem
from dxm2vts.errors import InputError, some
from dxm2vts.files import PathLike
from dxm2vts.media.find import MEDIA_SUFFIXES, suffix, walk

HINTS = ".hints.toml"
POINT_WORDS = "pos|pts|eyes?|landmarks?|lmks?|key_?points|points"  # which mark a sidecar as holding points
BOX_WORDS = "b?box(?:es)?|rects?|rois?|xyxy|xywh"

_TAGGED = re.compile(rf"(.+?)[_-](?:{POINT_WORDS}|{BOX_WORDS})(?:\.xy\w\w)?\.\w+", re.IGNORECASE)  # clip_landmarks.csv

Tails = dict[str, str]  # the end of a file's name, such as ".landmarks.csv" -> its path


def beside(clips: Sequence[str]) -> list[Tails]:
    """Each clip's files in its own folder."""

    @cache
    def listing(folder: str) -> _Owners:
        try:
            with os.scandir(folder or "/") as entries:
                names = [entry.name for entry in entries]
        except OSError:
            names = []
        stems = {form for name in names if suffix(name) in MEDIA_SUFFIXES for form in (name, stem(name))}
        return _Owners(((folder, name) for name in names), stems)

    return [{tail: path for _, tail, path in listing(_folder(clip)).of(clip)} for clip in clips]


def under(root: PathLike, clips: Sequence[str], is_wanted: Callable[[str], object]) -> list[Tails]:
    """Each clip's files anywhere under `root`, of those whose tails are wanted.

    Corpora reuse names between speakers and lay their folders out freely, so of several files the one is taken whose
    folders best match the clip's, and never one that lies in another clip's folder.
    """
    root = os.path.abspath(root)  # noqa: PTH100 (links stay as they are)
    files = [file for file in walk(root) if suffix(file[1]) not in MEDIA_SUFFIXES]
    owners = _Owners(files, {form for clip in clips for form in (_name(clip), clip_stem(_name(clip)))})
    start = len(_folder(root if os.path.isdir(root) else _folder(root)))  # noqa: PTH112
    parts = cache(lambda folder: fold(folder).split("/"))
    branches = {folder: set(parts(folder)) for folder in map(_folder, clips)}
    telling = set.union(*branches.values()) - set.intersection(*branches.values())
    marks = cache(lambda folder: telling.intersection(parts(folder[start:])))
    holding = {
        folder for folder, name in files if is_wanted(name[len(name.partition(".")[0]) :]) or is_wanted(suffix(name))
    }
    depth = max(
        map(len, map(marks, holding)), default=0
    )  # 0 where the files are not sorted into folders as the clips are
    present = {part for folder in holding for part in parts(folder[start:])}

    @cache
    def likeness(folder: str, home: str) -> tuple[int, bool] | None:
        own, parent = branches[home], parts(home)[-1]
        is_strange = not marks(folder) <= own or len(marks(folder)) < min(depth, len(own & telling))
        if is_strange or (parent in present and parent not in parts(folder)):
            return None
        return len(own.intersection(parts(folder))), parts(folder)[-1] == parent

    found, taken = list[Tails](), dict[str, str]()
    for clip in clips:
        ranked = sorted(
            (tail.lower(), fit, order, tail, path)
            for order, tail, path in owners.of(clip)
            if is_wanted(tail) and (fit := likeness(_folder(path), _folder(clip)))
        )
        found.append(tails := {})
        for _, rivals in groupby(ranked, key=lambda rival: rival[0]):
            *others, (*rank, tail, path) = rivals
            if others and list(others[-1][:-2]) == rank:
                raise InputError(f"{clip}: both {others[-1][-1]} and {path} could belong to it")
            if _folder(other := taken.setdefault(path, clip)) != _folder(clip):
                raise InputError(f"{path}: could belong to {other} or to {clip}; mirror the clips' folders")
            tails[tail] = path
    return found


def one_each(root: PathLike, clips: Sequence[str], what: str, rank: Callable[[str], int]) -> list[str]:
    """For each clip, the file under `root` whose tail ranks highest; 0 is of no use."""
    found = under(root, clips, rank)
    if missing := [clip for clip, tails in zip(clips, found, strict=True) if not tails]:
        raise InputError(f"{root}: has no {what} for {some(missing)}")
    chosen = []
    for clip, tails in zip(clips, found, strict=True):
        *others, best = sorted(tails, key=rank)
        if others and rank(others[-1]) == rank(best):
            raise InputError(f"{clip}: both {tails[others[-1]]} and {tails[best]} could be its {what}")
        chosen.append(tails[best])
    return chosen


def among(tails: Collection[str]) -> Callable[[str], bool]:
    return lambda tail: tail.lower() in tails


class _Owners:
    """Files by the clips that they could be named after. `a.1.txt` is not `a`'s if `a.1` is among the `clips`."""

    def __init__(self, files: Iterable[tuple[str, str]], clips: Collection[str]) -> None:
        self._clips, self._files = clips, defaultdict[str, list[tuple[str, str, str]]](list)
        for folder, name in sorted(file for file in files if suffix(file[1]) not in MEDIA_SUFFIXES):
            owners = [tagged[1]] if (tagged := _TAGGED.fullmatch(name)) and stem(name) not in clips else []
            owner = name
            while owner != (owner := stem(owner)):
                owners.append(owner)
                if owner in clips or suffix(owner) in MEDIA_SUFFIXES:
                    break
            for owner in owners:
                self._files[fold(owner)].append((owner, name[len(owner) :], f"{folder}/{name}"))

    def of(self, clip: str) -> list[tuple[tuple[int, bool], str, str]]:
        """Each file's tail and path, after how exactly it names the clip; the most exact come last."""
        forms = dict.fromkeys((clip_stem(name := _name(clip)), name))
        return sorted(
            ((place, owner in forms), tail, path)
            for place, form in enumerate(forms)
            for owner, tail, path in self._files.get(fold(form), ())
            if owner in forms or owner not in self._clips
        )


def _folder(path: str) -> str:
    return path.replace(os.sep, "/").rpartition("/")[0]


def _name(path: str) -> str:
    return path.replace(os.sep, "/").rpartition("/")[2]
