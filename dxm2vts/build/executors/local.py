"""Jobs on this machine: threads, since the codecs and kernels release the GIL, in as few processes as will do.

They are not threads of this process, so that a decoder's crash costs one clip and Ctrl-C acts at once.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dxm2vts.build.executors.dispatch import ENVIRONMENT, Advance, Process, Ready, Reply, Site, dispatch
from dxm2vts.build.jobs import Job, Result, Setup

THREADS_PER_PROCESS = 8  # Beyond this they would queue for the GIL.


def run_locally(setup: Setup, jobs: Sequence[Job], workers: int, advance: Advance) -> Generator[Result, None, None]:
    """Work on `workers` jobs at once, spread over every GPU. With none, work on one at a time in this process."""
    if workers:
        yield from dispatch(_Machine(setup, workers, len(jobs)), setup, jobs, advance)
        return
    from dxm2vts.build.work import Worker, devices

    for result in map(Worker(setup, devices(setup.device)[0]).run, jobs):
        yield result
        advance(1)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # A container may see more cores than it is given.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


class _Machine(Site):
    def __init__(self, setup: Setup, workers: int, jobs: int) -> None:
        self._setup, self._slots = setup, min(workers, jobs)
        self._threads = workers // self._slots  # Cores that have no clip of their own help with the others'.

    def start(self, index: int, reply: Reply) -> Process:
        return _Child((self._setup, index, min(self._slots, THREADS_PER_PROCESS), self._threads), reply)

    def wanted(self, ready: list[Ready]) -> int:
        devices = ready[0].devices if ready else 1  # Counting them takes torch, which only the workers import.
        return min(self._slots, devices * -(-self._slots // (devices * THREADS_PER_PROCESS)))

    def slots(self, index: int, processes: int) -> int:
        return len(range(index, self._slots, processes))


class _Child(Process):
    """Runs `executors.serve`. Not through multiprocessing, which would run the caller's main script again."""

    def __init__(self, greeting: object, reply: Reply) -> None:
        self._child: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ENVIRONMENT | os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent alone.
        )
        threading.Thread(target=self._listen, args=(reply,), daemon=True).start()
        self.send(greeting)

    def send(self, job: object) -> None:
        with suppress(BrokenPipeError):  # The listener reports its death.
            pickle.dump(job, self._child.stdin)
            self._child.stdin.flush()

    def stop(self) -> str:
        self._child.kill()
        status = self._child.wait()
        with suppress(OSError):
            self._child.stdin.close()
        return f"signal {-status}" if status < 0 else f"exit status {status}"

    def _listen(self, reply: Reply) -> None:
        try:
            with self._child.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    reply(pickle.load(replies))
        finally:
            reply(None)
