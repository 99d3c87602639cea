"""A new background, scale and rotation, gain, a 9 px streak and 1% salt and pepper, from a given matte.
The peers paste with a hard mask and remove no spill, which is less work."""

from collections.abc import Iterator

from benchmarks import augmenters
from benchmarks.bench import PAL, SMALL, Bench
from benchmarks.results import Result
from dxm2vts import segment

TARGETS = {SMALL: 4, PAL: 4}


def run(bench: Bench) -> Iterator[Result]:
    names = ["torchvision", "Kornia"] + ["Albumentations"] * (bench.device.type == "cpu")
    for shape in bench.shapes(4, 1):
        clip = bench.footage.frames(shape, bench.device)
        inputs = clip[None], [segment(clip)], bench.footage.scene(shape, bench.device)
        jobs = {name: getattr(augmenters, name.lower())(*inputs) for name in names if bench.has(name)}
        peers = bench.peers(jobs, shape, TARGETS.get(shape, 1))
        yield Result("`Damascene`", str(shape), bench.time(augmenters.damascene(*inputs)), peers)
