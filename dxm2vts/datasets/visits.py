"""What makes a sample's draw differ from its last: a count of visits that every loader worker shares."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.utils.data import get_worker_info

from dxm2vts.backend.ranks import rank

_MAX_WORKERS = 1024


class Visits:
    """Workers get a copy of the dataset, and are either thrown away after an epoch or never told of the next one.

    So the counts lie in shared memory. Each sample is visited once an epoch, by whichever worker, which makes its count
    the same for any number of workers.
    """

    def __init__(self, samples: int) -> None:
        self._counts = torch.zeros(samples, dtype=torch.int32).share_memory_()
        self._worker_starts = torch.zeros(_MAX_WORKERS, dtype=torch.int32).share_memory_()
        self._epoch = torch.zeros(1, dtype=torch.int64).share_memory_()
        self._rank = rank()
        self._least: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rank": rank(self._rank)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for tensor in (self._counts, self._worker_starts, self._epoch):
            tensor.share_memory_()  # A plain pickle or a deep copy has private ones.

    def restart(self, epoch: int) -> None:
        self._epoch[0] = epoch
        self._counts.zero_()
        self._worker_starts.zero_()

    def state(self) -> dict[str, int]:
        return {"epoch": int(self._epoch), "visits": int(self._counts.max())}

    def resume(self, state: Mapping[str, int]) -> None:
        self._epoch[0] = state["epoch"]
        self._counts.clamp_(min=state["visits"])

    def next(self, sample: int) -> str:
        """A name for this visit to `sample` that no other has."""
        if self._least is None and (worker := get_worker_info()):
            # After an epoch that was cut short, it is chance which samples had been fetched ahead. Counting new workers
            # as a new epoch levels that out.
            self._least = int(self._worker_starts[worker.id % _MAX_WORKERS])
            self._worker_starts[worker.id % _MAX_WORKERS] += 1
        count = max(int(self._counts[sample]), self._least or 0)
        self._counts[sample] = count + 1
        return f"rank {rank(self._rank)}, epoch {int(self._epoch)}, visit {count}"
