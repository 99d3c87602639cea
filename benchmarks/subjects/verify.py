"""From a folder of drawn 360x288 stills, four a person, to the result. Registration costs every method the same."""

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
    for method in ["lda-nc"] if bench.quick else METHODS:
        for registration in ("none", "auto") if method == "lda-nc" else ("none",):
            timing = bench.time(partial(verify, folder, method, registration=registration, device=bench.device))
            yield Result(f"{people * TAKES} stills, registration `{registration}`", f"`{method}`", timing)
