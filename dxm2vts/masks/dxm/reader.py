"""Reading any range of frames from a `.dxm` file, trusting nothing in it."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.cpu import in_parallel
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.doubt import Verdict
from dxm2vts.masks.dxm import layout, planes
from dxm2vts.masks.dxm.layout import BLOCK_FRAMES, CHECKSUM, CHUNK, FOOTER, HEADER, Header, Kind
from dxm2vts.masks.matte import Matte

MAX_READ_BYTES = 2**33


class DxmReader(Verdict):
    """Opening reads the index alone. No file stays open, so a reader can be pickled or forked."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        with self._open() as file:
            self._header, self._chunks, self._records = self._read_index(file)
        super().__init__(_confidence(self._records), torch.from_numpy(self._records["doubt"].copy()))
        self.width, self.height, self.method = self._header.width, self._header.height, self._header.method
        lengths = self._chunks["length"].astype(np.int64)
        self._offsets = HEADER.size + np.cumsum(lengths) - lengths
        is_plate = self._chunks["kind"] >= Kind.PLATE
        self._blocks, self._plates = np.flatnonzero(~is_plate), np.flatnonzero(is_plate)
        self._require(len(self._blocks) == -(-len(self) // BLOCK_FRAMES), "its frames and blocks do not agree")
        if self._header.plate_width:
            self._scene = np.cumsum(self._records["new_plate"] != 0, dtype=np.int32) - 1
            self._require(self._scene[0] == 0 and self._scene[-1] + 1 == len(self._plates), "a backdrop is missing")
            self._require(np.isfinite(self._records["gain"]).all(), "the backdrop's gain is not a number")

    def __len__(self) -> int:
        return len(self._records)

    def read(self, start: int = 0, stop: int | None = None) -> Matte:
        """Frames `start` to `stop`, counted as in a slice."""
        frames = range(len(self))[start:stop]
        if len(frames) * self.height * self.width > MAX_READ_BYTES:
            raise InputError(
                f"{self.path}: {len(frames):,} frames of {self.width}x{self.height} are over the limit of "
                f"{MAX_READ_BYTES >> 30} GiB for one read; read a range of them"
            )
        records = self._records[frames.start : frames.stop]
        return Matte(
            torch.from_numpy(self._alpha(frames)),
            _confidence(records),
            torch.from_numpy(records["doubt"].copy()),
            self._backdrop(frames, records) if self._header.plate_width else None,
            torch.from_numpy(records["fingerprint"].copy()) if self._header.fingerprinted else None,
            self.method,
        )

    def chunks(self) -> Iterator[Matte]:
        """The whole matte, a few frames at a time."""
        length = BLOCK_FRAMES * (2 if self.width * self.height < 2**20 else 1)
        return (self.read(start, start + length) for start in range(0, len(self), length))

    def _alpha(self, frames: range) -> np.ndarray:
        first, skipped = divmod(frames.start, BLOCK_FRAMES)
        data = self._fetch(self._blocks[first : -(-frames.stop // BLOCK_FRAMES) if frames else first])
        alpha = np.empty((len(frames), self.height, self.width), np.uint8)

        def decode(start: int, stop: int) -> None:
            for block in range(start, stop):
                wanted = alpha[max(block * BLOCK_FRAMES - skipped, 0) : (block + 1) * BLOCK_FRAMES - skipped]
                self._decode(*data[block], wanted, 0 if block else skipped)

        in_parallel(decode, len(data))
        return alpha

    def _backdrop(self, frames: range, records: np.ndarray) -> Backdrop:
        scene = self._scene[frames.start : frames.stop]
        first, last = (scene[0], scene[-1]) if frames else (0, 0)
        data = self._fetch(self._plates[first : last + 1])
        plates = np.empty((len(data), 3, self._header.plate_height, self._header.plate_width), np.uint8)
        for plate, chunk in zip(plates, data, strict=True):
            self._decode(*chunk, plate)
            plate[:] = layout.from_differences(plate)
        gain = records["gain"].astype(np.float32)
        return Backdrop(*map(torch.from_numpy, (plates, scene - first, gain)))

    def _decode(self, data: bytes, hard: bool, pictures: np.ndarray, skipped: int = 0) -> None:
        self._require(planes.decode(data, hard, pictures, skipped), "a chunk ends too soon")

    def _fetch(self, numbers: np.ndarray) -> list[tuple[bytes, bool]]:
        """Each chunk's bytes, and whether it is hard. All are checked before any is decoded."""
        found = []
        with self._open() as file:
            for number in numbers.tolist():
                kind, length, checksum = self._chunks[number].item()
                file.seek(int(self._offsets[number]))
                found.append((file.read(length), bool(kind & Kind.HARD)))
                self._require(zlib.crc32(found[-1][0]) == checksum, f"the checksum of chunk {number} is wrong")
        return found

    def _read_index(self, file: BinaryIO) -> tuple[Header, np.ndarray, np.ndarray]:
        size, head = os.fstat(file.fileno()).st_size, file.read(HEADER.size)
        if not head.startswith(layout.MAGIC):
            raise InputError(f"{self.path}: {'is not a .dxm file' if head else 'the file is empty'}")
        footer_start = size - FOOTER.size - CHECKSUM.size
        self._require(footer_start > HEADER.size, "it is cut short")
        _, version, *fields = HEADER.unpack(head)
        if version > layout.VERSION:
            raise InputError(f"{self.path}: is of format version {version}; it needs a newer dxm2vts")
        header = Header(*fields)
        file.seek(footer_start)
        frames, chunk_count, index_length = FOOTER.unpack(file.read(FOOTER.size))
        table_length = chunk_count * CHUNK.itemsize
        inflated_length = table_length + frames * header.frame_record.itemsize
        longest = min(footer_start - HEADER.size, 2 * inflated_length + 64, 64 * layout.MAX_FRAMES)
        self._require(index_length <= longest, "it is cut short, or its end is wrong")
        file.seek(footer_start - index_length)
        tail = file.read(index_length + FOOTER.size)
        self._require(file.read() == CHECKSUM.pack(zlib.crc32(head + tail)), "it is cut short, or its index is wrong")
        if excess := header.excess(frames):
            raise InputError(f"{self.path}: {excess}")
        known = version >= header.version and bool(header.plate_width) == bool(header.plate_height)
        self._require(known and 0 < chunk_count <= 2 * frames, "its header makes no sense")
        try:
            index = memoryview(zlib.decompressobj(-15).decompress(tail[:index_length], inflated_length + 1))
        except zlib.error:
            index = memoryview(b"")
        self._require(len(index) == inflated_length, "its index does not inflate")
        chunks = layout.from_columns(index[:table_length], CHUNK)
        self._require(chunks["kind"].max() <= Kind.PLATE + Kind.HARD, "a chunk is of no known kind")
        pixels = BLOCK_FRAMES * max(header.width * header.height, header.plate_width * header.plate_height)
        fits = chunks["length"].sum(dtype=np.int64) == footer_start - index_length - HEADER.size
        self._require(fits and chunks["length"].max() <= planes.longest(pixels), "its chunks do not fill it")
        return header, chunks, layout.from_columns(index[table_length:], header.frame_record)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error.strerror}") from error

    def _require(self, sound: bool | np.bool, cause: str) -> None:
        if not sound:
            raise InputError(f"{self.path}: the file is damaged: {cause}")


def _confidence(records: np.ndarray) -> Tensor:
    return torch.from_numpy(records["confidence"] / np.float32(255))
