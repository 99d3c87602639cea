"""Jobs on this machine: threads, since the codecs and kernels release the GIL, in as few processes as will do.

They are not threads of this process, so that a decoder's crash costs one clip and Ctrl-C acts at once.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import Counter, deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from dxm2vts.build.jobs import TRIES, Job, Result, Setup, crashed
from dxm2vts.errors import InputError

THREADS_PER_PROCESS = 8  # Beyond this they would queue for the GIL.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Have glibc reuse the buffers of frames: the system would otherwise map and clear fresh pages for each.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


def run_locally(setup: Setup, jobs: Sequence[Job], workers: int) -> Generator[Result, None, None]:
    """Work on `workers` jobs at once, spread over every GPU. With none, work on one at a time in this process."""
    if not workers:
        from dxm2vts.build.work import Worker, devices

        yield from map(Worker(setup, devices(setup.device)[0]).run, jobs)
        return
    inbox: SimpleQueue[tuple[_Process, Any]] = SimpleQueue()
    slots = min(workers, len(jobs))
    processes: list[_Process] = []

    def start(index: int) -> "_Process":
        return _Process(index, inbox, (setup, index, min(slots, THREADS_PER_PROCESS), workers // slots))

    waiting, suspects, deaths, left = deque(jobs), deque[Job](), Counter[object](), len(jobs)
    try:
        processes += map(start, range(-(-slots // THREADS_PER_PROCESS)))
        while left:
            process, message = inbox.get()
            finished = []
            if isinstance(message, BaseException):
                raise message
            if isinstance(message, int):  # It is ready, and has counted the devices: each gets as many processes.
                process.ready = True
                processes += map(start, range(len(processes), min(slots, -(-len(processes) // message) * message)))
            elif isinstance(message, Result):
                del process.jobs[message.entry.source]
                finished.append(message)
            else:
                cause = process.stop()
                deaths["starting"] = 0 if process.ready else deaths["starting"] + 1
                if deaths["starting"] >= TRIES * len(processes):
                    raise InputError(f"the workers die while starting ({cause})")
                for name, job in process.jobs.items():
                    deaths[name] += 1
                    if deaths[name] < TRIES:
                        suspects.append(job)
                    else:
                        finished.append(crashed(setup, job, cause))
                processes[process.index] = start(process.index)
            for process in processes:
                process.fill(waiting, suspects, len(range(process.index, slots, len(processes))))
            left -= len(finished)
            yield from finished
    finally:
        for process in processes:
            process.stop()


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # A container may see more cores than it is given.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


class _Process:
    """Runs `executors.serve`, and puts its replies in `inbox`, then None when it is gone."""

    def __init__(self, index: int, inbox: "SimpleQueue[tuple[_Process, Any]]", greeting: object) -> None:
        self.index, self.ready, self.jobs = index, False, dict[str, Job]()
        self._alone = False
        # Not multiprocessing, which would run the caller's main script again.
        self._child: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=WORKER_ENVIRONMENT | os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent alone.
        )
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()
        self._send(greeting)

    def fill(self, waiting: deque[Job], suspects: deque[Job], slots: int) -> None:
        """A job that was running when a process died runs alone, so that only the guilty one fails."""
        while self.ready and (not self.jobs or (len(self.jobs) < slots and not self._alone)) and (suspects or waiting):
            self._alone = bool(suspects) and not self.jobs
            if not self._alone and not waiting:
                return
            job = (suspects if self._alone else waiting).popleft()
            self.jobs[job.source.name] = job
            self._send(job)

    def stop(self) -> str:
        """End it, if it still runs, and say how it ended."""
        self._child.kill()
        status = self._child.wait()
        with suppress(OSError):
            self._child.stdin.close()
        return f"signal {-status}" if status < 0 else f"exit status {status}"

    def _send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # The listener reports its death.
            pickle.dump(message, self._child.stdin)
            self._child.stdin.flush()

    def _listen(self, inbox: "SimpleQueue[tuple[_Process, Any]]") -> None:
        try:
            with self._child.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    inbox.put((self, pickle.load(replies)))
        finally:
            inbox.put((self, None))
