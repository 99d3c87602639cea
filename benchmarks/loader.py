"""A DataLoader over `DamascenedClips` beside plain decoding: frames a second, and the workers' memory over time.

    python -m benchmarks.loader [--clips DIR --backgrounds DIR] [--samples 2000] [--workers 2] [--json FILE]

Without folders it draws 720x576 clips. Every row reads the same windows of 16 frames, a tenth of the samples, timed
from the first batch to the last. Memory is the workers' own (USS) under `webcam` with sound, after a fifth of all the
samples and at the end; it includes the background pools, which grow until they reach their budget.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from torch.utils.data import DataLoader, Dataset

from benchmarks.timing import hardware
from dxm2vts import media
from dxm2vts.backend.device import choose_device
from dxm2vts.corpus.sources import find_corpus
from dxm2vts.datasets import DamascenedClips
from dxm2vts.demo.files import write_scene, write_studio_clip
from dxm2vts.ops.resize import resize
from dxm2vts.transforms import Damascene

FRAMES, SIZE, BATCH = 16, (224, 224), 4


class PlainWindows(Dataset):
    """What any video loader must do: decode a window and scale it."""

    def __init__(self, clips: Path, windows: np.ndarray) -> None:
        self._videos, self._windows = [media.Video(path) for path in find_corpus(clips).paths], windows

    def __getitem__(self, index: int) -> dict[str, Any]:
        clip, start, stop = self._windows[index].tolist()
        return {"video": resize(self._videos[clip].read(start, stop), SIZE)}


def run(dataset: Dataset, order: list[int], workers: int, finish: Callable[[Any], object] | None = None) -> tuple:
    """Frames a second, and the megabytes in use early and at the end."""
    loader = DataLoader(dataset, BATCH, sampler=order, num_workers=workers)
    others, megabytes, start = set(psutil.Process().children()), [], 0.0
    for step, batch in enumerate(loader):
        if finish:
            finish(batch)
        if step == 0:
            start = time.perf_counter()
        if step in (len(loader) // 5, len(loader) - 1):
            processes = set(psutil.Process().children()) - others or {psutil.Process()}
            megabytes.append(round(sum(process.memory_full_info().uss for process in processes) / 2**20))
        if step == len(loader) - 1 and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds = time.perf_counter() - start
    return round((len(order) - BATCH) * FRAMES / seconds), megabytes


def compare(clips: Path, backgrounds: Path, cache: Path, samples: int, workers: int, device: torch.device) -> dict:
    def dataset(*scenery: Any, **options: Any) -> DamascenedClips:
        return DamascenedClips(clips, *scenery, frames=FRAMES, size=SIZE, cache=cache, device=device, **options)

    transform = Damascene(backgrounds, "webcam")

    def on_the_batch(batch: dict) -> object:
        return transform(batch | {key: batch[key].to(device) for key in ("video", "matte")})

    unchanged = dataset(audio=False)
    order = np.random.default_rng(0).integers(len(unchanged), size=samples).tolist()
    rows = {
        "decoding and scaling alone": (PlainWindows(clips, unchanged.windows), None),
        "clip and matte": (unchanged, None),
        "clean, in the workers": (dataset(backgrounds, audio=False), None),
        "webcam, in the workers": (dataset(backgrounds, recipe="webcam", audio=False), None),
        "webcam with sound, in the workers": (dataset(backgrounds, recipe="webcam"), None),
        f"webcam, on the batch ({device.type})": (unchanged, on_the_batch),
    }
    short = order[: max(samples // 10, 4 * BATCH)]
    speeds = {name: run(source, short, workers, finish)[0] for name, (source, finish) in rows.items()}
    memory = run(dataset(backgrounds, recipe="webcam"), order, workers)[1]
    return {"frames_per_second": speeds, "workers_mb": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--backgrounds", type=Path)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    device = choose_device(args.device)
    with tempfile.TemporaryDirectory() as scratch:
        clips, backgrounds = args.clips or Path(scratch, "clips"), args.backgrounds or Path(scratch, "backgrounds")
        for seed in range(3):
            if not args.clips:
                write_studio_clip(clips / f"{seed}.mp4", seed, 48, (576, 720))
            if not args.backgrounds:
                write_scene(backgrounds / f"{seed}.mp4", seed, 50, (432, 768))
        rows = compare(clips, backgrounds, Path(scratch, "cache"), args.samples, args.workers, device)
    report = json.dumps(
        {"hardware": hardware(device), "samples": args.samples, "workers": args.workers, **rows}, indent=1
    )
    print(report)
    if args.json:
        args.json.write_text(report + "\n")


if __name__ == "__main__":
    main()
