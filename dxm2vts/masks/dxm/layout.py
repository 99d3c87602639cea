"""The parts of a `.dxm` file round the coded pictures: header, index and footer."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from dxm2vts.masks import fingerprint
from dxm2vts.masks.backdrop import MAX_PLATE_SIDE
from dxm2vts.masks.matte import Matte
from dxm2vts.masks.methods import METHODS

MAGIC = b"\x89DXM"
VERSION = 2
BLOCK_FRAMES = 8
MAX_SIDE = 2**14
MAX_PIXELS = 2**27
MAX_FRAMES = 10**6

HEADER = struct.Struct("<4sBBHHBB")  # Magic, version, then the fields of `Header`.
FOOTER = struct.Struct("<III")  # Frames, chunks, bytes of the index. A CRC-32 follows.
CHECKSUM = struct.Struct("<I")
CHUNK = np.dtype([("kind", "u1"), ("length", "<u4"), ("checksum", "<u4")])


class Kind(IntEnum):
    """Of a chunk. Adding `HARD` says that its pictures hold only 0 and 255."""

    ALPHA = 0
    HARD = 1
    PLATE = 2


@dataclass(frozen=True)
class Header:
    flags: int  # Bit 0: there are fingerprints. The rest, from version 2: 1 + the keyer's place in `METHODS`, or 0.
    width: int
    height: int
    plate_width: int  # 0 without a backdrop.
    plate_height: int

    @classmethod
    def of(cls, matte: Matte) -> Self:
        plate_height, plate_width = (0, 0) if matte.backdrop is None else matte.backdrop.plates.shape[2:]
        _, height, width = matte.alpha.shape
        flags = (matte.fingerprint is not None) + 2 * (None, *METHODS).index(matte.method)
        return cls(flags, width, height, plate_width, plate_height)

    @property
    def version(self) -> int:
        """The lowest that can hold it."""
        return 1 if self.flags <= 1 else 2

    @property
    def fingerprinted(self) -> bool:
        return bool(self.flags & 1)

    @property
    def method(self) -> str | None:
        """None too for a keyer of a later release."""
        return dict(enumerate(METHODS, 1)).get(self.flags >> 1)

    @property
    def frame_record(self) -> np.dtype:
        fields: list[tuple] = [("confidence", "u1"), ("doubt", "u1")]
        if self.plate_width:
            fields += [("new_plate", "u1"), ("gain", "<f2", 3)]
        if self.fingerprinted:
            fields.append(("fingerprint", "u1", fingerprint.LENGTH))
        return np.dtype(fields)

    def excess(self, frames: int) -> str | None:
        """Which limit of the format is passed, if any."""
        if max(self.plate_width, self.plate_height) > MAX_PLATE_SIDE:
            return f"a backdrop of {self.plate_width}x{self.plate_height} is over the limit of {MAX_PLATE_SIDE} a side"
        if frames > MAX_FRAMES:
            return f"it is over the limit of {MAX_FRAMES:,} frames"
        return size_excess(self.width, self.height)


def size_excess(width: int, height: int) -> str | None:
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        return f"frames of {width}x{height} are outside the limit of 1 to {MAX_SIDE:,} pixels a side"
    if width * height > MAX_PIXELS:
        return f"frames of {width}x{height} are over the limit of {MAX_PIXELS:,} pixels"
    return None


def to_columns(records: np.ndarray) -> bytes:
    """Every record's first byte, then every second one and so on, each less the one before, which deflates well."""
    columns = records.view(np.uint8).reshape(len(records), records.itemsize).T
    return np.diff(columns, axis=1, prepend=np.uint8(0)).tobytes()


def from_columns(data: bytes | memoryview, record: np.dtype) -> np.ndarray:
    columns = np.frombuffer(data, np.uint8).reshape(record.itemsize, -1).cumsum(axis=1, dtype=np.uint8)
    return np.frombuffer(columns.T.tobytes(), record)


def to_differences(plate: np.ndarray) -> np.ndarray:
    """RGB -> green, and how far red and blue are from it: shading is then coded once."""
    red, green, blue = plate
    return np.stack([green, red - green + 128, blue - green + 128])


def from_differences(coded: np.ndarray) -> np.ndarray:
    green, red, blue = coded
    return np.stack([red + green + 128, green, blue + green + 128])
