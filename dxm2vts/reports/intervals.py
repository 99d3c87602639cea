"""Confidence intervals by resampling people, since the frames or claims of one person are not independent."""

from collections.abc import Iterator

import numpy as np

from dxm2vts.errors import InputError

Interval = tuple[float, float]
MOST_RESAMPLES = 100_000


def check_resamples(resamples: int) -> None:
    if not 0 <= resamples <= MOST_RESAMPLES:
        raise InputError(f"resamples must be from 0 to {MOST_RESAMPLES}, not {resamples}")


def draws_of_people(people: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """For one person after another, how often each of the resamples (resamples,) draws them, with replacement."""
    generator, left = np.random.default_rng(seed), np.full(resamples, people)
    for others in range(people, 0, -1):
        left -= (drawn := generator.binomial(left, 1 / others))
        yield drawn


def interval(samples: np.ndarray) -> Interval:
    """The central 95%."""
    low, high = np.percentile(samples, [2.5, 97.5]).tolist()
    return low, high
