"""Run every CUDA test and the GPU benchmarks, and write the results to a file.

python benchmarks/gpu_check.py              on a GPU; docs/gpu.md lists what it needs
python benchmarks/gpu_check.py --rehearse   the same steps on the host shim, at a tiny size and with no timings
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

LIMIT = 460  # seconds for everything, so that the command ends within 8 minutes
BENCHMARK_LIMIT = 180
FAULTS = ("failed", "timed out")
NO_TESTS = 5  # pytest's exit status
# What a bare GPU machine lacks. A rehearsal hides these, to show that nothing needs them.
HIDDEN = ("av", "decord", "typer", "rich", "hypothesis", "scipy", "sklearn", "skimage", "matplotlib", "ray", "psutil")


def run_benchmarks(device: Any, rehearse: bool, deadline: float) -> dict[str, dict[str, Any]]:
    from benchmarks.gpu_jobs import jobs
    from benchmarks.timing import measure

    results: dict[str, dict[str, Any]] = {}
    for name, job in jobs(device, tiny=rehearse).items():
        try:
            if time.monotonic() > deadline:
                raise TimeoutError("the benchmarks' time was used up")
            timing = measure(job.prepare(), device, runs=1 if rehearse else 9, budget=4)
            figures = {"fps": round(job.frames / timing.median), "target_fps": job.target, "seconds": asdict(timing)}
            results[name] = {"status": "ran", "frames": job.frames} | ({} if rehearse else figures)
        except Exception as error:
            absent = isinstance(error, ModuleNotFoundError) and (error.name or "").split(".")[0] in job.optional
            results[name] = {"status": "left out" if absent else "failed", "cause": repr(error)}
            if not absent:
                traceback.print_exc()
        print(f"{name:30}", *(f"{key}={value}" for key, value in results[name].items() if key != "seconds"), flush=True)
    return results


def cuda_tests() -> dict[str, list[Path]]:
    """The files that hold CUDA tests, by folder."""
    found: dict[str, list[Path]] = {}
    for path in sorted(ROOT.glob("tests/**/test_*.py")):
        if re.search(r"\b(cuda_)?backend\b|needs_cuda", path.read_text("utf-8")):
            found.setdefault(path.parent.name, []).append(path)
    return found


def run_tests(files: list[Path], rehearse: bool, deadline: float) -> dict[str, Any]:
    """Run them in a process of their own, since one faulty kernel spoils the GPU for the rest of its process."""
    start = f"import sys, pytest; sys.modules.update(dict.fromkeys({HIDDEN * rehearse})); sys.exit(pytest.main())"
    selection = ["-k", "shim] or shim-"] if rehearse else ["-m", "needs_cuda"]
    command = [sys.executable, "-u", "-c", start, *selection, "-v", "--tb=short", "--continue-on-collection-errors"]
    variables = os.environ | {"DXM2VTS_REQUIRE_CUDA": str(int(not rehearse)), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with tempfile.TemporaryFile("w+") as log:
        try:
            seconds = max(0, deadline - time.monotonic())
            done = subprocess.run([*command, *files], cwd=ROOT, env=variables, stdout=log, stderr=log, timeout=seconds)
            status = {0: "passed", NO_TESTS: "left out"}.get(done.returncode, "failed")
        except subprocess.TimeoutExpired:
            status = "timed out"
        log.seek(0)
        output = log.read()
    outcomes = re.findall(r"^(tests/\S+::.+?) (PASSED|FAILED|ERROR|SKIPPED)", output, re.MULTILINE)
    result: dict[str, Any] = {"status": status, **Counter(outcome.lower() for _, outcome in outcomes)}
    print(f"tests/{files[0].parent.name:24}", *(f"{key}={value}" for key, value in result.items()), flush=True)
    result["not_passed"] = {name: outcome.lower() for name, outcome in outcomes if outcome != "PASSED"}
    if status in FAULTS:
        result["output"] = output[-30_000:].splitlines()
        print(output[-2000:])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--only", choices=("tests", "benchmarks"))
    arguments = parser.parse_args()
    start = time.monotonic()
    sys.modules.update(dict.fromkeys(HIDDEN * arguments.rehearse))  # type: ignore[arg-type]

    from benchmarks.timing import hardware
    from dxm2vts.backend.device import choose_device
    from dxm2vts.errors import InputError
    from dxm2vts.files import atomic
    from tests.support.shim import host_shim

    results: dict[str, Any] = {"rehearsal": arguments.rehearse}

    def record(**more: Any) -> None:
        results.update(more, seconds=round(time.monotonic() - start))
        with atomic(arguments.output) as partial:
            partial.write_text(json.dumps(results, indent=1) + "\n")

    try:
        with host_shim() if arguments.rehearse else nullcontext(choose_device("cuda")) as device:
            record(hardware=hardware(device))
            if arguments.only != "tests":
                record(benchmarks=run_benchmarks(device, arguments.rehearse, start + BENCHMARK_LIMIT))
    except InputError as error:
        sys.exit(f"gpu_check: {error}")
    ran = {name: result["fps"] for name, result in results.get("benchmarks", {}).items() if "fps" in result}
    if "Damascene" in ran:
        record(lead={peer: round(ran["Damascene"] / ran[peer], 2) for peer in ("torchvision", "Kornia") if peer in ran})
        print("Damascene's lead (target 3):", results["lead"])
    if arguments.only != "benchmarks":
        for folder, files in cuda_tests().items():
            record(tests=results.get("tests", {}) | {folder: run_tests(files, arguments.rehearse, start + LIMIT)})
    print(f"Wrote {arguments.output} after {results['seconds']} s")
    parts = [*results.get("benchmarks", {}).values(), *results.get("tests", {}).values()]
    sys.exit(any(part["status"] in FAULTS for part in parts))


if __name__ == "__main__":
    main()
