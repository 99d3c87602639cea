"""Drawn footage as files: a video, or a still where the suffix names a picture format."""

from pathlib import Path
from typing import Any

from dxm2vts.demo.studio import Footage, Size, film
from dxm2vts.demo.voice import FRAME_RATE, SAMPLE_RATE, speech
from dxm2vts.files import PathLike
from dxm2vts.media import IMAGE_SUFFIXES, Sound, write_image, write_video
from dxm2vts.synthesis.drawn.scenery import scene


def write_studio_clip(
    path: PathLike, seed: int = 0, frames: int = 50, size: Size = (288, 360), take: int = 0, **options: Any
) -> Footage:
    """Write `film(seed, frames, size, take=take, **options)` with its speech, and return it."""
    footage = film(seed, 1 if _is_still(path) else frames, size, take=take, **options)
    if _is_still(path):
        write_image(path, footage.frames[0])
    else:
        write_video(path, footage.frames, FRAME_RATE, sound=Sound(speech(seed, frames, take), SAMPLE_RATE))
    return footage


def write_scene(path: PathLike, seed: int = 0, frames: int = 50, size: Size = (288, 360)) -> None:
    if _is_still(path):
        write_image(path, scene(seed, 1, size)[0])
    else:
        write_video(path, scene(seed, frames, size), FRAME_RATE)


def _is_still(path: PathLike) -> bool:
    return Path(path).suffix.lower() in IMAGE_SUFFIXES
