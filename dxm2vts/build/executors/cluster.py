"""Jobs on a Ray cluster whose nodes all see the sources, the backgrounds and the output under the same paths.

Workers are actors, not tasks: each keeps its GPU, its kernels and its decoded backgrounds from job to job.
"""

import logging
import os
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from dxm2vts.build.executors.dispatch import ENVIRONMENT, Advance, Message, Process, Ready, Reply, Site, dispatch
from dxm2vts.build.executors.serve import Server
from dxm2vts.build.jobs import Job, Result, Setup
from dxm2vts.errors import InputError
from dxm2vts.models.checkpoint import VARIABLE

MAX_WORKERS_PER_GPU = 8  # Each is a process with its own CUDA context.


def run_on_ray(setup: Setup, jobs: Sequence[Job], address: str, advance: Advance) -> Generator[Result, None, None]:
    """Uses the caller's connection if there is one."""
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray: pip install 'dxm2vts[ray]'") from None
    if connects := not ray.is_initialized():
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(address, include_dashboard=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"--ray {address}: {str(error).splitlines()[0]}") from error
    try:
        yield from dispatch(_Cluster(ray, setup), setup, jobs, advance)
    finally:
        if connects:
            ray.shutdown()


def gpu_share(device: str, resources: dict[str, float]) -> float:
    device, gpus = device.strip().lower(), resources.get("GPU", 0)
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device {device}: Ray hands out the GPUs, so expected auto, cpu or cuda")
    if device == "cuda" and not gpus:
        raise InputError("device cuda: the Ray cluster has no GPU")
    if device == "cpu" or not gpus:
        return 0
    return 1 / min(MAX_WORKERS_PER_GPU, max(1, resources.get("CPU", 0) // gpus))


class _Cluster(Site):
    def __init__(self, ray: Any, setup: Setup) -> None:
        resources = ray.cluster_resources()
        share = gpu_share(setup.device, resources)
        self._ray, self._setup = ray, ray.put(setup)
        self._room = round(resources["GPU"] / share if share else resources.get("CPU", 0))
        model = {VARIABLE: str(Path(named).expanduser().absolute())} if (named := os.environ.get(VARIABLE)) else {}
        self._actor = ray.remote(num_cpus=1, num_gpus=share, runtime_env={"env_vars": ENVIRONMENT | model})(Server)

    def start(self, index: int, reply: Reply) -> Process:
        return _Actor(self._ray, self._actor.remote(), self._setup, reply)

    def wanted(self, ready: list[Ready]) -> int:
        # Those that do not fit wait: they take up new nodes, and an autoscaler sees the demand.
        return max(self._room, len(ready) + len(ready) // 4 + 1)


class _Actor(Process):
    def __init__(self, ray: Any, handle: Any, setup: Any, reply: Reply) -> None:
        self._ray, self._handle, self._reply, self._cause = ray, handle, reply, ""
        handle.start.remote(setup).future().add_done_callback(self._answered)

    def send(self, job: Job) -> None:
        self._handle.run.remote(job).future().add_done_callback(self._answered)

    def stop(self) -> str:
        self._ray.kill(self._handle)
        return self._cause

    def _answered(self, future: Future[Message]) -> None:
        if (error := future.exception()) is not None:
            self._cause = str(error).strip().splitlines()[-1][:200]
        self._reply(None if error is not None else future.result())
