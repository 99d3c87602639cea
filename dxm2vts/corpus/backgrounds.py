"""Keeping the corpus out of its own backgrounds."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dxm2vts.corpus.sources import Corpus
from dxm2vts.errors import InputError, some
from dxm2vts.media.find import MEDIA_SUFFIXES, suffix

Scene = TypeVar("Scene")


def outside_the_studio(backgrounds: Mapping[str, Scene], corpus: Corpus) -> dict[str, Scene]:
    """Those that are no source, no copy of one, and no picture that hints name."""
    by_size = defaultdict(list)
    for path in (path for source in corpus.sources for path in (source.path, *source.hints[1:])):
        with suppress(OSError):
            by_size[os.stat(path).st_size].append(path)  # noqa: PTH116 (making a Path takes longer than the call)
    clips = {Path(source.path) for source in corpus.sources if suffix(source.name) not in MEDIA_SUFFIXES}

    def is_of_the_studio(scene: object) -> bool:
        with suppress(OSError):
            if isinstance(scene, str | Path):
                alike = by_size.get(Path(scene).stat().st_size, ())
                return Path(scene).parent in clips or any(filecmp.cmp(scene, path, shallow=False) for path in alike)
        return False

    kept = {name: scene for name, scene in backgrounds.items() if not is_of_the_studio(scene)}
    if left_out := [name for name in backgrounds if name not in kept]:
        if not kept:
            raise InputError(f"the backgrounds are all sources: {some(left_out)}")
        corpus.notes.append(f"left out of the backgrounds, as sources: {some(left_out)}")
    return kept
