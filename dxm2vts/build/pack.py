"""A build without the corpus's pixels, for another lab: masks, settings, manifest, and backgrounds or their sums."""

import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dxm2vts.build.card import CARD, card, find_credits
from dxm2vts.build.decided import rows_to_pack
from dxm2vts.build.scenery import KINDS
from dxm2vts.build.settings import Settings
from dxm2vts.corpus import manifest
from dxm2vts.corpus.stamps import checksum
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic

_OTHER_ARCHIVES = (".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst", ".7z", ".rar")


@dataclass(frozen=True)
class Packed:
    outputs: int
    files: int
    bytes: int


def pack(folder: PathLike, target: PathLike, backgrounds: bool = True) -> Packed:
    """Write `target`, a folder or a `.zip`. Without `backgrounds`, they and the sounds are known by checksum alone."""
    folder, target = Path(folder), Path(target)
    description = manifest.read_description(folder)
    rows, settings = manifest.read_rows(folder), Settings.from_table(description.get("settings"))
    rows = rows_to_pack(folder, rows)
    if pending := sum(row.status == "pending" for row in rows):
        raise InputError(f"{folder}: {pending} outputs are still pending; finish the build first")
    if not (outputs := sum(row.status == "done" for row in rows)):
        raise InputError(f"{folder}: has no finished output to pack")
    if target.suffix.lower() in _OTHER_ARCHIVES:
        raise InputError(f"{target}: a pack is a folder or a .zip")
    if target.is_file() or (target.is_dir() and any(target.iterdir())):
        raise InputError(f"{target}: exists already")
    places = manifest.read_places(folder)
    files = _files(folder, rows, places if backgrounds else None)
    sources = {row.checksums.get("source"): row.source for row in rows}
    for name, (path, expected) in files.items():
        if expected and expected in sources:
            raise InputError(f"{name}: is a copy of the source {sources[expected]}; pack with --no-backgrounds")
        if not path.is_file() or checksum(path) != expected:
            raise InputError(f"{path}: has changed or gone since the build; run the build again first")
    credits = find_credits(
        {
            name: str(path)
            for name, (path, _) in _files(folder, rows, places).items()
            if not name.startswith(manifest.MASKS)
        }
    )
    with tempfile.TemporaryDirectory() as scratch, atomic(target) as partial:
        manifest.write_rows(scratch, rows)
        manifest.write_description(scratch, {"settings": settings.to_table()})
        texts = {name: Path(scratch, name) for name in (manifest.DESCRIPTION, manifest.MANIFEST, CARD)}
        texts[CARD].write_text(card(rows, settings, credits, is_pack=True), "utf-8", "replace")
        texts |= {name: path for name, path in credits.items() if backgrounds}
        _write(partial, texts | {name: path for name, (path, _) in files.items()})
    return Packed(outputs, len(files), sum(path.stat().st_size for path, _ in files.values()))


def _files(folder: Path, rows: list[manifest.Row], places: dict[str, Any] | None) -> dict[str, tuple[Path, Any]]:
    """Name in the pack -> path and checksum."""
    files = {row.mask: (folder / row.mask, row.checksums.get("mask")) for row in rows if row.mask}
    for row in rows:
        for kind, (plural, _) in KINDS.items():
            if places is not None and row.parameters is not None and (name := row.parameters.get(kind)):
                manifest.check_inside(name)
                place = places.get(plural, folder / plural)
                files[f"{plural}/{name}"] = (
                    Path(place[name]) if isinstance(place, dict) else Path(place, name),
                    row.checksums.get(kind),
                )
    return dict(sorted(files.items()))


def _write(target: Path, files: dict[str, Path]) -> None:
    if target.suffix.lower() != ".zip":
        for name, path in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / name)
        return
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:  # Stored: they are compressed already.
        for name, path in files.items():
            try:
                archive.write(path, name)
            except UnicodeEncodeError:
                raise InputError(f"{name!r}: a .zip cannot hold a name that is not Unicode; pack to a folder") from None
