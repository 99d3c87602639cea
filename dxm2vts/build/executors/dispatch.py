"""Handing jobs to worker processes, wherever those run, and going on when they die."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from queue import SimpleQueue
from typing import NamedTuple

from dxm2vts.build.jobs import TRIES, Job, Result, Setup, crashed
from dxm2vts.errors import InputError
from dxm2vts.reports.progress import Advance

ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Have glibc reuse the buffers of frames: the system would otherwise map and clear fresh pages for each.
    "MALLOC_MMAP_THRESHOLD_": str(30 << 20),
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


class Ready(NamedTuple):
    devices: int  # that the process can see


class Headway(NamedTuple):
    source: str
    share: float


Message = Ready | Headway | Result | InputError | None  # None: the process is gone
Reply = Callable[[Message], None]


class Process(ABC):
    @abstractmethod
    def send(self, job: Job) -> None: ...

    @abstractmethod
    def stop(self) -> str:
        """End it, if it still runs, and say how it ended."""


class Site(ABC):
    """A place that starts worker processes."""

    @abstractmethod
    def start(self, index: int, reply: Reply) -> Process: ...

    @abstractmethod
    def wanted(self, ready: list[Ready]) -> int:
        """How many processes there should be, given those that have started."""

    def slots(self, index: int, processes: int) -> int:
        """How many jobs a process works on at once."""
        return 1


class _Seat:
    """A process and the jobs that it holds."""

    def __init__(self, site: Site, index: int, inbox: "SimpleQueue[tuple[_Seat, Message]]") -> None:
        self.index, self.jobs, self.alone = index, dict[str, Job](), False
        self.ready: Ready | None = None
        self.process = site.start(index, lambda message: inbox.put((self, message)))

    def fill(self, waiting: deque[Job], suspects: deque[Job], slots: int) -> None:
        """A job that was running when a process died runs alone, so that only the guilty one fails."""
        if self.ready and not self.jobs:
            self.alone = bool(suspects)
        queue = suspects if self.alone else waiting
        while self.ready and queue and len(self.jobs) < (1 if self.alone else slots):
            job = queue.popleft()
            self.jobs[job.source.name] = job
            self.process.send(job)


def dispatch(site: Site, setup: Setup, jobs: Sequence[Job], advance: Advance) -> Generator[Result, None, None]:
    """One result for each job, in any order."""
    inbox: SimpleQueue[tuple[_Seat, Message]] = SimpleQueue()
    waiting, suspects, seats = deque(jobs), deque[Job](), list[_Seat]()
    deaths, shares, false_starts, left = Counter[str](), dict[str, float](), 0, len(jobs)
    try:
        while left:
            wanted = min(len(jobs), site.wanted([seat.ready for seat in seats if seat.ready])) if waiting else 0
            seats += (_Seat(site, index, inbox) for index in range(len(seats), wanted))
            for seat in seats:
                seat.fill(waiting, suspects, site.slots(seat.index, len(seats)))
            seat, message = inbox.get()
            finished = []
            if isinstance(message, InputError):
                raise message
            if isinstance(message, Ready):
                seat.ready, false_starts = message, 0
            elif isinstance(message, Headway):
                advance(message.share - shares.get(message.source, 0))
                shares[message.source] = message.share
            elif isinstance(message, Result):
                del seat.jobs[message.entry.source]
                finished.append(message)
            else:
                cause, false_starts = seat.process.stop(), false_starts + (seat.ready is None)
                if false_starts >= TRIES * len(seats):
                    raise InputError(f"the workers die while starting ({cause})")
                deaths.update(seat.jobs.keys())
                suspects += (job for name, job in seat.jobs.items() if deaths[name] < TRIES)
                finished += (crashed(setup, job, cause) for name, job in seat.jobs.items() if deaths[name] >= TRIES)
                seats[seat.index] = _Seat(site, seat.index, inbox)
            for result in finished:
                seat = seats[seat.index]
                seat.fill(waiting, suspects, site.slots(seat.index, len(seats)))  # It need not wait for the disk.
                left -= 1
                yield result
                advance(1 - shares.pop(result.entry.source, 0))
    finally:
        for seat in seats:
            seat.process.stop()
