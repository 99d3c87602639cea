"""Jobs on a Ray cluster whose nodes all see the sources, the backgrounds and the output under the same paths."""

import itertools
import logging
import os
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dxm2vts.build.executors.local import WORKER_ENVIRONMENT
from dxm2vts.build.jobs import TRIES, Job, Result, Setup, crashed
from dxm2vts.errors import InputError

if TYPE_CHECKING:
    from dxm2vts.build.work import Worker

MAX_JOBS_PER_GPU = 8  # Each is a process with its own CUDA context.
_workers: dict[str, "Worker"] = {}  # Ray reuses its processes, so the backgrounds stay decoded from job to job.


def run_on_ray(setup: Setup, jobs: Sequence[Job], address: str) -> Generator[Result, None, None]:
    """Uses the caller's connection if there is one. Ray runs a job again if its worker or node dies."""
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
    running: dict[Any, Job] = {}
    try:
        task = ray.remote(max_calls=0)(_run).options(  # Ray would otherwise end a GPU task's process after one job.
            num_gpus=gpu_share(setup.device, ray.cluster_resources()),
            max_retries=TRIES - 1,
            runtime_env={"env_vars": WORKER_ENVIRONMENT},
        )
        shared, waiting = [ray.put(setup)], iter(jobs)  # In a list, so that it is fetched once a process.
        while True:
            room = 2 * int(ray.cluster_resources().get("CPU", 0)) + 8 - len(running)
            running |= {task.remote(shared, job): job for job in itertools.islice(waiting, max(room, 0))}
            if not running:
                return
            ready = ray.wait(list(running))[0][0]
            job = running.pop(ready)
            try:
                result = ray.get(ready)
            except ray.exceptions.RayTaskError as error:
                if isinstance(error.cause, InputError | OSError):
                    raise error.cause from None
                raise
            except ray.exceptions.RayError as error:
                result = crashed(setup, job, type(error).__name__)
            yield result
    finally:
        if connects:
            ray.shutdown()
        else:
            for unfinished in running:
                ray.cancel(unfinished, force=True)


def gpu_share(device: str, resources: dict[str, float]) -> float:
    device, gpus = device.strip().lower(), resources.get("GPU", 0)
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device {device}: Ray hands out the GPUs, so expected auto, cpu or cuda")
    if device == "cuda" and not gpus:
        raise InputError("device cuda: the Ray cluster has no GPU")
    if device == "cpu" or not gpus:
        return 0
    return 1 / min(MAX_JOBS_PER_GPU, max(1, resources.get("CPU", 0) // gpus))


def _run(shared: list[Any], job: Job) -> Result:
    import ray

    from dxm2vts.build.work import Worker, devices, use_threads

    if (key := shared[0].hex()) not in _workers:
        setup = ray.get(shared[0])
        if not Path(setup.work).is_dir():
            raise InputError(f"a Ray node cannot see {setup.work}: every node needs the same shared folders")
        use_threads(1)
        _workers.clear()
        _workers[key] = Worker(setup, devices(setup.device)[0])
    return _workers[key].run(job)
