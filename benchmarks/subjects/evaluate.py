"""Scores in memory, one in a hundred a client's, to the three thresholds and their error rates.
scikit-learn gives only the curve."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.metrics import roc_curve

from benchmarks.bench import Bench
from benchmarks.results import Peer, Result
from benchmarks.verification_scores import ours


def run(bench: Bench) -> Iterator[Result]:
    for count in (10**4,) if bench.quick else (10**5, 10**6, 10**7):
        genuine, impostor = scores(count)
        curve = partial(roc_curve, np.arange(count) < len(genuine), np.concatenate([genuine, impostor]))
        peer = Peer("scikit-learn `roc_curve`", bench.time_warm(curve, 1) if count > 10**6 else bench.time(curve))
        yield Result("`evaluate`", f"{count:,} scores", bench.time(partial(ours, genuine, impostor)), [peer])


def scores(count: int) -> tuple[np.ndarray, np.ndarray]:
    chance = np.random.default_rng(0)
    return chance.normal(3, 1, count // 100), chance.normal(0, 1, count - count // 100)
