"""Files that look like hints, but that no clip would read."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from dxm2vts.corpus import manifest
from dxm2vts.corpus.names import clip_stem, fold
from dxm2vts.corpus.sidecars import HINTS
from dxm2vts.errors import some


def stray_hints(paths: Iterable[str], sources: Collection[str]) -> list[str]:
    """A note on those beside the clips at `paths`, such as a second download, `a.mp4.hints (1).toml`."""
    strays, flat = [], set[str]()
    for home in sorted({os.path.dirname(path) for path in paths}):  # noqa: PTH120 (quicker than making a Path)
        with suppress(OSError):
            names = os.listdir(home)  # noqa: PTH208
            if alike := [name for name in names if ".hints" in name.lower() and name.lower().endswith(".toml")]:
                flat = flat or {fold(manifest.hints_name(source)) for source in sources}
                fitting = {fold(form + HINTS) for name in names for form in (name, clip_stem(name))} | flat
                strays += [f"{home}/{name}" for name in sorted(alike) if fold(name) not in fitting and name[0] != "."]
    return [f"hints that are named after no clip beside them are not used: {some(strays, 3)}"] if strays else []
