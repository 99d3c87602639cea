"""A matte to a file and back. Soft ones beside FFV1, hard ones beside COCO's run lengths in a JSON file."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import ffmpeg
from benchmarks.bench import Bench
from benchmarks.results import Result
from benchmarks.timing import Job
from dxm2vts import Matte, segment


def run(bench: Bench) -> Iterator[Result]:
    dxm, mkv, coco = (bench.scratch / f"mask.{suffix}" for suffix in ("dxm", "mkv", "json"))
    for shape in bench.shapes(16, 8):
        soft = segment(bench.footage.frames(shape, bench.device)).to("cpu")
        hard = Matte((soft.alpha > 127).byte() * 255)
        by_columns = np.asfortranarray((hard.alpha // 255).permute(1, 2, 0).numpy())  # as pycocotools wants them
        cases: dict[str, tuple[Job, str, Job]] = {
            "Write soft": (partial(soft.save, dxm), "FFV1 write", partial(ffmpeg.write_ffv1, soft.alpha.numpy(), mkv)),
            "Read soft": (partial(Matte.load, dxm), "FFV1 read", partial(ffmpeg.read_ffv1, mkv)),
            "Write hard": (partial(hard.save, dxm), "pycocotools write", partial(_write_coco, by_columns, coco)),
            "Read hard": (partial(Matte.load, dxm), "pycocotools read", partial(_read_coco, coco)),
        }
        for row, (ours, peer, theirs) in cases.items():
            jobs = {peer: theirs} if "soft" in row or bench.has("pycocotools") else {}
            yield Result(row, str(shape), bench.time(ours), bench.peers(jobs, shape))


def _write_coco(masks: np.ndarray, path: Path) -> None:
    from pycocotools.mask import encode

    path.write_text(json.dumps(encode(masks), default=bytes.decode))


def _read_coco(path: Path) -> np.ndarray:
    from pycocotools.mask import decode

    return decode(json.loads(path.read_text()))
