"""A local worker process: jobs come in on standard input and results go out on standard output, pickled."""

import gc
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from dxm2vts.errors import InputError

MAX_THREADS = 256  # The parent decides how many are used.


def serve() -> None:
    replies, sending = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # Whatever a library prints must not land among the replies.

    def reply(work: Callable[..., object], *arguments: object) -> None:
        try:
            message = work(*arguments)
        except (InputError, OSError) as error:
            message = InputError(str(error))
        except BaseException:
            message = RuntimeError(traceback.format_exc())
        with sending, suppress(BrokenPipeError):
            pickle.dump(message, replies)
            replies.flush()

    setup, index, slots, threads = pickle.load(sys.stdin.buffer)
    worker: Any = None

    def start() -> int:
        nonlocal worker
        gc.disable()  # Importing torch makes no garbage, but sets off many collections.
        from dxm2vts.build.work import Worker, devices, use_threads

        use_threads(threads)
        found = devices(setup.device)
        worker = Worker(setup, found[index % len(found)], slots)
        gc.freeze()
        gc.enable()
        return len(found)

    reply(start)
    pool = ThreadPoolExecutor(MAX_THREADS)
    while True:
        job = pickle.load(sys.stdin.buffer)
        pool.submit(reply, worker.run, job)


if __name__ == "__main__":
    with suppress(EOFError, pickle.UnpicklingError):
        serve()
    os._exit(1)  # The parent is gone, and nobody will take what the threads are making.
