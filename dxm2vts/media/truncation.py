"""Telling a file that was cut short from a short one. FFmpeg reads both to their end without an error."""

import os
import re
from pathlib import Path
from typing import BinaryIO

from av.container import InputContainer

_SEGMENT = bytes.fromhex("18538067")
_PACKET_HEADER = re.compile(rb"\0\0\x01[\xbb-\xef](..)", re.DOTALL)
_RECORD_SIZES = {"dv": (120_000, 144_000), "mpegts": (188, 192, 204)}
_PADDING_OR_END_CODE = (b"\xff\xff\xff\xff", b"\0\0\1\xb9", b"\0\0\1\xb7")


def is_cut_short(path: Path, container: InputContainer, kind: str) -> bool:
    """Whether the file's own structure promises more bytes than it has."""
    size = path.stat().st_size
    if kind == "mov":
        last_samples = [s.index_entries[len(s.index_entries) - 1] for s in container.streams if len(s.index_entries)]
        return any(sample.pos + sample.size > size for sample in last_samples)
    if kind in _RECORD_SIZES:
        return all(size % record for record in _RECORD_SIZES[kind])
    if kind == "gif":
        return not _tail(path, 64).rstrip(b"\0\r\n").endswith(b";")
    if kind == "mpeg":
        return _last_packet_overruns(_tail(path, 2**17))
    if kind in ("image2", "jpeg_pipe"):
        return _lacks_end_of_image(path.read_bytes())
    if kind in ("avi", "matroska"):
        with path.open("rb") as file:
            return (_riff_end(file) if kind == "avi" else _segment_end(file)) > size
    return False


def ends_cleanly(path: Path) -> bool:
    """Whether an MPEG stream was closed by its writer, so that a flaw in its last frame is not a cut."""
    tail = _tail(path, 2**18)
    # In a program stream, sound may follow: the last packet of the picture is then the only one that needs padding.
    ends = [
        header.end() + int.from_bytes(header[1]) for header in _PACKET_HEADER.finditer(tail) if header[0][3] >= 0xE0
    ]
    return tail[-4:] in _PADDING_OR_END_CODE or (bool(ends) and tail.startswith(b"\0\0\1\xbe", ends[-1]))


def _tail(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - count))
        return file.read()


def _last_packet_overruns(tail: bytes) -> bool:
    """A program stream's packets give their length. A false start code can only lie inside a true packet."""
    ends = [header.end() + int.from_bytes(header[1]) for header in _PACKET_HEADER.finditer(tail)]
    return bool(ends) and ends[-1] > len(tail) and not {len(tail), len(tail) - 4} & set(ends)


def _lacks_end_of_image(data: bytes) -> bool:
    """Skips a JPEG's segments, where a thumbnail may lie, and looks for the end marker after the start of the scan."""
    position = 2
    while data[position : position + 1] == b"\xff" and data[position + 1 : position + 2] not in b"\xda\xff":
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    return data.startswith(b"\xff\xd8") and data.find(b"\xff\xd9", position) < 0


def _riff_end(file: BinaryIO) -> int:
    """An AVI file is a chain of RIFF chunks, about one for each gigabyte."""
    end = 0
    while (header := file.read(8))[:4] == b"RIFF":
        length = int.from_bytes(header[4:], "little")
        if length == 0xFFFFFFFF:  # Written to a pipe.
            break
        end = file.tell() + length
        file.seek(end + length % 2)
    return end


def _segment_end(file: BinaryIO) -> int:
    """Matroska's segment gives its length in 1 to 8 bytes; the leading zeros of the first tell how many."""
    head = file.read(1024)
    start = head.find(_SEGMENT) + len(_SEGMENT)
    if not len(_SEGMENT) <= start < len(head):
        return 0
    width = 9 - head[start].bit_length()
    unknown = (1 << 7 * width) - 1  # What live recorders write.
    length = int.from_bytes(head[start : start + width]) & unknown
    return 0 if length == unknown else start + width + length
