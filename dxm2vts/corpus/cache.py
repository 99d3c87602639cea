"""A folder of what can be made again, within a budget."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from dxm2vts.corpus.stamps import digest, size_and_time
from dxm2vts.errors import InputError, warn
from dxm2vts.files import PathLike, cache_folder

BUDGET = 20 << 30
_OURS = "[0-9a-f]" * 24 + ".*"  # The folder may hold the user's files too.


class Cache:
    def __init__(self, folder: PathLike | None = None, budget: int = BUDGET) -> None:
        if not budget >= 0:
            raise InputError(f"expected a budget of 0 bytes or more for the cache, got {budget}")
        self.folder, self.budget = Path(folder or cache_folder() / "mattes").absolute(), budget
        self._writable: Path | None = None

    def path(self, inputs: Iterable[str], facts: object, suffix: str) -> str:
        """It changes with the files `inputs`, the `facts` and the release, so that nothing stale is ever found."""
        stamps = []
        for path in inputs:
            with suppress(OSError):
                stamps.append([os.path.realpath(path), *size_and_time(path)])
        return f"{self.folder}/{digest([release(), facts, stamps])}{suffix}"

    def for_writing(self, path: str) -> str:
        """`path`, or one that lasts as long as this process if nothing can be written there."""
        if self._writable is None:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self.folder).close()
                self._writable = self.folder
            except OSError as error:
                warn(f"{self.folder}: nothing is cached, as it cannot be written: {error.strerror}")
                self._writable = Path(tempfile.mkdtemp(prefix="dxm2vts-"))
                atexit.register(shutil.rmtree, self._writable, ignore_errors=True)
        return str(self._writable / Path(path).name)

    def keep(self, paths: Iterable[str]) -> None:
        """Mark these as in use, and delete the least recently used of the others until the budget is kept."""
        used, files = set(paths), []
        for file in self.folder.glob(_OURS) if used else ():
            with suppress(OSError):
                if str(file) in used:
                    os.utime(file)
                files.append((str(file) in used, file.stat().st_mtime_ns, file.stat().st_size, file))
        excess = sum(size for _, _, size, _ in files) - self.budget
        for is_used, _, size, file in sorted(files):
            if excess > 0 and not is_used:
                with suppress(OSError):
                    file.unlink()
                    excess -= size
        if excess > 0 and used:
            warn(f"{self.folder}: what is in use takes {excess:,} bytes more than the cache's budget")


@cache
def release() -> str | None:
    """None in a checkout that was never installed."""
    return next((package.version for package in distributions(name="dxm2vts")), None)
