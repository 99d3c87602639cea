"""A seed and an identity for every clip: different across workers, ranks and epochs, and the same in the next run."""

import os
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
        self._process, self._name, self._drawn = os.getpid(), "main", 0
        self._since = ""  # the epoch, or the checkpoint that the run was resumed from

    def take(self, clips: int) -> list[tuple[int, str]]:
        place = f"{ranks.rank(self._rank)}{self._since}"
        if self._process != os.getpid() and (worker := get_worker_info()) and self._starts is not None:
            self._starts[worker.id % _MAX_WORKERS] += 1
            self._name = f"{worker.id}/{int(self._starts[worker.id % _MAX_WORKERS])}"
            self._process, self._drawn = os.getpid(), 0
        first, self._drawn = self._drawn, self._drawn + clips
        if self.seed is None:
            seed = int(torch.randint(2**62, (), device="cpu"))
            return [(seed, f"{place}/{clip}") for clip in range(clips)]
        return [(self.seed, f"{self._salt}/{place}/{self._name}/{first + clip}") for clip in range(clips)]

    def position(self) -> list[int]:
        return [self._drawn, 0 if self._starts is None else int(self._starts.max())]

    def resume(self, drawn: int, starts: int) -> None:
        """A restarted program seeds torch as it did before, so without a seed of our own the names must differ."""
        self._drawn = drawn
        if self._starts is not None:
            self._starts.fill_(starts)
        elif drawn:
            self._since = f" after {drawn}"

    def restart(self, epoch: int) -> None:
        self.resume(0, 0)
        self._since = f" in epoch {epoch}"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rank": ranks.rank(self._rank)}  # A spawned worker has no process group.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._starts is not None:
            self._starts.share_memory_()
