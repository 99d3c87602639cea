"""A `.dxm` file in the formats that other tools read."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dxm2vts import media
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic, refuse_overwriting
from dxm2vts.masks.coco import OPENING, write_coco
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.fingerprint import fingerprint
from dxm2vts.masks.importing import read_alphas
from dxm2vts.masks.matte import Matte
from dxm2vts.masks.pairing import Pairing, as_keyed
from dxm2vts.masks.runs import to_vector
from dxm2vts.ops.rim import blend_cleanly

FORMATS = ("png", "coco", "rle", "video")
_BY_SUFFIX = {"": "png", ".png": "png", ".json": "coco", ".rle": "rle", ".txt": "rle", ".npy": "rle"}
_BY_SUFFIX |= dict.fromkeys(media.VIDEO_SUFFIXES, "video")

# Pictures, with the times and durations of the source's frames where there is a source.
_Stretch = tuple[Tensor, np.ndarray | None, np.ndarray | None]


def export(
    mask: PathLike,
    output: PathLike,
    format: str | None = None,
    *,
    source: PathLike | None = None,
    rate: Fraction | float = 25,
    progress: Callable[[int], object] = lambda frames: None,
) -> None:
    """Write `mask` as `format`, or as the suffix of `output` says.

    With `source`, pictures hold the person's spill-free colours, and video has its timing and sound.
    """
    output = Path(output)
    format = _chosen(format, output)
    refuse_overwriting(output, [mask, source])
    reader = DxmReader(mask)
    if format in ("coco", "rle") and source is not None:
        raise InputError(f"{output}: {format} holds no colours, so it takes no source; png and video do")
    if output.is_file() and not _is_an_export(output, reader):
        raise InputError(f"{output}: exists, and is no earlier export of such a mask; name another file")
    video = None if source is None else as_keyed(source, reader)

    def stretches() -> Iterator[_Stretch]:
        plain = ((matte.alpha[:, None], None, None) for matte in reader.chunks())
        for stretch in plain if video is None else _cut_out(reader, video):
            yield stretch
            progress(len(stretch[0]))

    frames = (frame for pictures, _, _ in stretches() for frame in pictures)
    if format == "video":
        with media.open_writer(output, video.info if video else None, rate=rate, alpha=True) as writer:
            for pictures, times, durations in stretches():
                white = torch.full((len(pictures), 4 - pictures.shape[1], *pictures.shape[2:]), 255, dtype=torch.uint8)
                writer.write(torch.cat([white, pictures], 1), times, durations)
    elif format == "png":
        _write_pictures(output, frames, len(reader))
    else:
        with atomic(output) as partial:
            _write_runs(partial, format, frames)


def cutout(frames: Tensor, matte: Matte) -> Tensor:
    """The spill-free person as straight RGBA, uint8 (T, 4, H, W)."""
    alpha = matte.alpha[:, None]
    over_black = blend_cleanly(frames, matte.alpha, matte.backdrop, None)
    return torch.cat([(over_black * (255 / alpha.clamp(min=1))).round_().clamp_(max=255).byte(), alpha], 1)


def _chosen(format: str | None, output: Path) -> str:
    suffix = output.suffix.lower()
    implied = _BY_SUFFIX.get(suffix)
    if format is None and implied is None:
        raise InputError(f"{output}: its suffix names no format; choose one of {', '.join(FORMATS)}")
    format = format or implied
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}; the formats are {', '.join(FORMATS)}")
    misleading = suffix in media.VIDEO_SUFFIXES | media.IMAGE_SUFFIXES | {".dxm", ".npy"} and format != implied
    if misleading and (format != "video" or suffix == ".png"):
        raise InputError(f"{output}: format {format} is not written as {suffix}; video with alpha goes in .mov")
    return format


def _is_an_export(path: Path, reader: DxmReader) -> bool:
    """Only that may be replaced: a source, a transcript or an annotation could have the same name."""
    try:
        if path.suffix.lower() == ".json":
            with path.open("rb") as file:
                return file.read(len(OPENING)) == OPENING.encode()
        if path.suffix.lower() in media.VIDEO_SUFFIXES | media.IMAGE_SUFFIXES:
            video, matte = media.Video(path), reader.read(0, 1)
            frame = media.read_image(path)
            if video.info.has_alpha:  # It may be the cut-out that the mask was imported from.
                return (
                    reader.method is not None
                    or matte.fingerprint is None
                    or not torch.equal(matte.fingerprint, fingerprint(frame[None]))
                )
            is_grey = video.info.is_still and (frame == frame[0]).all()
            return bool(is_grey and ((frame == 0) | (frame == 255)).float().mean() > 0.75)
        return next(read_alphas(path, (reader.height, reader.width))) is not None
    except InputError:
        return False


def _cut_out(reader: DxmReader, video: media.Video) -> Iterator[_Stretch]:
    first, times = 0, video.times
    durations = np.diff(video.edges)
    for frames, matte in Pairing(reader, video).along(chunk.frames for chunk in video.chunks()):
        span = slice(first, first := first + len(frames))
        yield cutout(frames, matte), times[span], durations[span]


def _write_pictures(output: Path, frames: Iterator[Tensor], count: int) -> None:
    if output.suffix.lower() == ".png":
        if count > 1:
            raise InputError(f"{output}: a picture holds one frame, not {count}; name a folder")
        media.write_image(output, next(frames))
    elif output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output}: already holds something; name a new or empty folder")
    else:
        with atomic(output.resolve()) as partial:
            for number, frame in enumerate(frames):
                media.write_image(partial / f"{number:06}.png", frame)


def _write_runs(path: Path, format: str, frames: Iterator[Tensor]) -> None:
    if path.suffix.lower() == ".npy":
        with path.open("wb") as binary:
            np.save(binary, np.concatenate([to_vector(frame).astype(np.uint32) for frame in frames]))
        return
    with path.open("w", newline="\n") as file:
        if format == "coco":
            write_coco(file, (frame[0].numpy() for frame in frames))
        else:
            file.writelines(" ".join(map(str, to_vector(frame).tolist())) + "\n" for frame in frames)
