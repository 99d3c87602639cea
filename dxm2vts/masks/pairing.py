"""Reading a stored matte side by side with its video."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.fingerprint import fingerprint
from dxm2vts.masks.matte import Matte

if TYPE_CHECKING:
    from dxm2vts.media import Video


class Pairing:
    """A mask of the same size and length as `video`, or as its file before `fps` dropped or repeated frames."""

    def __init__(self, reader: DxmReader, video: "Video") -> None:
        info, self.reader = video.info, reader
        if (reader.width, reader.height) != (info.width, info.height) or len(reader) not in (
            len(video),
            video.stored_length,
        ):
            raise InputError(
                f"{reader.path} is for {len(reader)} frames of {reader.width}x{reader.height}, "
                f"but {info.path} has {len(video)} frames of {info.width}x{info.height}"
            )
        self.numbers = None if len(reader) == len(video) else torch.from_numpy(video.stored_numbers)

    def of(self, frames: Tensor, first: int) -> Matte:
        """The matte of the video's `frames` from number `first`. It must have been made from them."""
        if self.numbers is None:
            matte = self.reader.read(first, first + len(frames))
        else:
            numbers = self.numbers[first : first + len(frames)]
            matte = self.reader.read(int(numbers[0]), int(numbers[-1]) + 1)[numbers - numbers[0]]
        matte = matte.to(frames.device)
        matte.check(frames, self.reader.path)
        return matte

    def along(self, chunks: Iterable[Tensor]) -> Iterator[tuple[Tensor, Matte]]:
        first = 0
        for frames in chunks:
            yield frames, self.of(frames, first)
            first += len(frames)


def as_keyed(source: PathLike, reader: DxmReader) -> "Video":
    """`source`, deinterlaced if the mask was made from such frames, which it does not say."""
    from dxm2vts.media import Video

    plain, stored = Video(source), reader.read(0, 8).fingerprint
    if stored is None or (reader.width, reader.height) != (plain.info.width, plain.info.height):
        return plain

    def distance(video: Video) -> int:
        found = fingerprint(video.read(0, len(stored)))
        return int((found - stored[: len(found)]).view(torch.int8).int().abs().sum())

    return min(plain, Video(source, deinterlace=True), key=distance) if distance(plain) else plain
