"""Seconds for each method to run the Lausanne protocol on 2,360 drawn 720x576 stills, from files to result.

python benchmarks/verification_lausanne.py SCRATCH [METHOD ...] [--protocol II] [--device cuda]

The stills, 2.9 GB, are drawn into SCRATCH on the first run.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import cv2
from timing import hardware

from dxm2vts.backend.device import choose_device
from dxm2vts.demo import film
from dxm2vts.verification import Protocol, lausanne, verify
from dxm2vts.verification.methods import METHODS


def draw_corpus(folder: Path) -> None:
    people = (*lausanne.CLIENTS, *lausanne.EVALUATION_IMPOSTORS, *lausanne.TEST_IMPOSTORS)
    for person, (take, (session, shot)) in product(people, enumerate(lausanne.SHOTS)):
        if not (path := folder / person / f"{person}_{session}_{shot}.ppm").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Drawn small and enlarged, since drawing would otherwise take longer than the benchmark.
            small = film(int(person), 1, (144, 180), take=take).frames[0].flip(0).permute(1, 2, 0).numpy()
            cv2.imwrite(str(path), cv2.resize(small, (720, 576)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--protocol", default="I")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    draw_corpus(arguments.scratch)
    protocol, device = Protocol.load(arguments.scratch, arguments.protocol), choose_device(arguments.device)
    print(hardware(device), "\n\n| Method | Seconds | CPU seconds | Test HTER in % |\n|---|--:|--:|--:|")
    for method in arguments.methods:
        start = time.perf_counter(), time.process_time()
        hter = verify(protocol, method, device=device)[method].hter
        wall, cpu = time.perf_counter() - start[0], time.process_time() - start[1]
        print(f"| `{method}` | {wall:.0f} | {cpu:.0f} | {100 * hter:.2f} |", flush=True)


if __name__ == "__main__":
    main()
