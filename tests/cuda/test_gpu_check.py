"""The command that checks a GPU, rehearsed."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks import gpu_check
from benchmarks.timing import measure


@pytest.mark.skipif(not shutil.which("g++"), reason="the host shim needs g++")
def test_every_benchmark_runs_without_pyav_and_a_rehearsal_gives_no_figures(tmp_path):
    command = [sys.executable, gpu_check.__file__, "--rehearse", "--only", "benchmarks"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    text = (tmp_path / "gpu-check.json").read_text()
    ran = {name for name, result in json.loads(text)["benchmarks"].items() if result["status"] == "ran"}
    assert ran >= {"backbone", "segment plate", "segment paper", "segment threshold", "Damascene", "torchvision"}
    assert "fps" not in text


def test_failed_tests_are_named_in_the_results(tmp_path, monkeypatch):
    Path(tmp_path, "tests").mkdir()
    Path(tmp_path, "tests", "test_sample.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('backend', ['cpu', 'shim'])\n"
        "@pytest.mark.parametrize('module', ['json', 'av'])\n"
        "def test_import(backend, module): __import__(module)\n"
    )
    monkeypatch.setattr(gpu_check, "ROOT", tmp_path)
    result = gpu_check.run_tests(gpu_check.cuda_tests()["tests"], rehearse=True, deadline=time.monotonic() + 100)
    assert (result["status"], result["passed"], result["failed"]) == ("failed", 1, 1)
    assert result["not_passed"] == {"tests/test_sample.py::test_import[av-shim]": "failed"}


def test_timing_leaves_out_the_first_run(monkeypatch):
    clock = iter([0, 50, 0, 1, 0, 2, 0, 3, 0, 4, 0, 40])
    with monkeypatch.context() as patch:
        patch.setattr(time, "perf_counter", lambda: next(clock))
        timing = measure(lambda: None, runs=5, budget=20)
    assert (timing.first, timing.median, timing.iqr, timing.runs) == (50, 3, 2, 5)
