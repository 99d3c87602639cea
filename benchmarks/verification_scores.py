"""Seconds to evaluate ten million scores: the three thresholds and their error rates.

python benchmarks/verification_scores.py [--bob path/to/python/with/bob.measure]
"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable

import numpy as np

GENUINE, IMPOSTOR, RUNS = 100_000, 9_900_000, 5


def ours(genuine: np.ndarray, impostor: np.ndarray) -> float:
    from dxm2vts.verification import Scores, evaluate

    return evaluate(Scores.from_lists(genuine, impostor)).eer


def bob(genuine: np.ndarray, impostor: np.ndarray) -> float:
    """Less work than ours: one threshold of the three."""
    import bob.measure

    return sum(bob.measure.farfrr(impostor, genuine, bob.measure.eer_threshold(impostor, genuine))) / 2


def report(job: Callable[[np.ndarray, np.ndarray], float]) -> None:
    generator = np.random.default_rng(0)
    genuine, impostor = generator.normal(3, 1, GENUINE), generator.normal(0, 1, IMPOSTOR)
    job(genuine[:1000], impostor[:1000])  # Imports and compiles.
    wall, cpu = [], []
    for _ in range(RUNS):
        start = time.perf_counter(), time.process_time()
        eer = job(genuine, impostor)
        wall.append(time.perf_counter() - start[0])
        cpu.append(time.process_time() - start[1])
    seconds = f"{statistics.median(wall):.2f} s ({min(wall):.2f} to {max(wall):.2f})"
    print(f"{job.__name__}: {seconds}, {statistics.median(cpu):.2f} s of CPU, EER {eer:.6f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bob", metavar="PYTHON", help="an interpreter that has bob.measure")
    parser.add_argument("--as-bob", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    report(bob if arguments.as_bob else ours)
    if arguments.bob:
        subprocess.run([arguments.bob, __file__, "--as-bob"], check=True)


if __name__ == "__main__":
    main()
