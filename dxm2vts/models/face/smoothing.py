"""Join the flow, which is smooth but drifts, with the sightings, which are few and noisy: a Kalman smoother."""

from dataclasses import dataclass

import numpy as np

from dxm2vts.models.face.flow import Step
from dxm2vts.models.face.looking import SURE, Sighting
from dxm2vts.models.landmarks import POINTS

NOISE = 0.007**2  # a sighting's variance, in squared sides of the face's view


@dataclass(slots=True)
class Moment:
    """What is known of a frame."""

    step: Step | None = None  # from the frame before
    sighting: Sighting | None = None


def corrected(points: np.ndarray, variance: np.ndarray, sighting: Sighting) -> tuple[np.ndarray, np.ndarray]:
    """Carried points and their variances, once a sighting is weighed in."""
    gain = variance / (variance + NOISE / sighting.confidence**4)
    return points + gain * (sighting.points - points), (1 - gain) * variance


def smoothed(moments: list[Moment]) -> tuple[np.ndarray, np.ndarray]:
    """Complex points (T, 5) and confidences (T,). Each run of frames that the flow joins is smoothed by itself."""
    points, confidence = np.full((len(moments), POINTS), complex(np.nan, np.nan)), np.zeros(len(moments))
    starts = [index for index, moment in enumerate(moments) if moment.step is None]
    for start, stop in zip(starts, [*starts[1:], len(moments)], strict=True):
        run = moments[start:stop]
        looks = {index: moment.sighting.confidence for index, moment in enumerate(run) if moment.sighting}
        if seen := {index: sure for index, sure in looks.items() if sure >= SURE}:
            points[start:stop] = _path(run)
            confidence[start:stop] = np.interp(range(len(run)), list(seen), list(seen.values()))
            confidence[[start + index for index in looks.keys() - seen]] = 0
    points[confidence == 0] = complex(np.nan, np.nan)
    return points, confidence


def _path(run: list[Moment]) -> np.ndarray:
    points, variances = np.zeros((len(run), POINTS), complex), np.full((len(run), POINTS), 1e6)
    for index, moment in enumerate(run):
        if step := moment.step:
            points[index], variances[index] = points[index - 1] + step.shift, variances[index - 1] + step.variance
        if moment.sighting and moment.sighting.confidence >= SURE:
            points[index], variances[index] = corrected(points[index], variances[index], moment.sighting)
    for index in reversed(range(len(run) - 1)):
        if step := run[index + 1].step:
            gain = variances[index] / (variances[index] + step.variance)
            points[index] += gain * (points[index + 1] - step.shift - points[index])
    return points
