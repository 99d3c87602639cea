"""What outputs are called. A name once given is kept, so that adding a source renames nothing."""

import heapq
import itertools
import re
from collections import Counter
from collections.abc import Iterable

from dxm2vts.corpus.names import fold, stem
from dxm2vts.corpus.stamps import digest

SUFFIXES = {"video": ".mp4", "lossless": ".mkv", "frames": ".frames", "webdataset": ".mp4"}
STILL_SUFFIX = ".png"
_RESERVED = ("manifest", "build", "review", "decisions", "readme")  # Their sidecars could take our files' names.
_VARIANT = re.compile(r"\.v\d+$")


def name_sources(sources: Iterable[str], given: dict[str, str]) -> dict[str, str]:
    """Each source's path without its suffix, or with it where that would be another's name on some file system."""
    names, taken = {}, set(_RESERVED)
    for source, name in given.items():
        if (folded := fold(name)) not in taken and not _VARIANT.search(folded):
            names[source] = name
            taken.add(folded)
    stems = {source: fold(stem(source)) for source in sources if source not in names}
    uses = Counter(stems.values())
    for source, folded in stems.items():
        if uses[folded] == 1 and folded not in taken and not _VARIANT.search(folded):
            names[source] = stem(source)
            taken.add(folded)
    for source in sorted(stems.keys() - names.keys()):
        numbered = (f"{source}~{number}" for number in itertools.count(2))
        names[source] = next(name for name in itertools.chain([source], numbered) if fold(name) not in taken)
        taken.add(fold(names[source]))
    return names


def variant_name(name: str, variant: int, sharded: bool) -> str:
    """What an output's suffix, and those of its sidecars, are added to."""
    if sharded:  # WebDataset ends a sample's key at the first dot.
        return f"{name.replace('%', '%25').replace('.', '%2E')}_v{variant}"
    return f"{name}.v{variant}" if variant else name


def name_shards(splits: dict[str, str | None], given: dict[str, str], size: int) -> dict[str, str]:
    """The shard of each source in `splits`. New ones are shuffled into the emptiest, of enough for `size` in each."""
    shards = {
        source: shard
        for source, shard in given.items()
        if source in splits and re.fullmatch(rf"shards/{re.escape(splits[source] or 'shard')}-\d{{6}}\.tar", shard)
    }
    taken = set(given.values())
    for split in set(splits.values()):
        own = [source for source in splits if splits[source] == split]
        counts = Counter(shards[source] for source in own if source in shards)
        new = sorted((source for source in own if source not in shards), key=digest)
        unused = (name for n in itertools.count() if (name := f"shards/{split or 'shard'}-{n:06}.tar") not in taken)
        counts.update(dict.fromkeys(itertools.islice(unused, max(0, -(-len(own) // size) - len(counts))), 0))
        emptiest = sorted((count, shard) for shard, count in counts.items())
        for source in new:
            count, shards[source] = emptiest[0]
            heapq.heapreplace(emptiest, (count + 1, shards[source]))
    return shards
