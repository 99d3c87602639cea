"""The speech of a corpus, from which babble is made."""

from collections import defaultdict
from collections.abc import Mapping

from dxm2vts.synthesis import chance


class Voices:
    """`paths` has the sound of each clip by its name, and `speakers` says who speaks in those that may be drawn."""

    def __init__(self, paths: Mapping[str, str], speakers: Mapping[str, str], audio_track: int | None = None) -> None:
        self.paths, self.speakers, self.audio_track = paths, speakers, audio_track
        self._clips = defaultdict(list)
        for name, speaker in sorted(speakers.items()):
            self._clips[speaker].append(name)

    def others(self, clip: str, count: int, *draw: object) -> list[str]:
        """Up to `count` clips in which the speaker of `clip` is not heard, of as many speakers as there are."""
        others = sorted(self._clips.keys() - {self.speakers.get(clip)}, key=lambda speaker: chance.bits(*draw, speaker))
        turns = (self._clips[others[turn % len(others)]] for turn in range(count if others else 0))
        return [clips[chance.bits(*draw, turn) % len(clips)] for turn, clips in enumerate(turns)]
