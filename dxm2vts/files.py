"""Writing files so that nothing is lost or left half-written."""

import os
import platform
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

from dxm2vts.errors import InputError

PathLike = str | os.PathLike[str]
_Read = TypeVar("_Read")
PARTIAL_PREFIX = ".dxm2vts-partial-"
_OURS = f"{PARTIAL_PREFIX}{zlib.crc32(os.fsencode(platform.node())):08x}-"  # by this machine; the process follows
_MAX_SETTINGS_BYTES = 1 << 20


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, which becomes `path` if the block succeeds and goes otherwise."""
    path = Path(path)
    make_folder_for(path)
    _sweep(path.parent.absolute())
    partial = path.with_name(f"{_OURS}{os.getpid()}-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename is not None and Path(error.filename) == partial:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from error
        raise
    finally:
        with suppress(OSError):  # It was never made, or has its name.
            remove(partial)


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@lru_cache(1 << 16)
def _sweep(folder: Path) -> None:
    """Delete what killed processes of this machine left half-written."""
    for partial in folder.glob(f"{_OURS}*") if os.name == "posix" else ():
        with suppress(OSError, ValueError):
            try:
                os.kill(int(partial.name.removeprefix(_OURS).partition("-")[0]), 0)
            except ProcessLookupError:
                remove(partial)


def make_folder_for(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{path}: cannot be written: a file has the name of one of its folders") from error


def refuse_overwriting(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise if `output` is one of `inputs`, under any name or link."""
    output = Path(output)
    if os.path.lexists(output) and output.exists():
        for source in inputs:
            if source is not None and Path(source).exists() and output.samefile(source):
                raise InputError(f"{output}: the output would overwrite the input {source}")


def read_settings(path: Path) -> str:
    """The text of a small file that a person wrote, such as a recipe."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_SETTINGS_BYTES + 1)
        if len(data) > _MAX_SETTINGS_BYTES:
            raise InputError(f"{path}: expected a text file of at most 1 MB")
        return "\n".join(data.decode("utf-8-sig").splitlines())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dxm2vts")


def cached_by_file(size: int) -> Callable[[Callable[..., _Read]], Callable[..., _Read]]:
    """`lru_cache` for a reader whose first argument is a path. A file that has changed is read again."""

    def decorate(read: Callable[..., _Read]) -> Callable[..., _Read]:
        cached = lru_cache(size)(lambda stamp, *arguments: read(*arguments))

        @wraps(read)
        def fresh(path: PathLike, *others: object) -> _Read:
            try:
                status = Path(path).stat()
            except OSError:
                return read(path, *others)
            return cached((status.st_size, status.st_mtime_ns), Path(path), *others)

        return fresh

    return decorate
