"""Who speaks in each clip, so that babble is never made of a clip's own speaker."""

import re
from collections.abc import Sequence

from dxm2vts.corpus.labels import labels_by_pattern
from dxm2vts.corpus.sources import Source
from dxm2vts.errors import counted, some
from dxm2vts.synthesis.voices import Voices

_SPLITS = {"train", "trainval", "pretrain", "val", "valid", "validation", "dev", "eval", "test"}


def voices_of(
    sources: Sequence[Source], sounds: Sequence[str], pattern: str | None, audio_track: int | None, notes: list[str]
) -> Voices:
    """`sounds` has each source's file with its sound. Without a `pattern` that gives the {speaker}, names are read."""
    clips = {source.name: sound for source, sound in zip(sources, sounds, strict=True) if not source.is_still}
    paths = [source.path for source in sources if not source.is_still]
    speakers = [row["speaker"] for row in labels_by_pattern(paths, pattern)] if pattern else _by_name(list(clips))
    if len(found := sorted(set(speakers))) < 2:
        notes.append(
            "no babble is made, as there seems to be one speaker; the recipe's key `speakers` tells them apart"
        )
    elif not pattern:
        notes.append(
            f"babble takes the clips to be of {counted(len(found), 'speaker')}: {some(found, 3)}; "
            "the recipe's key `speakers` can say otherwise"
        )
    return Voices(clips, dict(zip(clips, speakers, strict=True)), audio_track)


def _by_name(names: list[str]) -> list[str]:
    """The first folder in which they differ, or else what their file names hold before a _ or a -."""
    folders = [[part for part in name.split("/")[:-1] if part.lower() not in _SPLITS] for name in names]
    for level in zip(*folders, strict=False):
        if len(set(level)) > 1:
            return list(level)
    return [found[1] if (found := re.match("([^_-]+)[_-]", name.rpartition("/")[2])) else "" for name in names]
