"""From a clip's truth and result to sums, and from sums over clips to figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dxm2vts.reports.intervals import interval

THRESHOLDS = {"boxes": np.arange(21) / 20, "points": np.arange(21) / 100}  # of IoU, and of normalised error
_MIDDLE = 10  # The threshold of the success rate, 0.5, and of the failure rate, 0.1.
_SLACK = 1e-6  # A result in float32 that is right passes every threshold.
# By the number of points: two eyes, detectors' five, and the outer corners of iBUG, WFLW and MediaPipe.
_EYES = {2: (0, 1), 5: (0, 1), 68: (36, 45), 98: (60, 72), 468: (33, 263), 478: (33, 263)}

_COUNTS = ("frames", "frames_without_truth", "frames_lost", "frames_unanswered", "losses", "recoveries")
_SUMS = (*_COUNTS, "score", "scored", "passed", "failed", "gap_seconds", "gap_frames", "shaking", "steps")
_OF_LOSSES = {
    "lost_rate": ("frames_lost", "frames"),
    "recovery_seconds": ("gap_seconds", "recoveries"),
    "recovery_frames": ("gap_frames", "recoveries"),
}
# Each figure is one sum over another. The area under the success curve, taken exactly, is the mean IoU.
RATIOS = {
    "boxes": {
        "mean_iou": ("score", "scored"),
        "success_auc": ("score", "scored"),
        "success_rate": ("passed", "frames"),
        **_OF_LOSSES,
    },
    "points": {
        "mean_error": ("score", "scored"),
        "failure_rate": ("failed", "frames"),
        "jitter": ("shaking", "steps"),
        **_OF_LOSSES,
    },
}


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The intersection over union of boxes (..., 4) as x1, y1, x2, y2, pair by pair; 0 where either is NaN or empty.

    >>> iou([0, 0, 2, 2], [[1, 0, 3, 2], [0, 0, 2, 2]])
    array([0.33333333, 1.        ])
    """
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    near, far = np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])
    shared = (far - near).clip(min=0).prod(-1)
    return np.divide(shared, _area(first) + _area(second) - shared, out=np.zeros(shared.shape), where=shared > 0)


@dataclass(frozen=True)
class Judged:
    """One tracker on one clip under one condition."""

    truth: np.ndarray  # (T, 4) or (T, K, 2), NaN where there is none
    found: np.ndarray  # likewise
    scores: np.ndarray  # (T,): IoU, or normalised error, which is infinite for a lost face; NaN without truth
    sums: np.ndarray  # `_SUMS`, and the frames that pass each threshold


def judge(truth: np.ndarray, found: np.ndarray, times: np.ndarray, size: tuple[int, int]) -> Judged:
    """Compare boxes (T, 4) or points (T, K, 2) in frames of `size` (H, W), shown at `times` seconds."""
    corner, shaking = np.array(size[::-1]), np.empty(0)
    if truth.ndim == 2:
        # No tracker can see what lies past the picture's edge.
        truth, found = (boxes.clip(0, np.tile(corner, 2)) for boxes in (truth, found))
        known, unanswered = _area(truth) > 0, np.isnan(found).any(1)
        scores = iou(truth, found)
        lost, scored = scores == 0, known
        passed = ~lost & (scores >= THRESHOLDS["boxes"][:, None] - _SLACK)
    else:
        marked, unit = ~np.isnan(truth).any(2), _unit(truth, size)
        known = ((truth >= -0.5) & (truth <= corner - 0.5)).all(2).any(1) & (unit > 0)
        lost = unanswered = (np.isnan(found).any(2) & marked).any(1)
        scored, unit = known & ~lost, np.where(known, unit, np.nan)
        scores = np.where(lost, np.inf, _mean_length(found - truth) / unit)
        passed = scores <= THRESHOLDS["points"][:, None] + _SLACK
        shaking = (_mean_length(np.diff(found - truth, axis=0)) / unit[1:])[scored[1:] & scored[:-1]]
    numbers, passes = np.flatnonzero(known), passed[:, known].sum(1)
    changes = numbers[np.diff(lost[known], prepend=False)]  # Lost at the first, found at the second, and so on.
    ends = changes[1::2]
    starts = changes[::2][: len(ends)]
    sums = {
        "frames": len(numbers),
        "frames_without_truth": len(known) - len(numbers),
        "frames_lost": lost[known].sum(),
        "frames_unanswered": unanswered[known].sum(),
        "losses": len(changes) - len(ends),
        "recoveries": len(ends),
        "score": scores[scored].sum(),
        "scored": scored.sum(),
        "passed": passes[_MIDDLE],
        "failed": len(numbers) - passes[_MIDDLE],
        "gap_seconds": (times[ends] - times[starts]).sum(),
        "gap_frames": (ends - starts).sum(),
        "shaking": np.nansum(shaking),
        "steps": np.isfinite(shaking).sum(),
    }
    truth = np.where(known.reshape(-1, *[1] * (truth.ndim - 1)), truth, np.nan)
    return Judged(truth, found, np.where(known, scores, np.nan), np.array([*map(sums.get, _SUMS), *passes], float))


def figures(kind: str, sums: np.ndarray) -> dict[str, Any]:
    """Counts and ratios by name. What cannot be computed is None."""
    named = dict(zip(_SUMS, sums.tolist(), strict=False))
    ratios = {name: named[a] / named[b] if named[b] else None for name, (a, b) in RATIOS[kind].items()}
    return ratios | {name: round(named[name]) for name in _COUNTS}


class Totals:
    """Sums over clips, as they are and in each resample of people, in the same memory however many clips come."""

    def __init__(self, resamples: int) -> None:
        self._sums = np.zeros((1 + resamples, len(_SUMS) + len(THRESHOLDS["boxes"])))
        self._people: set[str] = set()  # the first two with any truth

    def add(self, sums: np.ndarray, person: str, drawn: np.ndarray) -> None:
        """`drawn` (resamples,) is how often each resample holds this person."""
        self._sums += np.append(1, drawn)[:, None] * sums
        if sums[0] and len(self._people) < 2:
            self._people.add(person)

    def figures(self, kind: str) -> dict[str, Any]:
        """With an interval for each ratio, and the share of frames that pass each threshold."""
        resampled = self._sums[1:] if len(self._people) > 1 else self._sums[:0]

        def spread(above: int, below: int) -> Any:
            some = resampled[:, below] > 0
            return interval(resampled[some, above] / resampled[some, below]) if some.any() else None

        found, frames, steps = figures(kind, self._sums[0]), self._sums[0, 0], range(len(_SUMS), self._sums.shape[1])
        found |= {f"{name}_interval": spread(*map(_SUMS.index, parts)) for name, parts in RATIOS[kind].items()}
        found["success_curve"] = {
            "thresholds": THRESHOLDS[kind].tolist(),
            "shares": [float(self._sums[0, step] / frames) if frames else None for step in steps],
            "intervals": [spread(step, 0) for step in steps],
        }
        return found


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(min=0).prod(-1)


def _mean_length(offsets: np.ndarray) -> np.ndarray:
    """(T,) from (T, K, 2), over the points that are known."""
    lengths = np.linalg.norm(offsets, axis=2)
    with np.errstate(invalid="ignore"):
        return np.nansum(lengths, axis=1) / np.isfinite(lengths).sum(1)


def _unit(truth: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(T,): the distance between the eyes; in an unknown layout, the points' diagonal; for one point, the frame's."""
    if eyes := _EYES.get(truth.shape[1]):
        return np.linalg.norm(truth[:, eyes[0]] - truth[:, eyes[1]], axis=1)
    if truth.shape[1] == 1:
        return np.full(len(truth), np.hypot(*size))
    return np.hypot(*np.diff(around(truth).reshape(-1, 2, 2), axis=1)[:, 0].T)


def around(points: np.ndarray) -> np.ndarray:
    """The boxes (T, 4) round the known ones of points (T, K, 2)."""
    return np.concatenate([np.fmin.reduce(points, 1), np.fmax.reduce(points, 1)], axis=1)
