"""Opening every clip once, so that a bad one is known before the work starts."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dxm2vts.corpus.cache import Cache
from dxm2vts.corpus.mattes import fault_of, for_each
from dxm2vts.corpus.sources import Source
from dxm2vts.errors import InputError
from dxm2vts.files import atomic
from dxm2vts.media import Decoding


class Facts(NamedTuple):
    frames: int = 0
    duration: float = 0
    notes: Sequence[str] = ()
    fault: str | None = None


def survey(sources: Sequence[Source], decoding: Decoding, cache: Cache) -> list[Facts]:
    path, facts = cache.path((source.path for source in sources), str(decoding), ".json"), [Facts()] * len(sources)
    with suppress(OSError, ValueError, TypeError):
        known = [Facts(*row) for row in json.loads(Path(path).read_bytes())]
        facts = known if len(known) == len(sources) else facts

    def look(number: int) -> None:
        try:
            video = decoding.open(sources[number].path, threads=1)
            facts[number] = Facts(len(video), video.duration, video.notes)
        except (InputError, OSError) as error:
            facts[number] = Facts(fault=fault_of(sources[number], error))

    if unknown := [number for number, found in enumerate(facts) if not found.frames]:
        for_each(look, unknown, "Reading")
        with suppress(InputError, OSError), atomic(path) as partial:
            partial.write_text(json.dumps(facts))
    return facts
