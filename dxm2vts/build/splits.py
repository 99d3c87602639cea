"""Which sources are in which split, and keeping the splits' backgrounds apart."""

import fnmatch
import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dxm2vts.corpus.lists import clip_column
from dxm2vts.corpus.names import Index, fold
from dxm2vts.corpus.sources import Corpus
from dxm2vts.corpus.tables import Table
from dxm2vts.errors import InputError, counted, some
from dxm2vts.media.find import MEDIA_SUFFIXES, suffix
from dxm2vts.synthesis.chance import bits, pick

REST = "train"


def assign_splits(corpus: Corpus, rules: Sequence[str]) -> list[str]:
    """Give each source its split by rules `NAME`, `NAME=PATTERN` or `NAME=LIST`; return the splits' names."""
    names, sources = {REST} if rules else set(), corpus.sources
    for rule in rules:
        name, _, selector = rule.partition("=")
        check_name(name)
        is_list = suffix(selector) not in MEDIA_SUFFIXES and Path(selector).is_file()
        if not (chosen := _listed(corpus, Path(selector)) if is_list else _matching(corpus, selector or name)):
            raise InputError(f"split {rule!r} matches no source; they have names like {sources[0].name!r}")
        for source in map(sources.__getitem__, chosen):
            if source.split not in (None, name):
                raise InputError(f"{source.name}: is in both the splits {source.split} and {name}")
            source.split = name
        names.add(name)
    for source in sources if rules else ():
        source.split = source.split or REST
    return sorted(names)


def check_name(split: str) -> None:
    if not re.fullmatch(r"[\w-]{1,64}", split):
        raise InputError(f"split {split!r:.80}: a name is made of letters, digits, - and _")


def _matching(corpus: Corpus, text: str) -> list[int]:
    text = fold(text).removeprefix("./").rstrip("/")
    pattern = re.compile(f"{fnmatch.translate(text)}|{fnmatch.translate(f'{text}/*')}")
    return [number for number, source in enumerate(corpus.sources) if pattern.match(fold(source.name))]


def _listed(corpus: Corpus, path: Path) -> list[int]:
    """A line names a clip, or a folder of them."""
    clips, inside = corpus.index(), defaultdict(list)
    for number, source in enumerate(corpus.sources):
        for folder in Path(source.name).parents[:-1]:
            inside[folder.as_posix()].append(number)
    names = list(inside)
    folders = Index(names, [f"{corpus.root}/{name}" for name in names])

    def find(cell: str) -> list[int]:
        return clips(cell) or [number for folder in folders(cell) for number in inside[names[folder]]]

    lines = list(Table(path, lambda cell: 1 if clips(cell) else 0.5 * bool(folders(cell))).lines())
    column = clip_column(path, lines, clips) if any(map(clips, (cell for _, cells in lines for cell in cells))) else 0
    chosen, strays = [], []
    for number, cells in lines:
        cell = "".join(cells[column : column + 1])
        if len(homes := {Path(corpus.sources[found].path).parent for found in clips(cell)}) > 1:
            raise InputError(f"{path}, line {number}: {cell} could be in {some(sorted(homes), 2)}; give its folder too")
        chosen += find(cell)
        strays += [] if find(cell) else [f"{cell or cells[0]!r:.80} (line {number})"]
    if strays:
        corpus.notes.append(f"{path}: {counted(len(strays), 'line')} naming no source: {some(strays, 5)}")
    return chosen


def deal(
    files: Mapping[str, str], splits: list[str], used: Mapping[str, str], what: str, notes: list[str]
) -> dict[str | None, list[str]]:
    """The names that each split draws from. `used` gives the split of those used before, by name and by `mark`.

    A subfolder called after a split is that split's. Any other file goes by a hash of its content, so that neither its
    name, nor the seed, nor the other files can move it.
    """
    if not splits:
        return {None: list(files)}
    marks, folders = {name: mark(path) for name, path in files.items()}, {fold(split): split for split in splits}
    fixed = {marks[name]: (split, name) for name in files if (split := used.get(marks[name]) or used.get(name))}
    homes = {name: split for name in files if (split := folders.get(fold(name).partition("/")[0]))}
    for name, split in homes.items():
        other, twin = fixed.setdefault(marks[name], (split, name))
        if other != split:
            cause = f"it was used in the split {other}" if twin == name else f"{twin} and {name} are the same file"
            raise InputError(f"{name} cannot be among the {what} of the split {split}: {cause}")
    open_splits = [split for split in splits if split not in homes.values()]
    free = {found: pick(0, found, open_splits) for found in set(marks.values()) - fixed.keys() if open_splits}
    owners = free | {found: split for found, (split, _) in fixed.items()}
    for split in (split for split in open_splits if split not in owners.values()):
        counts = Counter(owners.values())
        if not (spare := [found for found in free if counts[owners[found]] > 1]):
            raise InputError(
                f"the splits {', '.join(splits)} need {len(splits)} different {what}, and none is left for {split}"
            )
        owners[min(spare, key=lambda found: bits(found, split))] = split
    if idle := [name for name in files if owners.get(marks[name]) not in splits]:
        notes.append(f"{what} that belong to none of the splits are not used: {some(idle)}")
    return {split: [name for name in files if owners.get(marks[name]) == split] for split in splits}


def mark(path: str) -> str:
    """Equal for copies of a file. Only its ends are read."""
    with suppress(OSError), Path(path).open("rb") as file:
        start, size = file.read(1 << 16), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - (1 << 16)))
        return f"/{size}/{hashlib.sha256(start + file.read()).hexdigest()[:16]}"
    return path
