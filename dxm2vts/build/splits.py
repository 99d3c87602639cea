"""Keeping the backgrounds of train, test and other splits apart."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from dxm2vts.build.corpus import MEDIA_SUFFIXES, Source, read_list, suffix
from dxm2vts.corpus.stamps import checksum, digest
from dxm2vts.errors import InputError

REST = "train"


def assign_splits(sources: list[Source], rules: Sequence[str]) -> list[str]:
    """Give each source its split by rules `NAME`, `NAME=PATTERN` or `NAME=LIST`; return the splits' names."""
    names = [REST] if rules else []
    for rule in rules:
        name, _, selector = rule.partition("=")
        check_name(name)
        selects = _selector(selector or name)
        chosen = [source for source in sources if selects(source)]
        if not chosen:
            raise InputError(f"split {rule!r} matches no source; they have names like {sources[0].name!r}")
        for source in chosen:
            if source.split not in (None, name):
                raise InputError(f"{source.name}: is in both the splits {source.split} and {name}")
            source.split = name
        names.append(name)
    if rules:
        for source in sources:
            source.split = source.split or REST
    return sorted(set(names))


def check_name(split: str) -> None:
    if not re.fullmatch(r"[\w-]{1,64}", split):
        raise InputError(f"split {split!r:.80}: a name is made of letters, digits, - and _")


def deal(files: dict[str, str], splits: list[str], seed: int, what: str) -> dict[str | None, list[str]]:
    """The names that each split draws from: its own subfolder if every split has one, or else an equal share."""
    if not splits:
        return {None: list(files)}
    content = _contents(files)
    shares: dict[str | None, list[str]] = {
        split: [name for name in files if name.lower().startswith(f"{split.lower()}/")] for split in splits
    }
    if all(shares.values()):
        owners: dict[object, tuple[str | None, str]] = {}
        for split, names in shares.items():
            for name in names:
                if owners.setdefault(content[name], (split, name))[0] != split:
                    raise InputError(f"the {what} {owners[content[name]][1]} and {name} are the same file")
        return shares
    copies = defaultdict(list)
    for name in files:
        copies[content[name]].append(name)
    if len(copies) < len(splits):
        raise InputError(f"the splits {', '.join(splits)} need {len(splits)} different {what}; found {len(copies)}")
    groups = sorted(copies.values(), key=lambda names: digest([seed, min(names)]))
    return {
        split: sorted(name for names in groups[index :: len(splits)] for name in names)
        for index, split in enumerate(splits)
    }


def _contents(files: dict[str, str]) -> dict[str, object]:
    """Values that are equal only for copies of one file. A file whose size is unique is not read."""
    sizes = {name: Path(path).stat().st_size for name, path in files.items()}
    counts = Counter(sizes.values())
    return {name: size if counts[size] == 1 else checksum(files[name]) for name, size in sizes.items()}


def _selector(text: str) -> Callable[[Source], object]:
    if suffix(text) not in MEDIA_SUFFIXES and Path(text).is_file():
        listed = read_list(Path(text))
        paths = set(listed.values())
        return lambda source: source.name in listed or source.path in paths
    text = text.removeprefix("./").rstrip("/")
    pattern = re.compile(f"{fnmatch.translate(text)}|{fnmatch.translate(f'{text}/*')}")
    return lambda source: pattern.match(source.name)
