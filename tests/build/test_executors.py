import subprocess
import sys
from contextlib import nullcontext

import psutil
import pytest

from dxm2vts.build import run
from dxm2vts.build.executors import dispatch
from dxm2vts.build.executors.cluster import gpu_share
from dxm2vts.errors import InputError
from tests.build import local_ray
from tests.build.helpers import AS_REFERENCE, contents, wait_for

# Stands in for the workers' code, on a machine with three GPUs whose decoder crashes on one clip.
PRETEND = """
import os, sys, time, types
from dxm2vts.build.jobs import failed

class Worker:
    def __init__(self, setup, device, slots):
        self.setup, self.device = setup, device
    def run(self, job, progress):
        progress(0.5)
        time.sleep(0.15)
        if job.source.name == "poison.mp4":
            os._exit(139)
        return failed(self.setup, job, self.device)

work = sys.modules["dxm2vts.build.work"] = types.ModuleType("work")
work.Worker, work.use_threads = Worker, lambda count: None
work.devices = lambda request: ["gpu0", "gpu1", "gpu2"] if request == "auto" else ["cpu"]
"""


@pytest.fixture
def pretend(lab, monkeypatch):
    (lab.folder / "sitecustomize.py").write_text(PRETEND)
    monkeypatch.syspath_prepend(lab.folder)
    return lab


def test_every_gpu_gets_work(pretend):
    for number in range(40):
        (pretend.corpus / f"{number}.mp4").touch()
    report = run.build(pretend.order(), workers=3)
    assert {row.reason for row in report.rows} == {"gpu0", "gpu1", "gpu2"}


def test_a_clip_that_crashes_its_worker_fails_alone(pretend):
    (pretend.corpus / "poison.mp4").touch()
    steps = []
    report = run.build(pretend.order(), device="cpu", workers=8, progress=lambda total: nullcontext(steps.append))
    assert sum(steps) == 5 and max(steps) == 0.5
    reasons = {row.source: row.reason for row in report.rows}
    assert reasons.pop("poison.mp4") == "the worker died 3 times on this clip (exit status 139)"
    assert list(reasons.values()) == ["cpu"] * 4


def test_workers_that_cannot_start_stop_the_build(lab, monkeypatch):
    monkeypatch.setitem(dispatch.ENVIRONMENT, "PYTHONIOENCODING", "no such codec")
    with pytest.raises(InputError, match="die while starting"):
        run.build(lab.order(), workers=1)


def test_ray_shares_each_gpu_among_its_cores():
    assert gpu_share("auto", {"CPU": 16, "GPU": 4}) == 1 / 4
    assert gpu_share("cuda", {"CPU": 128, "GPU": 2}) == 1 / 8
    assert gpu_share("cpu", {"CPU": 16, "GPU": 4}) == gpu_share("auto", {"CPU": 16}) == 0
    with pytest.raises(InputError, match="has no GPU"):
        gpu_share("cuda", {"CPU": 16})


def test_ray_gives_the_same_dataset_though_a_worker_is_killed(lab, reference, monkeypatch):
    pytest.importorskip("ray")
    for name, value in local_ray.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", local_ray.__file__], **pipes) as head:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        build = lab.start(*AS_REFERENCE, "--ray", address)
        wait_for(lambda: list(lab.out.glob(".dxm2vts/work/*")), build)

        def busy():
            return [
                worker for worker in psutil.Process(head.pid).children(True) if "ray::Server.run" in worker.cmdline()
            ]

        wait_for(busy, build)[0].kill()
        said = build.communicate()[0]
    assert build.returncode == 0, said
    assert contents(lab.out) == contents(reference.out)
