"""Mattes that other tools made."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dxm2vts import media
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.masks.coco import read_coco
from dxm2vts.masks.dxm.layout import size_excess
from dxm2vts.masks.fingerprint import fingerprint
from dxm2vts.masks.matte import Matte
from dxm2vts.masks.runs import read_vector, vector_frames
from dxm2vts.masks.visible_backdrop import VisibleBackdrop

_VECTOR_SUFFIXES = (".rle", ".txt", ".csv", ".npy")
_TINT = 24  # Lossy grey is never quite grey.
_MOST_LABELS = 8


def import_matte(
    path: PathLike,
    source: media.Video | PathLike | None = None,
    *,
    size: tuple[int, int] | None = None,
    invert: bool = False,
) -> Matte:
    """Read a picture, a folder of them, a grey or alpha video, COCO JSON or the paper's vector.

    `source`, the video that it is the matte of, adds the pairing check and the backdrop for despill. The vector
    needs that or `size` (height, width). `invert` is for mattes in which the person is black.
    """
    return Matte.concat(import_chunks(path, source, size=size, invert=invert))


def import_chunks(
    path: PathLike,
    source: media.Video | PathLike | None = None,
    *,
    size: tuple[int, int] | None = None,
    invert: bool = False,
) -> Iterator[Matte]:
    """`import_matte`, a few frames at a time."""
    video = source if source is None or isinstance(source, media.Video) else media.Video(source)
    if video is not None:
        size = video.info.height, video.info.width
    alphas = (~alpha if invert else alpha for alpha in _alphas(Path(path), size))
    if video is None:
        yield from (Matte(alpha[None]) for alpha in alphas)
        return
    backdrop, count = VisibleBackdrop(), 0
    for chunk in video.chunks():
        taken = list(islice(alphas, len(chunk.frames)))
        count += len(taken)
        if len(taken) < len(chunk.frames):
            break
        alpha = torch.stack(taken)
        yield Matte(alpha, backdrop=backdrop.behind(chunk.frames, alpha), fingerprint=fingerprint(chunk.frames))
    if (count := count + sum(1 for _ in alphas)) != len(video):
        raise InputError(f"{path}: has {count} frames, but {video.info.path} has {len(video)}")


def _alphas(path: Path, size: tuple[int, int] | None) -> Iterator[Tensor]:
    """Frames of one size, (H, W), and at least one."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    is_runs = path.is_file() and path.suffix.lower() in (".json", *_VECTOR_SUFFIXES)
    number = -1
    for number, alpha in enumerate(_from_runs(path, size) if is_runs else _from_pictures(path)):
        size = size or alpha.shape
        if alpha.shape != size:
            raise InputError(f"{path}: frame {number} is {alpha.shape[1]}x{len(alpha)}, not {size[1]}x{size[0]}")
        yield torch.from_numpy(alpha)
    if number < 0:
        raise InputError(f"{path}: holds no frames")


def _from_runs(path: Path, size: tuple[int, int] | None) -> Iterator[np.ndarray]:
    try:
        if path.suffix.lower() == ".json":
            yield from read_coco(path)
        elif size is None:
            raise InputError("the paper's vector does not hold the frame size; give the source or the size")
        elif excess := size_excess(size[1], size[0]):
            raise InputError(excess)
        else:
            yield from vector_frames(read_vector(path), size)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _from_pictures(path: Path) -> Iterator[np.ndarray]:
    files = sorted(media.find_media(path, media.IMAGE_SUFFIXES), key=_by_numbers)
    if len({file.parent for file in files}) > 1:
        raise InputError(f"{path}: has pictures in several folders; name the one that holds this clip's")

    def pictures() -> Iterator[tuple[Path, np.ndarray]]:
        for file in files:
            with closing(media.Video(file).chunks(length=1, alpha=True)) as chunks:
                yield from ((file, chunk.frames[0].numpy()) for chunk in chunks)

    # One reading holds for the whole clip, and the first frames nearly always settle it.
    has_alpha = bool(files) and media.probe(files[0]).has_alpha and any(rgba[3].min() < 255 for _, rgba in pictures())
    if has_alpha:
        return (rgba[3] for _, rgba in pictures())
    is_binary = not any(rgba[:3].max() > 1 for _, rgba in pictures())
    return (_grey(file, rgba[:3]) * np.uint8(255 if is_binary else 1) for file, rgba in pictures())


def _grey(file: Path, rgb: np.ndarray) -> np.ndarray:
    brightest = rgb.max(axis=0)
    if (brightest - rgb.min(axis=0)).max() <= _TINT:
        return rgb[1]
    colours = np.tensordot([1 << 16, 1 << 8, 1], rgb, 1)
    if colours.min() > 0 or len(np.unique(colours)) > _MOST_LABELS:
        raise InputError(f"{file}: is a colour picture with no transparency, not a matte")
    return np.uint8(255) * (brightest > 0)  # Coloured labels on black, as video segmentation tools write them.


def _by_numbers(file: Path) -> list[int | str]:
    """Puts 9.png before 10.png."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", file.name.lower()))]
