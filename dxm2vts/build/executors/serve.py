"""Inside a worker process. Run as a program, it takes pickled jobs on standard input and replies on standard output."""

import gc
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from dxm2vts.build.executors.dispatch import Headway, Message, Ready, Reply
from dxm2vts.build.jobs import Job, Setup
from dxm2vts.errors import InputError, InputWarning, described


class Server:
    def start(self, setup: Setup, index: int = 0, slots: int = 1, threads: int = 1) -> Message:
        def load() -> Ready:
            if not Path(setup.work).is_dir():
                raise InputError(f"a worker cannot see {setup.work}: every node needs the same shared folders")
            gc.disable()  # Importing torch makes no garbage, but sets off many collections.
            from dxm2vts.build.work import Worker, devices, use_threads

            use_threads(threads)
            found = devices(setup.device)
            self._worker = Worker(setup, found[index % len(found)], slots)
            gc.freeze()
            gc.enable()
            return Ready(len(found))

        return _guarded(load)

    def run(self, job: Job, reply: Reply = lambda message: None) -> Message:
        return _guarded(lambda: self._worker.run(job, lambda share: reply(Headway(job.source.name, share))))


def _guarded(work: Callable[[], Message]) -> Message:
    try:
        return work()
    except (InputError, OSError) as error:
        return InputError(described(error))
    except BaseException as error:  # Such as a fault on the GPU, which only a new process recovers from.
        print(f"dxm2vts: a worker stopped: {described(error)}", file=sys.stderr, flush=True)
        os._exit(1)


def _serve() -> None:
    replies, sending = os.fdopen(os.dup(1), "wb"), threading.Lock()
    warnings.simplefilter("ignore", InputWarning)  # The results carry them.
    os.dup2(2, 1)  # Whatever a library prints must not land among the replies.

    def reply(message: Message) -> None:
        with sending, suppress(BrokenPipeError):
            pickle.dump(message, replies)
            replies.flush()

    setup, index, slots, threads = pickle.load(sys.stdin.buffer)
    server, pool = Server(), ThreadPoolExecutor(slots)
    reply(server.start(setup, index, slots, threads))
    while True:
        pool.submit(lambda job: reply(server.run(job, reply)), pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    with suppress(EOFError, pickle.UnpicklingError):
        _serve()
    os._exit(1)  # The parent is gone, and nobody will take what the threads are making.
