"""How every benchmark times a job, and says where it ran."""

import os
import platform
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch

Job = Callable[[], object]
Clock = Callable[[], float]
CPU = torch.device("cpu")
_LIBRARIES = {"torch", "torchvision", "cupy", "numba", "numpy", "opencv", "av"}
_LIBRARIES |= {"kornia", "albumentations", "pycocotools"}


@dataclass(frozen=True)
class Timing:
    """Seconds. `first` includes compiling and filling caches, and is left out of the rest."""

    first: float | None
    median: float
    iqr: float
    runs: int

    @staticmethod
    def of(times: Sequence[float], first: float | None = None) -> "Timing":
        low, _, high = statistics.quantiles(times, method="inclusive") if len(times) > 1 else [*times] * 3
        return Timing(first, statistics.median(times), high - low, len(times))

    def times(self, factor: float) -> "Timing":
        return Timing(None, self.median * factor, self.iqr * factor, self.runs)


def cpu_time() -> float:
    """Of this process and its finished children: a clock that other work on the machine hardly moves."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def seconds(job: Job, device: torch.device = CPU, clock: Clock | None = None) -> float:
    """One run, from an idle device until it is idle again; by the wall unless another clock is given."""
    clock = clock or time.perf_counter
    _synchronise(device)
    start = clock()
    job()
    _synchronise(device)
    return clock() - start


def measure(
    job: Job, device: torch.device = CPU, runs: int = 9, budget: float = 10, clock: Clock | None = None
) -> Timing:
    """Warm up, then time `runs` runs; or as few as three, once they have taken `budget` seconds."""
    first = seconds(job, device, clock)
    times: list[float] = []
    while len(times) < runs and (len(times) < 3 or sum(times) < budget):
        times.append(seconds(job, device, clock))
    return Timing.of(times, first)


def hardware(device: torch.device = CPU) -> dict[str, Any]:
    """What a reader needs to repeat a measurement."""
    libraries = {found.name: found.version for found in distributions() if found.name}
    return {
        "processor": _processor(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "cuda": torch.version.cuda if device.type == "cuda" else None,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "libraries": {name: libraries[name] for name in sorted(libraries) if name.lower().split("-")[0] in _LIBRARIES},
        "commit": _commit(),
    }


def _synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    return next(
        (line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.processor()
    )


def _commit() -> str | None:
    try:
        command = ["git", "describe", "--always", "--dirty"]
        return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip() or None
    except FileNotFoundError:
        return None
