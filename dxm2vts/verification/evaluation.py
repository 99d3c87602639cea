"""The Lausanne result: three thresholds fixed on the evaluation set, and the error rates that they give."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from dxm2vts.errors import InputError
from dxm2vts.reports.intervals import Interval, check_resamples
from dxm2vts.verification.identification import rank_1
from dxm2vts.verification.intervals import eer_interval, intervals_at
from dxm2vts.verification.rates import ErrorCurve, Rates
from dxm2vts.verification.scores import Scores


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    next_lower_score: float | None  # Any threshold above it, up to `threshold`, decides the evaluation set alike.
    evaluation: Rates
    test: Rates | None = None
    test_intervals: dict[str, Interval] | None = None  # By "fa", "fr" and "hter".
    client_thresholds: dict[str, float] | None = None


@dataclass(frozen=True)
class Evaluation:
    """Rates are fractions. `hter` is the test set's, at the FAE = FRE threshold.

    `auc`, `tar_at_far` and `rank_1` are those of the test set or, without one, of the evaluation set.
    """

    eer: float
    eer_interval: Interval | None
    hter: float | None
    hter_interval: Interval | None
    auc: float
    tar_at_far: dict[str, float]
    rank_1: float | None
    fae_0: OperatingPoint
    fae_eq_fre: OperatingPoint
    fre_0: OperatingPoint
    curves: dict[str, ErrorCurve] = field(repr=False, compare=False)  # By "evaluation" and "test".
    measured: Scores = field(repr=False, compare=False)  # The last set, on the thresholds' scale.

    def as_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("curves", "measured")}
        result = {name: asdict(value) if isinstance(value, OperatingPoint) else value for name, value in own.items()}
        for name, curve in self.curves.items():
            prefix = "n_test" if name == "test" else "n"
            result |= {f"{prefix}_genuine": len(curve.genuine), f"{prefix}_impostor": len(curve.impostor)}
        return result


class ClientScale:
    """The mean and deviation of each client's impostor scores in the evaluation set.

    One threshold k on scores standardised by them is the client-specific threshold mean + k * deviation.
    """

    def __init__(self, evaluation: Scores) -> None:
        who = evaluation.identities_for("a client-specific threshold")
        claimed, values = who.claimed[~evaluation.genuine], evaluation.values[~evaluation.genuine]
        counts = np.bincount(claimed, minlength=len(who.people)).clip(min=1)
        means = np.bincount(claimed, values, len(counts)) / counts
        deviations = np.sqrt(np.bincount(claimed, (values - means[claimed]) ** 2, len(counts)) / counts)
        varied = np.flatnonzero(deviations > 1e-12 * np.abs(means)).tolist()
        self._scales = {who.people[person]: (float(means[person]), float(deviations[person])) for person in varied}

    def standardise(self, scores: Scores) -> Scores:
        who = scores.identities_for("a client-specific threshold")
        mean, deviation = np.array([self._scales.get(person, (0.0, 0.0)) for person in who.people])[who.claimed].T
        if not deviation.all():
            raise InputError(
                f"{scores.source}: client {who.people[who.claimed[deviation.argmin()]]} has no two different impostor "
                "scores in the evaluation set to set a threshold by; use a global threshold"
            )
        return scores.with_values((scores.values - mean) / deviation)

    def thresholds(self, k: float) -> dict[str, float]:
        return {client: mean + k * deviation for client, (mean, deviation) in self._scales.items()}


def evaluate(
    evaluation: Scores,
    test: Scores | None = None,
    *,
    identification: Scores | None = None,
    per_client: bool = False,
    resamples: int = 1000,
    seed: int = 0,
) -> Evaluation:
    """Fix the thresholds on `evaluation` and measure both sets. Intervals need ids, two clients and `resamples`.

    Rank-1 is of the probes that are scored against every client, in `identification` or else in the last set.

    >>> evaluate(Scores.from_lists(genuine=[0.9, 0.4], impostor=[0.5, 0.1])).auc
    0.75
    """
    check_resamples(resamples)
    ranked_first = rank_1(identification or test or evaluation)
    scale = ClientScale(evaluation) if per_client else None
    if scale:
        evaluation, test = scale.standardise(evaluation), test and scale.standardise(test)
    curve = ErrorCurve(evaluation)
    curves = {"evaluation": curve} | ({"test": ErrorCurve(test)} if test else {})
    thresholds = curve.thresholds()
    bounds = intervals_at(test, np.unique(list(thresholds.values())), resamples, seed) if test else {}
    points = {
        name: OperatingPoint(
            threshold,
            curve.score_below(threshold),
            curve.at(threshold),
            curves["test"].at(threshold) if test else None,
            bounds.get(threshold),
            scale.thresholds(threshold) if scale else None,
        )
        for name, threshold in thresholds.items()
    }
    equal, last = points["fae_eq_fre"], curves["test" if test else "evaluation"]
    return Evaluation(
        equal.evaluation.hter,
        eer_interval(evaluation, curve, resamples, seed),
        equal.test.hter if equal.test else None,
        (equal.test_intervals or {}).get("hter"),
        last.auc,
        last.tar_at_far,
        ranked_first,
        curves=curves,
        measured=test or evaluation,
        **points,
    )
