"""What outputs are called. A name once given is kept, so that adding a source renames nothing."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from dxm2vts.corpus.stamps import digest

SUFFIXES = {"video": ".mp4", "lossless": ".mkv", "frames": ".frames", "webdataset": ".mp4"}
STILL_SUFFIX = ".png"
POINT_WORDS = "pos|pts|eyes?|landmarks?|lmks?|keypoints|points"  # which mark a sidecar as holding points
_RESERVED = ("manifest", "build", "review")  # A sidecar of these would take the name of one of our own files.
_VARIANT = re.compile(r"\.v\d+$")


def stem(name: str) -> str:
    head, dot, suffix = name.rpartition(".")
    return head if dot and "/" not in suffix else name


def name_sources(sources: Iterable[str], given: dict[str, str]) -> dict[str, str]:
    """Each source's path without its suffix, or with it where that would be another's name on some file system."""
    names, taken = {}, set(_RESERVED)
    for source, name in given.items():
        if (folded := _fold(name)) not in taken and not _VARIANT.search(folded):
            names[source] = name
            taken.add(folded)
    stems = {source: _fold(stem(source)) for source in sources if source not in names}
    uses = Counter(stems.values())
    for source, folded in stems.items():
        if uses[folded] == 1 and folded not in taken and not _VARIANT.search(folded):
            names[source] = stem(source)
            taken.add(folded)
    for source in sorted(stems.keys() - names.keys()):
        numbered = (f"{source}~{number}" for number in itertools.count(2))
        names[source] = next(name for name in itertools.chain([source], numbered) if _fold(name) not in taken)
        taken.add(_fold(names[source]))
    return names


def variant_name(name: str, variant: int, sharded: bool) -> str:
    """What an output's suffix, and those of its sidecars, are added to."""
    if sharded:  # WebDataset ends a sample's key at the first dot.
        return f"{name.replace('%', '%25').replace('.', '%2E')}_v{variant}"
    return f"{name}.v{variant}" if variant else name


def name_shards(splits: dict[str, str | None], given: dict[str, str], size: int) -> dict[str, str]:
    """The shard of each source in `splits`. New sources are shuffled into new shards, `size` sources to each."""
    shards = {
        source: shard
        for source, shard in given.items()
        if source in splits and re.fullmatch(rf"shards/{re.escape(splits[source] or 'shard')}-\d{{6}}\.tar", shard)
    }
    taken = set(given.values())
    for split in set(splits.values()):
        new = sorted((source for source in splits if splits[source] == split and source not in shards), key=digest)
        names = (f"shards/{split or 'shard'}-{number:06}.tar" for number in itertools.count())
        for first in range(0, len(new), size):
            shards.update(dict.fromkeys(new[first : first + size], next(n for n in names if n not in taken)))
    return shards


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
