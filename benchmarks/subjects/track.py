"""`track` with a tracker that costs nothing, beside `build` on the same clips and recipe, in frames a second. Both
include start-up, and `track` its report and MOT files. Keyed, every run starts with an empty cache of mattes."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import DXM2VTS, SMALL, THREE_SECONDS, Bench, execute
from benchmarks.results import Peer, Result

TRACKER = "def still(clip):\n    return [[50, 50, 150, 150]] * len(clip)\n"


def run(bench: Bench) -> Iterator[Result]:
    shape, count = (SMALL, 2) if bench.quick else (THREE_SECONDS, 8)
    corpus, masks = bench.corpus(shape, count), bench.scratch / "track-masks"
    (bench.scratch / "costless.py").write_text(TRACKER)
    execute(*DXM2VTS, "segment", corpus, "-o", masks, "--device", bench.device)
    for column, options in (("Keyed", ()), ("With `--masks`", ("--masks", masks))):
        ours = partial(command, bench, "track", corpus, "--tracker", "costless:still", "--distortion", "none", *options)
        peer = Peer("`build`", bench.time_warm(partial(command, bench, "build", corpus, *options), runs=1))
        yield Result(
            f"`track`, {count} clips, each {shape}", column, bench.time_warm(ours, runs=1), [peer], count * shape.frames
        )


def command(bench: Bench, name: str, corpus: Path, *options: object) -> None:
    shutil.rmtree(output := bench.scratch / "tracked", ignore_errors=True)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    # The model and Matplotlib's fonts stay where they are.
    kept = {"HF_HOME": str(cache / "huggingface"), "MPLCONFIGDIR": str(cache / "matplotlib")}
    path = os.pathsep.join(filter(None, [str(bench.scratch), os.environ.get("PYTHONPATH")]))
    environment = kept | os.environ | {"XDG_CACHE_HOME": str(output / "cache"), "PYTHONPATH": path}
    options += "--backgrounds", bench.scene().parent, "--recipe", "webcam", "--device", bench.device
    execute(*DXM2VTS, name, corpus, "-o", output / name, *options, environment=environment)
