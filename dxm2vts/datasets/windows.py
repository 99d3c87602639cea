"""Which stretches of which clips are samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dxm2vts.datasets.sources import first_of
from dxm2vts.errors import InputError
from dxm2vts.masks.dxm import DxmReader


@dataclass
class LeftOut:
    doubtful: int = 0  # windows, or whole clips, under the least confidence
    reasons: dict[str, str] = field(default_factory=dict)  # the clips that hold those
    short: list[str] = field(default_factory=list)  # clips with fewer frames than a window
    unreadable: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        """Empty if nothing was left out."""
        parts = []
        if self.doubtful:
            example = "{}: {}".format(*next(iter(self.reasons.items())))
            parts.append(f"{_count(self.doubtful, 'window')} of low confidence ({example})")
        if self.short:
            parts.append(f"{_count(len(self.short), 'clip')} shorter than a window ({first_of(self.short)})")
        if self.unreadable:
            parts.append(f"{_count(len(self.unreadable), 'unreadable file')} ({next(iter(self.unreadable.values()))})")
        return "; ".join(parts)


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def plan_windows(
    names: Sequence[str], mattes: Sequence[str | InputError], frames: int | None, stride: int, least: float
) -> tuple[np.ndarray, LeftOut]:
    """Rows of clip, first frame and end. One array, since a list of objects would be copied into every worker."""
    rows, left_out = [np.empty((0, 3), np.int64)], LeftOut()
    for index, (name, matte) in enumerate(zip(names, mattes, strict=True)):
        if isinstance(matte, InputError):
            left_out.unreadable[name] = str(matte)
            continue
        reader = DxmReader(matte)
        length = frames or len(reader)
        if len(reader) < length:
            left_out.short.append(name)
            continue
        starts = np.arange(0, len(reader) - length + 1, stride)
        if frames is None:
            good = np.array([reader.confidence >= least])
        else:
            doubts_before = np.cumsum([0, *(reader.frame_confidence.numpy() < least)])
            good = doubts_before[starts + length] == doubts_before[starts]
        if not good.all():
            left_out.doubtful += int((~good).sum())
            left_out.reasons[name] = f"{reader.confidence:.2f}, {reader.reason}"
        rows.append(np.stack([np.full_like(starts, index), starts, starts + length], 1)[good])
    return np.concatenate(rows), left_out
