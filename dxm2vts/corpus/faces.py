"""Each clip's face, found once and cached beside its matte."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch

from dxm2vts.backend.device import choose_device
from dxm2vts.corpus.cache import Cache
from dxm2vts.corpus.mattes import fault_of, for_each
from dxm2vts.corpus.sources import Source
from dxm2vts.errors import InputError
from dxm2vts.files import atomic
from dxm2vts.media import Decoding, Video
from dxm2vts.models.checkpoint import checkpoint
from dxm2vts.models.face import find_face_in_chunks


def face_of(video: Video, device: torch.device) -> np.ndarray:
    """The five points (T, 5, 2), NaN where there is no face."""
    return find_face_in_chunks(chunk.frames.to(device) for chunk in video.chunks()).points.double().numpy(force=True)


def face_file(path: str, decoding: Decoding, cache: Cache) -> str:
    return cache.path([path], ["face", decoding.deinterlace, str(decoding.fps)], ".npy")


def cached_face(video: Video, file: str, cache: Cache, device: torch.device) -> np.ndarray:
    for place in (file, None):
        with suppress(OSError, ValueError, EOFError):
            if (face := np.load(place or cache.for_writing(file))).shape == (len(video), 5, 2):
                return face
    face = face_of(video, device)
    with suppress(InputError, OSError), atomic(cache.for_writing(file)) as partial:
        np.save(partial, face)
    return face


def find_faces(
    sources: Sequence[Source],
    files: Sequence[str],
    numbers: Sequence[int],
    decoding: Decoding,
    cache: Cache,
    device: torch.device | str,
) -> dict[int, str]:
    """Fill the cache for the sources with these `numbers`, and say why any of them has no face."""
    faults, missing = dict[int, str](), []

    def find(number: int) -> None:
        source = sources[number]
        try:
            require_face(cached_face(decoding.open(source.path, threads=1), files[number], cache, chosen), source.path)
        except (InputError, OSError) as error:
            faults[number] = fault_of(source, error)

    for number in numbers:
        try:
            require_face(np.load(files[number]), "")
        except (OSError, ValueError, EOFError):
            missing.append(number)
    if missing:
        checkpoint()  # Without the model, no clip would fare better.
        chosen = choose_device(device)
        for_each(find, missing, "Finding faces")
    return faults


def require_face(face: np.ndarray, name: object) -> np.ndarray:
    if not np.isfinite(face).any():
        raise InputError(f"{name}: no face is found in it, so nothing can be cropped")
    return face
