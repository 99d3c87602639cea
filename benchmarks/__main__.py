"""Time every part of dxm2vts beside its peers, and list the cases that it loses. Prints Markdown.

    python -m benchmarks [--only segment masks] [--quick] [--device cuda] [--clip FILE] [--json FILE]

Run it from a checkout, on a machine that does nothing else. `pip install albumentations kornia pycocotools` and the
ffmpeg program add their rows.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks import report
from benchmarks.bench import Bench, execute
from benchmarks.footage import Footage
from benchmarks.results import Result
from benchmarks.timing import cpu_time, hardware
from dxm2vts.backend.device import choose_device
from dxm2vts.errors import InputError
from dxm2vts.files import atomic, refuse_overwriting

SUBJECTS = "segment masks distortions damascene loader compose build evaluate verify track scaling start".split()  # noqa: SIM905
CLOCKS = {"wall": time.perf_counter, "cpu": cpu_time}


def main(command: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", None, __doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--only", nargs="+", action="extend", choices=SUBJECTS, metavar="SUBJECT", help=", ".join(SUBJECTS)
    )
    parser.add_argument("--quick", action="store_true", help="one small size and few runs: a check, not a measurement")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda")
    parser.add_argument("--clip", type=Path, help="studio footage, scaled to each size, in place of a drawn person")
    parser.add_argument("--seed", type=int, default=41, help="chooses the drawn person and scene")
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu adds up all threads, for a busy machine")
    parser.add_argument("--json", type=Path, help="write every timing to this file")
    parser.add_argument("--markdown", type=Path, help="also write the tables to this file")
    try:
        run(parser.parse_args(command))
    except InputError as error:
        sys.exit(f"benchmarks: {error}")


def run(arguments: argparse.Namespace) -> None:
    for path in filter(None, (arguments.json, arguments.markdown)):
        refuse_overwriting(path, [arguments.clip])
    device, footage = choose_device(arguments.device), Footage(arguments.clip, arguments.seed)
    inputs = arguments.clip.name if arguments.clip else f"drawn, seed {arguments.seed}"
    about = {"hardware": hardware(device), "inputs": inputs + ", quick" * arguments.quick, "clock": arguments.clock}
    results: dict[str, list[Result]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(device, footage, Path(scratch), arguments.quick, CLOCKS[arguments.clock])
        if shutil.which("ffmpeg"):
            about["hardware"]["libraries"]["the ffmpeg program"] = execute("ffmpeg", "-version").split()[2]
        sections = [report.heading(**about)]
        print(sections[0], flush=True)
        for name in dict.fromkeys(arguments.only or SUBJECTS):
            began, subject = bench.clock(), import_module(f"benchmarks.subjects.{name}")
            results[name] = list(subject.run(bench))
            caption, peer_rows = str(subject.__doc__), getattr(subject, "PEER_ROWS", True)
            sections.append(report.table(name, caption, results[name], peer_rows))
            print(f"\n{sections[-1]}", flush=True)
            print(f"\n({name} took {bench.clock() - began:.0f} s)", file=sys.stderr)
            # After each subject, so that an interrupted run keeps what it has.
            closing = report.closing(results, bench.left_out)
            _write(arguments.markdown, "\n\n".join([*sections, closing]))
            _write(arguments.json, json.dumps(about | _as_dict(results, bench.left_out), indent=1))
    print(f"\n{closing}")


def _as_dict(results: dict[str, list[Result]], left_out: set[str]) -> dict[str, object]:
    cells = {name: [asdict(cell) | {"misses": list(cell.misses())} for cell in results[name]] for name in results}
    return {"left_out": sorted(left_out), "results": cells}


def _write(path: Path | None, text: str) -> None:
    if path:
        with atomic(path) as partial:
            partial.write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
