"""The figures of parts of a set of claims: groups of people, and the folds of a list of pairs."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from dxm2vts.verification.evaluation import Evaluation
from dxm2vts.verification.identification import rank_1
from dxm2vts.verification.intervals import eer_interval, intervals_at
from dxm2vts.verification.rates import ErrorCurve
from dxm2vts.verification.scores import Scores

Figures = dict[str, Any]
Groups = Mapping[str, Collection[str]]  # each group's people
_OF_BOTH_KINDS = ("hter", "hter_interval", "eer", "eer_interval", "auc", "tar_at_far")


def figures_at(scores: Scores, threshold: float, resamples: int, seed: int) -> Figures:
    """The errors at a fixed threshold, and the figures that need none."""
    curve = ErrorCurve(scores)
    rates, ends = curve.at(threshold), intervals_at(scores, np.array([threshold]), resamples, seed).get(threshold, {})
    both = rates.hter, ends.get("hter"), curve.eer, eer_interval(scores, curve, resamples, seed), curve.auc
    return {"fa": rates.fa, "fr": rates.fr} | dict(zip(_OF_BOTH_KINDS, (*both, curve.tar_at_far), strict=True))


def by_group(
    result: Evaluation, identification: Scores, groups: Groups, resamples: int, seed: int
) -> dict[str, Figures]:
    """For each group, the figures of the claims to be one of its people, at the one FAE = FRE threshold."""
    scores, threshold = result.measured, result.fae_eq_fre.threshold
    who, found = scores.identities_for("a result by group"), {}
    wrong = (scores.values >= threshold) != scores.genuine
    for group, people in groups.items():
        belongs = np.array([person in people for person in who.people])
        claims = belongs[who.claimed]
        genuine, impostor = claims & scores.genuine, claims & ~scores.genuine
        own: Figures = {"people": len(np.unique(who.claimed[claims]))}
        own |= {"n_genuine": int(genuine.sum()), "n_impostor": int(impostor.sum())} | dict.fromkeys(_OF_BOTH_KINDS)
        for rate, among in (("fa", impostor), ("fa_within", impostor & belongs[who.true]), ("fr", genuine)):
            own[rate] = float(wrong[among].mean()) if among.any() else None
        if genuine.any() and impostor.any():
            own |= figures_at(scores.only(claims), threshold, resamples, seed)
        found[group] = own | {"rank_1": rank_1(identification, people)}
    return found


def accuracy(fixing: Scores, measured: Scores, folds: int) -> tuple[float, float]:
    """LFW's measure: the mean and deviation over consecutive folds of the share of pairs decided rightly.

    A fold's threshold lies midway between two scores, where it decides most of the other folds of `fixing` rightly.
    """
    shares = []
    for fold in np.array_split(np.arange(len(fixing.values)), min(folds, len(fixing.values))):
        levels, level = np.unique(np.delete(fixing.values, fold), return_inverse=True)
        gains = np.bincount(level, np.where(np.delete(fixing.genuine, fold), -1, 1))  # of refusing each level
        thresholds = np.concatenate([[-np.inf], (levels[:-1] + levels[1:]) / 2, [np.inf]])
        threshold = thresholds[np.append(0, gains.cumsum()).argmax()]
        shares.append(((measured.values[fold] >= threshold) == measured.genuine[fold]).mean())
    return float(np.mean(shares)), float(np.std(shares))
