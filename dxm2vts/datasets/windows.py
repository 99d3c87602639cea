"""Which stretches of which clips are samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dxm2vts.errors import counted, some
from dxm2vts.masks.doubt import Verdict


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
            parts.append(f"{counted(self.doubtful, 'window')} of low confidence ({example})")
        if self.short:
            parts.append(f"{counted(len(self.short), 'clip')} shorter than a window ({some(self.short)})")
        if self.unreadable:
            parts.append(f"{counted(len(self.unreadable), 'unreadable file')} ({next(iter(self.unreadable.values()))})")
        return "; ".join(parts)


def plan_windows(
    names: Sequence[str], verdicts: Sequence[Verdict | str], frames: int | None, stride: int, least: float
) -> tuple[np.ndarray, LeftOut]:
    """Rows of clip, first frame and end. One array, since a list of objects would be copied into every worker."""
    rows, left_out = [np.empty((0, 3), np.int64)], LeftOut()
    for index, (name, verdict) in enumerate(zip(names, verdicts, strict=True)):
        if isinstance(verdict, str):
            left_out.unreadable[name] = verdict
            continue
        count = len(verdict.frame_doubt)
        if count < (length := frames or count):
            left_out.short.append(name)
            continue
        starts = np.arange(0, count - length + 1, stride)
        if frames is None:
            good = np.array([verdict.confidence >= least])
        else:
            doubts_before = np.cumsum([0, *(verdict.frame_confidence.numpy() < least)])
            good = doubts_before[starts + length] == doubts_before[starts]
        if not good.all():
            left_out.doubtful += int((~good).sum())
            left_out.reasons[name] = f"{verdict.confidence:.2f}, {verdict.reason}"
        rows.append(np.stack([np.full_like(starts, index), starts, starts + length], 1)[good])
    return np.concatenate(rows), left_out
