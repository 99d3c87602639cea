"""How sources are read. It needs no torch."""

from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import TYPE_CHECKING

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike

if TYPE_CHECKING:
    from dxm2vts.media.reader import Video

Rate = Fraction | float
MAX_RATE = 1000


@dataclass(frozen=True)
class Decoding:
    """The arguments of `Video` that hold for a whole corpus."""

    deinterlace: bool = False
    fps: Rate | None = None
    audio_track: int | None = None

    def __post_init__(self) -> None:
        if self.fps is not None and not (isinstance(self.fps, Real) and 0.01 <= self.fps <= MAX_RATE):
            raise InputError(f"fps: expected 0.01 to {MAX_RATE} frames a second, got {self.fps!r:.40}")
        if self.audio_track is not None and not (isinstance(self.audio_track, Integral) and self.audio_track >= 0):
            raise InputError(f"audio_track: expected a track's number, from 0, got {self.audio_track!r:.40}")

    def open(self, path: PathLike, threads: int | None = None) -> "Video":
        from dxm2vts.media.reader import Video

        return Video(path, self.deinterlace, threads, fps=self.fps, audio_track=self.audio_track)


def exact_rate(rate: Rate) -> Fraction:
    return rate if isinstance(rate, Fraction) else Fraction(float(rate)).limit_denominator(1001)
