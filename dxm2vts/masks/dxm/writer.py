"""Writing a `.dxm` file as the frames come."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from typing import BinaryIO

import numpy as np

from dxm2vts.backend.cpu import in_parallel
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.doubt import Doubtful
from dxm2vts.masks.dxm import layout, planes
from dxm2vts.masks.dxm.layout import BLOCK_FRAMES, Header, Kind
from dxm2vts.masks.dxm.reader import DxmReader
from dxm2vts.masks.matte import Matte


@contextmanager
def write_dxm(path: PathLike, keep_trusted: bool = False) -> Iterator["DxmWriter"]:
    """The file appears when the block ends, and not at all if it raises.

    With `keep_trusted`, a doubtful matte does not replace a trusted one, and `Doubtful` says so.
    """
    with atomic(path) as partial, partial.open("wb") as file:
        writer = DxmWriter(file, path)
        yield writer
        writer.finish()
        file.flush()
        if keep_trusted and not (new := DxmReader(partial)).trusted and _is_trusted(path):
            raise Doubtful(path, new, "The trusted mask is kept; --force replaces it")


def _is_trusted(path: PathLike) -> bool:
    try:
        return DxmReader(path).trusted
    except InputError:
        return False


class DxmWriter:
    """Holds under eight frames and the index. How the frames are split among calls does not change the file."""

    def __init__(self, file: BinaryIO, name: PathLike) -> None:
        self._file, self._name = file, name
        self._header: Header | None = None
        self._count = 0
        self._waiting: list[np.ndarray] = []
        self._last_plate = np.empty(0, np.uint8)
        self._new_plates: dict[int, list[np.ndarray]] = {}  # By the block in which they begin.
        self._chunks, self._frame_records = bytearray(), bytearray()
        self._blocks = 0

    def write(self, matte: Matte) -> None:
        """Append the frames of `matte`."""
        if not len(matte):
            return
        matte = matte.to("cpu")
        records = np.zeros(len(matte), self._admit(matte).frame_record)
        confidence = matte.frame_confidence.numpy()
        if not ((confidence >= 0) & (confidence <= 1)).all():
            raise InputError(f"{self._name}: cannot be written: frame_confidence must lie between 0 and 1")
        records["confidence"], records["doubt"] = np.rint(confidence * 255), matte.frame_doubt.numpy()
        if matte.backdrop is not None:
            self._note_backdrop(matte.backdrop.compact(), records)
        if matte.fingerprint is not None:
            records["fingerprint"] = matte.fingerprint.numpy()
        self._frame_records += records.tobytes()
        self._count += len(matte)

        alpha, blocks = matte.alpha.numpy(), []
        if self._waiting:
            missing = BLOCK_FRAMES - sum(map(len, self._waiting))
            self._waiting.append(alpha[:missing].copy())
            if len(alpha) < missing:
                return
            alpha, blocks = alpha[missing:], [np.concatenate(self._waiting)]
        whole = len(alpha) - len(alpha) % BLOCK_FRAMES
        self._write_blocks(blocks + [alpha[start : start + BLOCK_FRAMES] for start in range(0, whole, BLOCK_FRAMES)])
        self._waiting = [alpha[whole:].copy()] if whole < len(alpha) else []

    def finish(self) -> None:
        if self._header is None:
            raise InputError(f"{self._name}: there are no frames to write")
        if self._waiting:
            self._write_blocks([np.concatenate(self._waiting)])
        chunks = np.frombuffer(self._chunks, layout.CHUNK)
        records = np.frombuffer(self._frame_records, self._header.frame_record)
        index = zlib.compress(layout.to_columns(chunks) + layout.to_columns(records), wbits=-15)
        tail = index + layout.FOOTER.pack(self._count, len(chunks), len(index))
        self._file.write(tail + layout.CHECKSUM.pack(zlib.crc32(_packed(self._header) + tail)))

    def _admit(self, matte: Matte) -> Header:
        header = Header.of(matte)
        if excess := header.excess(self._count + len(matte)):
            raise InputError(f"{self._name}: cannot be written: {excess}")
        if self._header is None:
            self._header = header
            self._file.write(_packed(header))
        elif header != self._header:
            raise InputError(f"{self._name}: the matte changes in size or kind at frame {self._count}")
        return header

    def _note_backdrop(self, backdrop: Backdrop, records: np.ndarray) -> None:
        records["gain"] = backdrop.gain.half().numpy()
        if not np.isfinite(records["gain"]).all():
            raise InputError(f"{self._name}: cannot be written: the backdrop's gain must be finite")
        scene = backdrop.scene.numpy()
        for frame in np.flatnonzero(np.diff(scene, prepend=-1)).tolist():
            plate = backdrop.plates[scene[frame]].numpy()
            if not np.array_equal(plate, self._last_plate):
                self._last_plate, records["new_plate"][frame] = plate.copy(), 1
                self._new_plates.setdefault((self._count + frame) // BLOCK_FRAMES, []).append(self._last_plate)

    def _write_blocks(self, blocks: list[np.ndarray]) -> None:
        coded = [(b"", False)] * len(blocks)

        def encode(start: int, stop: int) -> None:
            coded[start:stop] = [planes.encode(block) for block in blocks[start:stop]]

        in_parallel(encode, len(blocks))
        for block in coded:
            for plate in self._new_plates.pop(self._blocks, []):
                self._write_chunk(Kind.PLATE, *planes.encode(layout.to_differences(plate)))
            self._write_chunk(Kind.ALPHA, *block)
            self._blocks += 1

    def _write_chunk(self, kind: Kind, data: bytes, hard: bool) -> None:
        self._file.write(data)
        self._chunks += np.array((kind + Kind.HARD * hard, len(data), zlib.crc32(data)), layout.CHUNK).tobytes()


def _packed(header: Header) -> bytes:
    return layout.HEADER.pack(layout.MAGIC, header.version, *astuple(header))
