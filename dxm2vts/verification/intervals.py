"""Error rates in resamples of people."""

import numpy as np
from scipy.sparse import csr_array

from dxm2vts.reports.intervals import Interval, interval
from dxm2vts.verification.rates import ErrorCurve
from dxm2vts.verification.scores import Scores

_VALUES_AT_ONCE = 4_000_000


def can_resample(scores: Scores) -> bool:
    who = scores.identities
    return who is not None and bool(np.ptp(who.claimed[scores.genuine]))


def eer_interval(scores: Scores, curve: ErrorCurve, resamples: int, seed: int) -> Interval | None:
    return interval(resampled_eers(scores, curve, resamples, seed)) if resamples and can_resample(scores) else None


def intervals_at(scores: Scores, thresholds: np.ndarray, resamples: int, seed: int) -> dict[float, dict[str, Interval]]:
    """By ascending threshold, and by "fa", "fr" and "hter"."""
    if not (resamples and can_resample(scores)):
        return {}
    return {
        threshold: {"fa": interval(fa), "fr": interval(fr), "hter": interval((fa + fr) / 2)}
        for threshold, fa, fr in zip(thresholds, *resampled_rates(scores, thresholds, resamples, seed), strict=True)
    }


def resampled_eers(scores: Scores, curve: ErrorCurve, resamples: int, seed: int) -> np.ndarray:
    """Each resample's crossing is looked for among thresholds about 4% apart in error rate."""
    nearby = curve.thresholds_near(curve.eer * 2 ** np.linspace(-4, 4, 129))
    fa, fr = resampled_rates(scores, np.union1d(nearby, curve.equal_error_threshold()), resamples, seed)
    return np.take_along_axis((fa + fr) / 2, np.abs(fa - fr).argmin(axis=0)[None], axis=0)[0]


def resampled_rates(scores: Scores, thresholds: np.ndarray, resamples: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """FA and FR, each (thresholds, resamples), at ascending thresholds.

    Clients are drawn with replacement, and so are the other people. A client claim counts as often as its client was
    drawn; an impostor claim as often as its client times its impostor.
    """
    who = scores.identities_for("resampling")
    people, genuine, levels = len(who.people), scores.genuine, len(thresholds) + 1
    passed = thresholds.searchsorted(scores.values, "right")
    nobody = np.full(genuine.sum(), people)  # Stands in as the second party of client claims, and is drawn once.
    client_claims = _ClaimCounts(passed[genuine], who.claimed[genuine], nobody, levels, people + 1)
    impostor_claims = _ClaimCounts(passed[~genuine], who.claimed[~genuine], who.true[~genuine], levels, people + 1)
    clients = np.unique(who.claimed[genuine])
    others = np.setdiff1d(np.union1d(who.claimed, who.true), clients)

    generator = np.random.default_rng(seed)
    at_once = max(1, _VALUES_AT_ONCE // max(people, client_claims.rows, impostor_claims.rows))
    fa, fr = [], []
    for start in range(0, resamples, at_once):
        draws = np.ones((people + 1, min(at_once, resamples - start)))
        for group in filter(len, (clients, others)):
            draws[group] = generator.multinomial(len(group), np.full(len(group), 1 / len(group)), draws.shape[1]).T
        rejected_clients, rejected_impostors = client_claims.rejected(draws), impostor_claims.rejected(draws)
        # A draw from very few people can hold no impostor claim; it counts as free of false acceptances.
        fa.append((rejected_impostors[-1] - rejected_impostors[:-1]) / rejected_impostors[-1].clip(min=1))
        fr.append(rejected_clients[:-1] / rejected_clients[-1])
    return np.hstack(fa), np.hstack(fr)


class _ClaimCounts:
    """Claims counted by the number of thresholds that they pass and by their two parties."""

    def __init__(self, passed: np.ndarray, first: np.ndarray, second: np.ndarray, levels: int, people: int) -> None:
        keys, row = np.unique(passed * people + first, return_inverse=True)
        self.rows = len(keys)
        self._first = keys % people
        self._counts = csr_array((np.ones(len(row)), (row, second)), (self.rows, people))
        self._by_level = csr_array((np.ones(self.rows), (keys // people, np.arange(self.rows))), (levels, self.rows))

    def rejected(self, draws: np.ndarray) -> np.ndarray:
        """For each threshold and then for all, the claims below it in each resample."""
        return (self._by_level @ ((self._counts @ draws) * draws[self._first])).cumsum(axis=0)
