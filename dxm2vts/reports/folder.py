"""The folder that a run's results go to."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from dxm2vts.errors import InputError
from dxm2vts.files import PARTIAL_PREFIX, PathLike, make_folder_for


def new_folder(stem: str) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{stem}-{number}")).exists())


@contextmanager
def staged(folder: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose files go to `folder` if the block succeeds. It may not lie in any of `inputs`."""
    folder = Path(folder)
    for place in inputs:
        if isinstance(place, str | os.PathLike) and folder.resolve().is_relative_to(Path(place).resolve()):
            raise InputError(
                f"{folder}: inside {place}, where its plots would be taken for input; choose another with -o"
            )
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: not a folder that can be written to")
    with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=nearest) as scratch:
        yield (made := Path(scratch, "results"))
        make_folder_for(folder)
        _merge(made, folder)


def _merge(made: Path, target: Path) -> None:
    if made.is_dir() and target.is_dir():
        for child in list(made.iterdir()):
            _merge(child, target / child.name)
    else:
        made.replace(target)
