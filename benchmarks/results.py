"""What a subject reports, and how it is judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.timing import Timing

MOST_GROWTH = 12  # times the time, for ten times the work


@dataclass(frozen=True)
class Peer:
    name: str
    timing: Timing
    target: float = 1  # the least that its time over ours should be
    floor: bool = False  # no rival: a part of our work, done alone


@dataclass(frozen=True)
class Result:
    """One cell of a subject's table."""

    row: str
    column: str
    timing: Timing
    peers: Sequence[Peer] = ()
    frames: int | None = None  # Given, the table has frames a second in place of time.
    limit: float | None = None  # seconds
    tenth: Timing | None = None  # of a tenth of the work

    def lead(self, peer: Peer) -> float:
        return peer.timing.median / self.timing.median

    def rival(self) -> Peer | None:
        return min((peer for peer in self.peers if not peer.floor), key=self.lead, default=None)

    def growth(self) -> float | None:
        return self.timing.median / self.tenth.median if self.tenth else None

    def misses(self) -> Iterator[str]:
        for peer in (self.rival(), *(peer for peer in self.peers if peer.floor)):
            if peer and self.lead(peer) < peer.target:
                target = "" if peer.target == 1 else f" (target {peer.target:g}x)"
                yield f"{self.lead(peer):.2f}x the speed of {peer.name}{target}"
        if self.limit and self.timing.median > self.limit:
            yield f"{self.timing.median:.2f} s (target {self.limit:g} s)"
        if (growth := self.growth()) and growth > MOST_GROWTH:
            yield f"{growth:.1f}x the time (target {MOST_GROWTH}x)"
