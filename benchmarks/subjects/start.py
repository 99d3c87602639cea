"""What is paid once. Each first call is made in a new process, on 16 frames of 224x224, and includes its own imports
and the loading of cached kernels. With an empty cache, as after installing, the kernels are compiled first."""

import json
import os
import sys
import time
from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.bench import DXM2VTS, SMALL, Bench, execute
from benchmarks.results import Result
from benchmarks.subjects import compose
from benchmarks.timing import Timing

_FIRST_CALLS = """
import json, sys, time
folder, device, clock = sys.argv[1], sys.argv[2], getattr(time, sys.argv[3])
marks = [clock()]
import torch, dxm2vts
clip = torch.load(f"{folder}/clip.pt", device)
marks.append(clock())
matte = dxm2vts.segment(clip).to("cpu")
marks.append(clock())
matte.save(f"{folder}/first.dxm")
matte = dxm2vts.Matte.load(f"{folder}/first.dxm").to(device)
marks.append(clock())
dxm2vts.transforms.Damascene([clip], "webcam", seed=0)(clip, matte).cpu()
marks.append(clock())
print(json.dumps([after - before for before, after in zip(marks, marks[1:])]))
"""
_STEPS = (
    "`import torch, dxm2vts`",
    "then the first `segment`",
    "then the first mask write and read",
    "then the first `Damascene`, with torchvision's import",
)


def run(bench: Bench) -> Iterator[Result]:
    yield Result("`dxm2vts --help`", "Time", bench.time(partial(execute, *DXM2VTS, "--help")), limit=0.3)

    torch.save(bench.footage.frames(SMALL), bench.scratch / "clip.pt")
    clock = "perf_counter" if bench.clock is time.perf_counter else "process_time"
    script = partial(execute, sys.executable, "-c", _FIRST_CALLS, bench.scratch, bench.device, clock)
    # Should the first process have to compile, the median leaves it out.
    runs = [json.loads(script()) for _ in range(1 if bench.quick else 3)]
    for step, times in zip(_STEPS, zip(*runs, strict=True), strict=True):
        yield Result(step, "Time", Timing.of(times))

    if not bench.quick:
        empty = dict.fromkeys(("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR"), str(bench.scratch / "no kernels"))
        cold = partial(execute, *compose.command(bench, SMALL), environment=os.environ | empty)
        yield Result("The first `compose` ever, with an empty cache", "Time", bench.time_warm(cold, 1))
