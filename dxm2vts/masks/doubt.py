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
    DISPUTED = 7
    HINT = 8
    UNPROVEN = 9


WORDS = {
    Doubt.NONE: "the person stands clear of a plain backdrop",
    Doubt.NO_BACKDROP: "no plain backdrop is in view",
    Doubt.NOBODY: "nobody is in front of the backdrop",
    Doubt.CLUTTER: "much of the picture is neither backdrop nor person",
    Doubt.LOW_CONTRAST: "the person is hard to tell from the backdrop",
    Doubt.LITTLE_BACKDROP: "too little of the backdrop is in view",
    Doubt.MISFIT: "the mask does not follow the backdrop's outline; try the default method",
    Doubt.DISPUTED: "colour and the person prior disagree on where the person is",
    Doubt.HINT: "a hint cuts into the person",
    Doubt.UNPROVEN: "colour alone cannot tell a person from this backdrop; the method auto can, with its model",
}


def clip_confidence(frame_confidence: Tensor, frame_doubt: Tensor) -> float:
    """The worst frame's confidence. A person may enter late or leave, so empty frames count only if all are."""
    occupied = frame_confidence[frame_doubt != Doubt.NOBODY]
    judged = occupied if len(occupied) else frame_confidence
    return float(judged.min()) if len(judged) else 1.0


def clip_reason(frame_confidence: Tensor, frame_doubt: Tensor) -> str:
    """Each cause of doubt with its frames, counted from 0, the most doubtful first."""
    confidence, doubt = frame_confidence.numpy(force=True), frame_doubt.numpy(force=True)
    doubtful, empty = confidence < TRUSTED, doubt == Doubt.NOBODY
    causes: dict[int, list[range]] = {}
    for chosen in (doubtful & ~empty, doubtful & empty):
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()
        for start, stop in sorted(edges, key=lambda edge: confidence[slice(*edge)].min()):
            # One event, such as the camera leaving the wall, trips several tests in turn: name the commonest.
            causes.setdefault(int(np.bincount(doubt[start:stop]).argmax()), []).append(range(start, stop))
    named = (_words(cause) + (_where(stretches) if len(doubt) > 1 else "") for cause, stretches in causes.items())
    return "; ".join(named) or WORDS[Doubt.NONE]


def _words(cause: int) -> str:
    # A later release may have stored a cause that this one does not know.
    return WORDS[Doubt(cause)] if cause in WORDS and cause != Doubt.NONE else "the matte is doubtful"


def _where(stretches: list[range]) -> str:
    stretches = sorted(stretches, key=lambda frames: frames.start)
    first, others = stretches[:_NAMED_STRETCHES], stretches[_NAMED_STRETCHES:]
    named = ", ".join(f"{frames[0]}-{frames[-1]}" if len(frames) > 1 else f"{frames[0]}" for frames in first)
    more = f" and {sum(map(len, others))} more" if others else ""
    return f" in frame{'' if named.isdigit() else 's'} {named}{more}"
