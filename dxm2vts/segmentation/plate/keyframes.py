"""Which frames the prior is asked about, besides a shot's first."""

from itertools import pairwise

import numpy as np

from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.confidence import Measures


def more_keyframes(asked: list[int], measures: Measures) -> list[int]:
    """Between each two of the frames `asked`, and after the last, one more if any frame there needs the prior.

    Frames count from the first of `measures`, so earlier keyframes are negative.
    """
    need, more = np.maximum(measures.risk / limit.ASK_RISK, measures.novelty / limit.ASK_NOVELTY), []
    for before, after in pairwise([*asked, len(need)]):
        start = max(before + 1, 0)
        if start == after:
            continue
        # What the prior left open on the keyframes, it would leave open between them.
        floor = max((need[side] for side in (before, after) if 0 <= side < len(need)), default=0)
        needy = start + np.flatnonzero(need[start:after] > 1 + floor)
        if len(needy):  # The middle one halves the work that is left, and the last serves the next window too.
            more.append(int(needy[-1 if after == len(need) else len(needy) // 2]))
        elif after == len(need) and after - before > limit.ASK_EVERY:
            more.append(after - 1)
    return more
