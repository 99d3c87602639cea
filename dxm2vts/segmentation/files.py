"""Segment video files into mask files."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from dxm2vts.errors import InputError
from dxm2vts.files import refuse_overwriting
from dxm2vts.masks.dxm import DxmReader, write_dxm
from dxm2vts.media import Video, find_media
from dxm2vts.segmentation import segment_chunks
from dxm2vts.segmentation.hints import Hints, hint_pictures


def mask_paths(source: Path, output: Path) -> dict[Path, Path]:
    """Each clip's mask: `a/b.avi` gets `a/b.dxm`, or `a/b.avi.dxm` where another clip would share that name."""
    is_file = output.suffix.lower() == ".dxm" and not output.is_dir()
    clips = find_media(source)
    if source.is_dir():
        pictures = hint_pictures(source)
        clips = [clip for clip in clips if clip.resolve() not in pictures]
    if not clips:
        raise InputError(f"{source}: holds no video or picture")
    if is_file and not source.is_dir():
        refuse_overwriting(output, clips)
        return {source: output}
    if is_file or output.is_file():
        raise InputError(f"{output}: expected a folder{'' if source.is_dir() else ' or a .dxm file'} for the masks")
    names = [clip.relative_to(source if source.is_dir() else clip.parent) for clip in clips]
    uses = Counter(str(form).casefold() for name in names for form in (name, name.with_suffix("")))
    return {
        clip: output / f"{name if uses[str(name.with_suffix('')).casefold()] > 1 else name.with_suffix('')}.dxm"
        for clip, name in zip(clips, names, strict=True)
    }


def segment_file(
    clip: Path,
    mask: Path,
    method: str,
    hints: Hints,
    options: dict[str, Any],
    device: torch.device,
    deinterlace: bool,
    advance: Callable[[float], None],
) -> tuple[float, str]:
    """Write `mask`, doubtful or not, and return its confidence and reason. `advance` is told shares of the clip."""
    video = Video(clip, deinterlace=deinterlace)
    chunks = (chunk.frames.to(device) for chunk in video.chunks())
    with write_dxm(mask) as writer:
        for _, matte in segment_chunks(chunks, method, hints, **options):
            writer.write(matte)
            advance(len(matte) / max(video.info.frames, 1))
    written = DxmReader(mask)
    return written.confidence, written.reason
