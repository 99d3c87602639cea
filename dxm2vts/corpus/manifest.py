"""The two public files of a build or a pack: `manifest.jsonl`, one row per output, and `build.json`."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path, PureWindowsPath
from typing import Any

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic
from dxm2vts.media.find import DESCRIPTION, MANIFEST, PRIVATE

VERSION = 1
MASKS = "masks"
HINTS = "hints"
FACE, MATTE = ".face.npz", ".matte.dxm"  # the tails of the sidecars that a build makes itself
PLACES = "places.json"
STATUSES = ("done", "doubtful", "failed", "pending", "excluded")
MAX_ROW_BYTES = 1 << 20


@dataclass
class Row:
    """`source` is relative to the corpus, `background` to the backgrounds, and other paths to the build's folder."""

    source: str
    variant: int
    status: str
    name: str | None = None  # what the source's outputs are called, less variant and suffix
    output: str | None = None
    member: str | None = None  # the file's name inside `output`, where that is a shard
    split: str | None = None
    mask: str | None = None
    method: str | None = None  # the keyer that made the mask, if the mask says
    confidence: float | None = None
    reason: str | None = None
    frames: int | None = None
    background: str | None = None
    offset: float | None = None  # seconds into the background
    seed: int | None = None
    parameters: dict[str, Any] | None = None
    sidecars: list = field(default_factory=list)
    left_out: dict = field(default_factory=dict)  # sidecars that could not follow the person, and why
    checksums: dict = field(default_factory=dict)  # SHA-256 of the source, mask, background and sound


_TYPES: dict[str, Any] = {column.name: column.type for column in fields(Row)} | {
    "confidence": float | int | None,
    "offset": float | int | None,
    "parameters": dict | None,
}


def is_build(folder: PathLike) -> bool:
    return Path(folder, MANIFEST).is_file() and Path(folder, DESCRIPTION).is_file()


def read_rows(folder: PathLike) -> list[Row]:
    """The rows of a build or a pack. No path in them leads out of the folder that it is relative to."""
    path, rows = Path(folder, MANIFEST), []
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES), b""), 1):
            try:
                if len(line) == MAX_ROW_BYTES:
                    raise InputError(f"is over {MAX_ROW_BYTES >> 20} MB")
                if line.strip():
                    rows.append(_row(_table(line)))
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path}, line {number}: {error}") from error
    return rows


def write_rows(folder: PathLike, rows: Iterable[Row]) -> None:
    with atomic(Path(folder, MANIFEST)) as partial, partial.open("wb") as file:
        file.writelines(map(row_line, rows))


def read_description(folder: PathLike) -> dict[str, Any]:
    path = Path(folder, DESCRIPTION)
    if not is_build(folder):
        raise InputError(f"{folder}: is not a build or a pack: it needs {MANIFEST} and {DESCRIPTION}")
    try:
        return _table(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error


def write_description(folder: PathLike, description: dict[str, Any], name: str = DESCRIPTION) -> None:
    with atomic(Path(folder, name)) as partial:
        partial.write_text(json.dumps({"version": VERSION, **description}, indent=2) + "\n")


def read_private(folder: PathLike, name: str) -> dict[str, Any]:
    """What a build keeps to itself, such as paths on this machine. Empty if it is missing or damaged."""
    with suppress(OSError, ValueError):
        return _table(Path(folder, PRIVATE, name).read_bytes())
    return {}


def write_private(folder: PathLike, name: str, table: dict[str, Any]) -> None:
    write_description(Path(folder, PRIVATE), table, name)


def read_places(folder: PathLike) -> dict[str, Any]:
    """Where the inputs lay when the build last ran. Up to 0.2.0, `build.json` held that."""
    with suppress(InputError):
        return read_private(folder, PLACES) or read_description(folder).get("places", {})
    return {}


def source_paths(folder: PathLike) -> Callable[[str], Path]:
    """The function that tells where a row's source lay."""
    places = read_places(folder)
    return lambda name: Path(places.get("elsewhere", {}).get(name) or Path(places.get("sources", ""), name))


def hints_name(source: str) -> str:
    """The name of a source's file in the build's `hints` folder, which is flat since browsers download that way."""
    return source.replace("/", "__") + ".hints.toml"


def row_line(row: Row) -> bytes:
    # A file name that is not UTF-8 holds lone surrogates, which "backslashreplace" turns into JSON's own escapes.
    return json.dumps({"version": VERSION, **vars(row)}, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def check_inside(name: object) -> None:
    """Raise unless `name` is a relative path that stays in its folder, on any system, and out of our private one."""
    parts = name.replace("\\", "/").split("/") if isinstance(name, str) and "\0" not in name else [""]
    drive = ":" in parts[0] and PureWindowsPath(parts[0]).drive
    if drive or any(part in ("", ".", "..") or part.lower().startswith(PRIVATE) for part in parts):
        raise InputError(f"{name!r:.80} is not a path inside its folder")


def _table(text: bytes) -> dict[str, Any]:
    table = json.loads(text)
    if not isinstance(table, dict) or not isinstance(table.get("version"), int):
        raise InputError("expected a JSON object with a version")
    if table["version"] > VERSION:
        raise InputError(f"has format version {table['version']}; this release reads up to {VERSION}: upgrade dxm2vts")
    return table


def _row(table: dict[str, Any]) -> Row:
    for name, kind in _TYPES.items():
        if (name in table or name in ("source", "variant", "status")) and not isinstance(table.get(name), kind):
            raise InputError(f"{name} cannot be {table.get(name)!r:.60}")
    row = Row(**{name: table[name] for name in _TYPES if name in table})
    if row.status not in STATUSES:
        raise InputError(f"status cannot be {row.status!r:.60}")
    for path in (row.source, row.name, row.output, row.member, row.mask, row.background, *row.sidecars):
        if path is not None:
            check_inside(path)
    return row
