"""Each alone, draws included, against its fastest counterpart in Albumentations (A), Kornia (K) or torchvision (t)."""

from collections.abc import Iterator
from functools import partial

from benchmarks import distortions
from benchmarks.bench import Bench
from benchmarks.results import Result

PEER_ROWS = False


def run(bench: Bench) -> Iterator[Result]:
    names = ["torchvision", "Kornia"] + ["Albumentations"] * (bench.device.type == "cpu")
    for shape in bench.shapes(4, 1):
        clip = bench.footage.frames(shape, bench.device)
        libraries = {name: getattr(distortions, name.lower())(clip) for name in names if bench.has(name)}
        for row, step in distortions.ours().items():
            counterparts = {name: jobs[row] for name, jobs in libraries.items() if row in jobs}
            yield Result(f"`{row}`", str(shape), bench.time(partial(step, clip)), bench.peers(counterparts, shape))
