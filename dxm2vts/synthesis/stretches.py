"""What happens for stretches of time: frames that are dropped, frozen or masked."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dxm2vts.synthesis import chance
from dxm2vts.synthesis.geometry import value

Memory = dict[str, Any]  # what one stretch of a clip leaves for the next


def during(record: Mapping[str, Any], key: str, times: np.ndarray) -> np.ndarray:
    """For each of `times`, how far through a stretch of `key` it is, from 0 to 1, or NaN outside them.

    Time is cut into periods, from a drawn moment, and each has one stretch at a drawn place. So any window, however
    short, is expected to hold the share that the record gives.
    """
    if not (share := value(record, key)):
        return np.full(len(times), np.nan)
    seed = record["noise_seed"]
    periods, places = np.divmod(times * share / value(record, "stretch_time") + chance.uniform(seed, key), 1)
    starts = {period: chance.uniform(seed, key, int(period)) * (1 - share) for period in set(periods.tolist())}
    through = (places - np.array([*map(starts.get, periods.tolist())])) / share
    return np.where((through >= 0) & (through < 1), through, np.nan)


def masked(record: Mapping[str, Any], times: np.ndarray) -> np.ndarray:
    return np.isfinite(during(record, "masked_time", times))


def holds(record: Mapping[str, Any]) -> bool:
    return bool(record.get("dropped_frames") or record.get("frozen_time"))


def shown(record: Mapping[str, Any], times: np.ndarray, first: int = 0) -> np.ndarray:
    """Which of the frames at `times` is seen in the place of each; -1 for one that came before number `first`."""
    held = np.isfinite(during(record, "frozen_time", times))
    if share := record.get("dropped_frames"):
        held |= np.array(
            [chance.uniform(record["noise_seed"], "drop", first + n) < share for n in range(len(times))], bool
        )
    held[: int(first == 0)] = False
    return np.maximum.accumulate(np.where(held, -1, np.arange(len(times))))


def as_shown(values: Any, numbers: np.ndarray, memory: Memory, name: str) -> Any:
    """`values`, a tensor or array with a row for each frame, with the rows of the frames that are `shown`."""
    if isinstance(values, np.ndarray):
        result = values[numbers]
    else:
        from dxm2vts.ops.framewise import upload

        result = values.index_select(0, upload(numbers.clip(min=0), values.device))
    if earlier := int((numbers < 0).sum()):
        result[:earlier] = memory[name]
    memory[name] = result[-1].copy() if isinstance(result, np.ndarray) else result[-1].clone()
    return result
