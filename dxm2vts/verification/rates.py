"""Error rates and the three Lausanne thresholds. A claim is accepted when its score is at least the threshold."""

from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from typing import Final

import numpy as np
from numpy.typing import ArrayLike

from dxm2vts.verification.scores import Scores

_SIDES: Final = ("left", "right")
FARS = ("0.01", "0.001", "0.0001")


@dataclass(frozen=True)
class Rates:
    fa: float
    fr: float
    hter: float
    false_accepts: int
    false_rejects: int


class ErrorCurve:
    """The errors of a set of scores at any threshold."""

    def __init__(self, scores: Scores) -> None:
        self.genuine, self.impostor = scores.values[scores.genuine], scores.values[~scores.genuine]
        self.genuine.sort()
        self.impostor.sort()

    def errors(self, thresholds: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Counts of false acceptances and false rejections."""
        thresholds = np.asarray(thresholds)
        return len(self.impostor) - self.impostor.searchsorted(thresholds), self.genuine.searchsorted(thresholds)

    def at(self, threshold: float) -> Rates:
        accepts, rejects = map(int, self.errors(threshold))
        fa, fr = accepts / len(self.impostor), rejects / len(self.genuine)
        # One division of whole numbers, so that the mean is rounded once.
        hter = sum(self._on_one_scale(threshold)) / (2 * len(self.impostor) * len(self.genuine))
        return Rates(fa, fr, hter, accepts, rejects)

    @property
    def eer(self) -> float:
        return self.at(self.equal_error_threshold()).hter

    @property
    def auc(self) -> float:
        """The chance that a client claim scores over an impostor claim; a tie counts half."""
        halves = sum(int(self.impostor.searchsorted(self.genuine, side).sum()) for side in _SIDES)
        return halves / (2 * len(self.genuine) * len(self.impostor))

    @property
    def tar_at_far(self) -> dict[str, float]:
        """For each of FARS, the highest share of client claims accepted with no more than it of impostor claims."""
        highest_refused = self.impostor[[-1 - int(Fraction(far) * len(self.impostor)) for far in FARS]]
        accepted = len(self.genuine) - self.genuine.searchsorted(highest_refused, "right")
        return dict(zip(FARS, (accepted / len(self.genuine)).tolist(), strict=True))

    def thresholds(self) -> dict[str, float]:
        return {
            "fae_0": self._candidate_above(self.impostor[-1]),
            "fae_eq_fre": self.equal_error_threshold(),
            "fre_0": float(self.genuine[0]),
        }

    def equal_error_threshold(self) -> float:
        """The candidate of least |FA - FR|, then least FA + FR, then the lowest."""

        def past_crossing(threshold: float) -> bool:
            fa, fr = self._on_one_scale(threshold)
            return fr >= fa

        def badness(threshold: float) -> tuple[int, int, float]:
            fa, fr = self._on_one_scale(threshold)
            return abs(fa - fr), fa + fr, threshold

        # FR - FA rises strictly from one candidate to the next, so the best is next to the crossing.
        last_before = max(
            float(scores[crossing - 1])
            for scores in (self.genuine, self.impostor)
            if (crossing := bisect_left(scores, True, key=past_crossing))
        )
        return min(last_before, self._candidate_above(last_before), key=badness)

    def thresholds_near(self, rates: np.ndarray) -> np.ndarray:
        """The ascending thresholds at which FA or FR is about one of `rates`."""
        ranked = (self.genuine, self.impostor[::-1])
        return np.unique(np.concatenate([s[(rates * len(s)).astype(int).clip(0, len(s) - 1)] for s in ranked]))

    def score_below(self, threshold: float) -> float | None:
        lower = [float(s[index - 1]) for s in (self.genuine, self.impostor) if (index := s.searchsorted(threshold))]
        return max(lower, default=None)

    def _candidate_above(self, score: float) -> float:
        higher = [s[i] for s in (self.genuine, self.impostor) if (i := s.searchsorted(score, "right")) < len(s)]
        return float(min(higher, default=np.nextafter(score, np.inf)))

    def _on_one_scale(self, threshold: float) -> tuple[int, int]:
        """FA and FR over a common denominator, to be compared exactly."""
        accepts, rejects = self.errors(threshold)
        return int(accepts) * len(self.genuine), int(rejects) * len(self.impostor)
