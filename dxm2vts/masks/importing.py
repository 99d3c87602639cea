"""Mattes that other tools made."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts import media
from dxm2vts.errors import InputError, warn
from dxm2vts.files import PathLike
from dxm2vts.masks.coco import read_coco
from dxm2vts.masks.dxm.layout import size_excess
from dxm2vts.masks.fingerprint import fingerprint
from dxm2vts.masks.matte import Matte, white_of
from dxm2vts.masks.runs import read_vector, vector_frames
from dxm2vts.masks.visible_backdrop import VisibleBackdrop
from dxm2vts.media.find import in_sequence
from dxm2vts.ops.resize import resize

_VECTOR_SUFFIXES = (".rle", ".txt", ".csv", ".npy")
_TINT, _CLEAR = 0.095, 0.04  # of white: lossy grey is never quite grey, nor its black quite black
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
    alphas = (~alpha if invert else alpha for alpha in read_alphas(Path(path), size))
    if video is None:
        yield from (_trusted(alpha[None]) for alpha in alphas)
        return
    backdrop, count = VisibleBackdrop(), 0
    is_cut_out = video.info.has_alpha and _is_transparent(video.levels())  # Its colours hold no backdrop.
    if video.decoding.fps:  # The matte is one of the file's frames.
        video = replace(video.decoding, fps=None).open(video.info.path)
    for chunk in video.chunks():
        taken = list(islice(alphas, len(chunk.frames)))
        count += len(taken)
        if len(taken) < len(chunk.frames):
            break
        alpha = torch.stack(taken)
        behind = None if is_cut_out else backdrop.behind(chunk.frames, alpha)
        yield _trusted(alpha).replace(backdrop=behind, fingerprint=fingerprint(chunk.frames))
    if (count := count + sum(1 for _ in alphas)) != len(video):
        raise InputError(f"{path}: has {count} frames, but {video.info.path} has {len(video)}")


def _trusted(alpha: Tensor) -> Matte:
    return Matte(alpha, alpha.new_ones(len(alpha), dtype=torch.float32))


def read_alphas(path: Path, size: tuple[int, int] | None = None) -> Iterator[Tensor]:
    """uint8 (H, W), at least one. Those of the shape of `size` but with more or fewer pixels are scaled to it."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    is_runs = path.is_file() and path.suffix.lower() in (".json", *_VECTOR_SUFFIXES)
    first = None
    for number, alpha in enumerate(_from_runs(path, size) if is_runs else _from_pictures(path)):
        first, size = first or alpha.shape, size or alpha.shape
        # Tools round a scaled side to an even number, or to their network's stride.
        if alpha.shape != first or abs(first[1] * size[0] / (first[0] * size[1]) - 1) > 0.03:
            raise InputError(f"{path}: frame {number} is {alpha.shape[1]}x{len(alpha)}, not {size[1]}x{size[0]}")
        yield resize(torch.from_numpy(np.ascontiguousarray(alpha))[None, None], size)[0, 0]
    if first is None:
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
    files = {str(file): file for file in media.find_media(path, media.IMAGE_SUFFIXES | {".exr"})}
    if len({file.parent for file in files.values()}) > 1:
        raise InputError(f"{path}: has pictures in several folders; name the one that holds this clip's")

    def pictures() -> Iterator[tuple[np.ndarray, float]]:
        for name in in_sequence(files):
            wide = _wide_tiff(name)
            yield from media.Video(name).levels() if wide is None else [(wide, 1.0)]

    def levels() -> Iterator[tuple[np.ndarray, float]]:
        return ((rgba[3] if has_alpha else _grey(path, rgba[:3], white), white) for rgba, white in pictures())

    # One reading holds for the whole clip, and the first frames nearly always settle it.
    has_alpha = bool(files) and (_wide_tiff(min(files)) is not None or media.probe(min(files)).has_alpha)
    has_alpha = has_alpha and _is_transparent(pictures())
    low, top, white = math.inf, 0.0, 255.0
    for level, white in levels():
        low, top = min(low, float(level.min())), max(top, float(level.max()))
        if not np.isfinite(level).all() or level.min() < -0.25:
            raise InputError(f"{path}: holds values that are no alpha, such as {level.min():g}")
        if white / 2 < top and low < _CLEAR * white:
            break
    try:
        white = white_of(top, white)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if _CLEAR * white <= low < white / 2:
        raise InputError(f"{path}: its values begin at {low:g} of {white:g}, so nothing is clear; make the backdrop 0")
    for level, _ in levels():
        yield (
            level
            if level.dtype == np.uint8 and white == 255
            else np.rint((level / white).clip(0, 1) * 255).astype("u1")
        )


def _wide_tiff(name: str) -> np.ndarray | None:
    """Float32 RGBA (4, H, W), if this is a TIFF of floats or 32-bit numbers, which FFmpeg would call damaged."""
    if not name.lower().endswith((".tif", ".tiff")) or not (data := np.fromfile(name, np.uint8)).size:
        return None
    stored = None
    with suppress(cv2.error):
        stored = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    if stored is None or stored.itemsize < 4:
        return None
    planes = np.atleast_3d(stored).transpose(2, 0, 1).astype(np.float32)
    colours = planes[2::-1] if len(planes) > 2 else planes[[0, 0, 0]]
    return np.stack([*colours, planes[-1] if len(planes) in (2, 4) else np.ones_like(planes[0])])


def _is_transparent(pictures: Iterator[tuple[np.ndarray, float]]) -> bool:
    return any(rgba[3].min() < white for rgba, white in pictures)


def _grey(path: Path, rgb: np.ndarray, white: float) -> np.ndarray:
    brightest = rgb.max(axis=0)
    if not (brightest - rgb.min(axis=0)).max() > _TINT * white:
        return rgb[1]
    colours = np.tensordot([1 << 32, 1 << 16, 1], rgb, 1)
    if colours.min() > 0 or len(np.unique(colours)) > _MOST_LABELS:
        if rgb.any((1, 2)).sum() == 1:  # Compositors keep a matte in any one channel.
            return brightest
        return (_two_tone(path, rgb, white) * white).astype(rgb.dtype)
    return rgb.dtype.type(white) * (brightest > 0)  # Coloured labels on black, as video segmentation tools write them.


def _two_tone(path: Path, rgb: np.ndarray, white: float) -> np.ndarray:
    """From 0 to 1, for a matte in two colours and their blends, of which one is the brighter in every channel."""
    total = rgb.sum(0, dtype=np.float32)
    steps = np.diff(rgb.reshape(3, -1)[:, total.argsort(None)].astype(np.float32))
    low, high = total.min(), total.max()
    flat = np.minimum(total - low, high - total) <= _CLEAR * (high - low)  # A network's white is not always 255.
    if high - low < white / 2 or steps.min() < -0.01 * white or flat.mean() < 0.8:
        raise InputError(f"{path}: is a colour picture with no transparency, not a matte")
    warn(f"{path}: is in two colours; the brighter is taken for the person")
    return (total - low) / (high - low)
