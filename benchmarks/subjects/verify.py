"""From a folder of drawn 360x288 stills, four a person, to the result, with automatic registration."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from benchmarks.bench import Bench
from benchmarks.results import Result
from dxm2vts import demo, media
from dxm2vts.ops.resize import resize
from dxm2vts.verification import verify
from dxm2vts.verification.methods import METHODS

TAKES = 4


def run(bench: Bench) -> Iterator[Result]:
    people, folder = 6 if bench.quick else 12, bench.scratch / "faces"
    for person, take in product(range(people), range(TAKES)):
        still = demo.film(person, 1, (144, 180), take=take).frames
        media.write_image(folder / f"{person}/{take}.png", resize(still, (288, 360))[0])
    verify(folder, "lda-nc", device=bench.device)  # Loads what the methods share.
    for method in ["lda-nc"] if bench.quick else METHODS:
        timing = bench.time_warm(partial(verify, folder, method, device=bench.device))
        yield Result(f"{people * TAKES} stills", f"`{method}`", timing)
