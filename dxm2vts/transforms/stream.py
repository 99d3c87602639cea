"""A seed and an identity for every clip: different across workers, ranks and epochs, and the same in the next run."""

import os
from itertools import count
from typing import Any

import torch
from torch.utils.data import get_worker_info

from dxm2vts.backend import ranks

_MAX_WORKERS = 1024


class Stream:
    """Follows `seed`, or else torch's own generator, which a DataLoader seeds anew for each worker and epoch."""

    def __init__(self, seed: int | None, salt: str) -> None:
        self.seed, self._salt, self._rank = seed, salt, ranks.rank()
        # A worker gets a fresh copy of this object every epoch. Only shared memory can tell it which epoch that is.
        self._starts = None if seed is None else torch.zeros(_MAX_WORKERS, dtype=torch.int64).share_memory_()
        self._process, self._name, self._calls = os.getpid(), "main", count()

    def take(self, clips: int) -> list[tuple[int, str]]:
        rank = ranks.rank(self._rank)
        if self.seed is None:
            seed = int(torch.randint(2**62, (), device="cpu"))
            return [(seed, f"{rank}/{clip}") for clip in range(clips)]
        if self._process != os.getpid() and (worker := get_worker_info()) and self._starts is not None:
            self._starts[worker.id % _MAX_WORKERS] += 1
            self._name = f"{worker.id}/{int(self._starts[worker.id % _MAX_WORKERS])}"
            self._process, self._calls = os.getpid(), count()
        return [(self.seed, f"{self._salt}/{rank}/{self._name}/{next(self._calls)}") for _ in range(clips)]

    def __getstate__(self) -> dict[str, Any]:
        position = next(self._calls)
        self._calls = count(position)
        return vars(self) | {
            "_calls": position,
            "_rank": ranks.rank(self._rank),
        }  # A spawned worker has no process group.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _calls=count(state["_calls"]))
        if self._starts is not None:
            self._starts.share_memory_()
