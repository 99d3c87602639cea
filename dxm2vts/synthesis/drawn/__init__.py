"""Drawn scenes and occluders, for users who have none of their own."""

import os
import tempfile
from pathlib import Path

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, cache_folder

NAME = "drawn"
_SCENES, _FRAMES, _SIZE = 12, 75, (400, 640)


def resolved(backgrounds: PathLike) -> Path:
    """`backgrounds`; or for the name "drawn", where no file has it, streets and rooms, made on first use."""
    if os.fspath(backgrounds) != NAME or Path(backgrounds).exists():
        return Path(backgrounds)
    try:
        return _filled(cache_folder() / "scenes-1")
    except (OSError, InputError):
        return _filled(Path(tempfile.mkdtemp(prefix="dxm2vts-")))


def _filled(folder: Path) -> Path:
    from dxm2vts import media
    from dxm2vts.synthesis.drawn.scenery import scene

    for seed in range(_SCENES):
        try:
            media.probe(path := folder / f"{('street', 'room')[seed % 2]}{seed // 2}.mp4")
        except InputError:
            media.write_video(path, scene(seed, _FRAMES, _SIZE))
    return folder
