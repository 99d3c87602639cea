"""A `DataLoader` over `DamascenedClips`, a worker a core, with mattes cached: random windows of 16 frames from 720x576
files, scaled to 224x224. Frames a second, start of the workers included."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from benchmarks.bench import THREE_SECONDS, Bench
from benchmarks.loader import BATCH, FRAMES, SIZE, PlainWindows
from benchmarks.results import Peer, Result
from benchmarks.timing import Timing
from dxm2vts.datasets import DamascenedClips


def run(bench: Bench) -> Iterator[Result]:
    clips, scenes, workers = bench.corpus(THREE_SECONDS, 2), bench.scene().parent, torch.get_num_threads()
    dataset = partial(DamascenedClips, clips, frames=FRAMES, size=SIZE, cache=bench.scratch / "cache", audio=False)
    plain = dataset(device=bench.device)
    order = np.random.default_rng(0).integers(len(plain), size=BATCH * workers * (1 if bench.quick else 4)).tolist()

    def epoch(source: Dataset) -> None:
        for _ in DataLoader(source, BATCH, sampler=order, num_workers=workers):
            pass

    def time(source: Dataset) -> Timing:
        source[0]  # Loads the kernels, for the workers to inherit.
        return bench.time_warm(partial(epoch, source))

    decoding = Peer("Decoding and scaling alone", time(PlainWindows(clips, plain.windows)), target=0, floor=True)
    column, frames = f"{len(order)} windows", len(order) * FRAMES
    yield Result("Clip and matte", column, time(plain), [decoding], frames)
    for recipe in ("clean", "webcam"):
        yield Result(f"Recipe `{recipe}`", column, time(dataset(scenes, recipe=recipe)), [decoding], frames)
