"""Reading a stored matte side by side with its video."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.matte import Matte

if TYPE_CHECKING:
    from dxm2vts.media import Video


def check_extent(reader: DxmReader, video: "Video") -> None:
    """Raise unless the two have the same size and length."""
    info = video.info
    extents = (len(reader), reader.width, reader.height), (len(video), info.width, info.height)
    if extents[0] != extents[1]:
        stored, found = ("{} frames of {}x{}".format(*extent) for extent in extents)
        raise InputError(f"{reader.path} is for {stored}, but {info.path} has {found}")


def paired(chunks: Iterable[Tensor], reader: DxmReader, video: "Video") -> Iterator[tuple[Tensor, Matte]]:
    """Each chunk of `video` with its stored matte, which must have been made from these frames."""
    check_extent(reader, video)
    first = 0
    for frames in chunks:
        matte = reader.read(first, first + len(frames)).to(frames.device)
        matte.check(frames, reader.path)
        yield frames, matte
        first += len(frames)
