"""Why a frame's matte may be wrong."""

from enum import IntEnum

import numpy as np
from torch import Tensor

TRUSTED = 0.5
_NAMED_STRETCHES = 12


class Doubt(IntEnum):
    """Stored in `.dxm` files: add values, never renumber them."""

    NONE = 0
    NO_BACKDROP = 1
    NOBODY = 2
    CLUTTER = 3
    LOW_CONTRAST = 4
    LITTLE_BACKDROP = 5
    MISFIT = 6


WORDS = {
    Doubt.NONE: "the person stands clear of a plain backdrop",
    Doubt.NO_BACKDROP: "no plain backdrop is in view",
    Doubt.NOBODY: "nobody is in front of the backdrop",
    Doubt.CLUTTER: "much of the picture is neither backdrop nor person",
    Doubt.LOW_CONTRAST: "the person is hard to tell from the backdrop",
    Doubt.LITTLE_BACKDROP: "too little of the backdrop is in view",
    Doubt.MISFIT: "the mask does not follow the backdrop's outline; try the plate method",
}


def clip_confidence(frame_confidence: Tensor, frame_doubt: Tensor) -> float:
    """The worst frame's confidence. A person may enter late or leave, so empty frames count only if all are."""
    occupied = frame_confidence[frame_doubt != Doubt.NOBODY]
    judged = occupied if len(occupied) else frame_confidence
    return float(judged.min()) if len(judged) else 1.0


def clip_reason(frame_confidence: Tensor, frame_doubt: Tensor) -> str:
    """Each cause of doubt with its frames, counted from 0, the most doubtful first."""
    confidence, doubt = frame_confidence.numpy(force=True), frame_doubt.numpy(force=True)
    doubtful = confidence < TRUSTED
    if not doubtful.any():
        return WORDS[Doubt.NONE]
    causes = {cause: doubtful & (doubt == cause) for cause in np.unique(doubt[doubtful]).tolist()}
    order = sorted(causes, key=lambda cause: (cause == Doubt.NOBODY, confidence[causes[cause]].min()))
    return "; ".join(_words(cause) + _where(causes[cause]) for cause in order)


def _words(cause: int) -> str:
    # A later release may have stored a cause that this one does not know.
    return WORDS[Doubt(cause)] if cause in WORDS and cause != Doubt.NONE else "the matte is doubtful"


def _where(chosen: np.ndarray) -> str:
    if len(chosen) == 1:
        return ""
    stretches = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    named = [f"{start}" if stop == start + 1 else f"{start}-{stop - 1}" for start, stop in stretches[:_NAMED_STRETCHES]]
    others = stretches[_NAMED_STRETCHES:]
    more = f" and {(others[:, 1] - others[:, 0]).sum()} more" if len(others) else ""
    return f" in frame{'s' if chosen.sum() > 1 else ''} {', '.join(named)}{more}"
