"""Why a frame's matte may be wrong."""

from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from dxm2vts.errors import InputError

if TYPE_CHECKING:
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


class Verdict:
    """How far a clip's matte can be trusted. This is the one place that decides."""

    frame_confidence: "Tensor"  # float32 (T,), 0..1 in steps of 1/255
    frame_doubt: "Tensor"  # uint8 (T,), a `Doubt`

    def __init__(self, frame_confidence: "Tensor", frame_doubt: "Tensor") -> None:
        self.frame_confidence, self.frame_doubt = frame_confidence, frame_doubt

    @staticmethod
    def sure(frames: int) -> "Verdict":
        import torch

        return Verdict(torch.ones(frames), torch.zeros(frames, dtype=torch.uint8))

    @property
    def confidence(self) -> float:
        """The worst frame's. A person may enter late or leave, so empty frames count only if all are."""
        confidence, doubt = self.frame_confidence.numpy(force=True), self.frame_doubt.numpy(force=True)
        occupied = confidence[doubt != Doubt.NOBODY]
        return float((occupied if len(occupied) else confidence).min(initial=1))

    @property
    def trusted(self) -> bool:
        return self.confidence >= TRUSTED

    @property
    def reason(self) -> str:
        """Each cause of doubt with its frames, counted from 0, the most doubtful first."""
        return _reason(self.frame_confidence.numpy(force=True), self.frame_doubt.numpy(force=True))


class Doubtful(InputError):
    """The matte of `name` is probably wrong, so nothing was made of it."""

    def __init__(self, name: object, verdict: Verdict, remedy: str = "") -> None:
        super().__init__(name, Verdict(verdict.frame_confidence, verdict.frame_doubt), remedy)
        self.verdict = verdict

    def __str__(self) -> str:
        name, verdict, remedy = self.args
        text = f"{name}: the matte is doubtful, at confidence {verdict.confidence:.2f}: {verdict.reason}"
        return f"{text}. {remedy}" if remedy else text


def _reason(confidence: np.ndarray, doubt: np.ndarray) -> str:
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
