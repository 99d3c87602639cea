"""Closed-set identification: whether a probe's own client scores higher than every other."""

from collections.abc import Collection

import numpy as np

from dxm2vts.verification.scores import Scores


def rank_1(scores: Scores, people: Collection[str] | None = None) -> float | None:
    """The share of probes, of `people` if given, that rank their own client first. A tie is a miss.

    Only probes that claim every client count; without any, it is None.
    """
    who = scores.identities
    if who is None or list(who.probes) == [""]:
        return None
    of_clients = np.bincount(who.probe[scores.genuine], minlength=len(who.probes)) > 0
    rows = np.flatnonzero(of_clients[who.probe])
    if people is not None:
        rows = rows[np.array([person in people for person in who.people])[who.true[rows]]]
    if scores.genuine[rows].all():
        return None
    # Two people's probes may have one label.
    probes, probe = np.unique(who.probe[rows].astype(np.int64) * len(who.people) + who.true[rows], return_inverse=True)
    pairs = np.unique(probe * len(who.people) + who.claimed[rows])
    best = np.full((2, len(probes)), -np.inf)
    np.maximum.at(best, (scores.genuine[rows].astype(int), probe), scores.values[rows])
    counted = (np.bincount(pairs // len(who.people)) == np.count_nonzero(np.bincount(who.claimed))) & (
        best[1] > -np.inf
    )
    return float((best[1] > best[0])[counted].mean()) if counted.any() else None
