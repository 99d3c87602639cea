"""Rebuilding from a pack. It comes from elsewhere, so nothing in it is trusted to stay in its folder."""

import shutil
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dxm2vts.build.jobs import Setup
from dxm2vts.build.ledger import UNPACKED, make_private, remove_empty
from dxm2vts.build.plan import Replay
from dxm2vts.build.run import Order, check_apart, copied_tails
from dxm2vts.build.scenery import KINDS, Scenery
from dxm2vts.build.settings import MAX_VARIANTS, Settings
from dxm2vts.build.splits import check_name
from dxm2vts.corpus import manifest
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.names import fold
from dxm2vts.corpus.sources import Corpus, Source, absolute, attach, find_corpus, media_in
from dxm2vts.corpus.stamps import checksum
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.synthesis.record import check_record
from dxm2vts.synthesis.voices import Voices

MAX_EXPANSION = 100  # of a .zip; a real pack's files hardly compress


@contextmanager
def order_from(
    pack: PathLike,
    sources: PathLike,
    output: PathLike,
    *,
    backgrounds: PathLike | None = None,
    sounds: PathLike | None = None,
    labels: PathLike | None = None,
    copy: Sequence[str] = (),
    **encoding: Any,
) -> Iterator[Order]:
    """The order that replays `pack` on one's own `sources`. `encoding` may set format, crf, preset and shard_size."""
    pack, sources, output = (absolute(Path(path)) for path in (pack, sources, output))
    check_apart(output, sources, pack)
    with _opened(pack, output) as folder:
        description, rows = manifest.read_description(folder), manifest.read_rows(folder)
        try:
            settings = Settings.from_table(description.get("settings"))
            replay = _checked(rows)
        except InputError as error:
            raise InputError(f"{pack}: {error}") from error
        own = {kind: sounds if kind.startswith("audio_") else backgrounds for kind in KINDS}
        files = {kind: found for kind in KINDS if (found := _locate(kind, replay, folder, own[kind]))}
        corpus = find_corpus(
            sources, [output, pack, *(Path(place) for place in own.values() if place)], settings.frame_folders
        )
        attach(corpus, labels)
        paths = {source.name: source.path for source in corpus.sources}
        _match(corpus, replay)
        paths |= {source.name: source.path for source in corpus.sources if not source.absent}
        voices = {row.split: Voices(paths, {}, settings.audio_track) for row in rows}
        for source in corpus.sources:
            first = replay[source.name][min(replay[source.name])]
            source.split, source.mask = first.split, first.mask and str(_inside(folder, first.mask))
        # What the pack itself skipped need not be at hand.
        corpus.sources = [s for s in corpus.sources if not s.absent or _has_output(replay[s.name])]
        replay = {source.name: replay[source.name] for source in corpus.sources}
        carried = [replace(row, mask=None) for row in rows if row.variant not in replay.get(row.source, ())]
        yield Order(
            output,
            corpus,
            Setup(
                replace(settings, **encoding),
                Scenery(settings.seed, files),
                copied=copied_tails(corpus, copy),
                voices=voices,
            ),
            replay,
            carried,
        )


def _checked(rows: list[Row]) -> Replay:
    replay: Replay = defaultdict(dict)
    for row in rows:
        if row.status in ("done", "doubtful"):
            where = f"{row.source}, variant {row.variant}"
            if not 0 <= row.variant < MAX_VARIANTS or row.variant in replay[row.source]:
                raise InputError(f"{where}: is out of range or listed twice")
            record = check_record(row.parameters, where)
            row.parameters = {key: None for key in row.parameters or () if key in record} | record  # in the row's order
            if (row.mask is None) == ("background" in record):
                raise InputError(f"{where}: has a background and no mask, or a mask alone")
            if row.split is not None:
                check_name(row.split)
            replay[row.source][row.variant] = row
    if not any(map(_has_output, replay.values())):
        raise InputError("has no finished output to rebuild")
    return dict(replay)


def _has_output(rows: dict[int, Row]) -> bool:
    return any(row.status == "done" for row in rows.values())


def _locate(kind: str, replay: Replay, folder: Path, own: PathLike | None) -> dict[str, str]:
    """The pack's backgrounds or sounds: in it, or among one's `own` under any name."""
    plural, suffixes = KINDS[kind]
    rows = (row for variants in replay.values() for row in variants.values())
    wanted = {
        row.parameters[kind]: row.checksums.get(kind) for row in rows if row.parameters and kind in row.parameters
    }
    at_hand = media_in(Path(own), kinds=suffixes) if own and wanted else {}
    option = "sounds" if kind.startswith("audio_") else "backgrounds"
    by_checksum: dict[str, str] = {}
    found = {}
    for name, expected in wanted.items():
        manifest.check_inside(name)
        packed = _inside(folder, f"{plural}/{name}")
        candidates = [path for path in (str(packed), at_hand.get(name)) if path and Path(path).is_file()]
        path = next((path for path in candidates if checksum(path) == expected), None)
        if path is None:
            by_checksum = by_checksum or {checksum(path): path for path in at_hand.values()}
            path = by_checksum.get(str(expected))
        if path is None:
            cause = f"{candidates[0]} is a different file" if candidates else f"give the folder with it as --{option}"
            raise InputError(f"the pack needs {name} among its {plural}, of SHA-256 {expected!s:.12}...: {cause}")
        found[name] = path
    return found


def _match(corpus: Corpus, replay: Replay) -> None:
    """Turn one's own sources into the pack's. Those under other paths are found by file name, then by checksum."""
    own = {source.name: source for source in corpus.sources}
    called = defaultdict(list)
    for source in corpus.sources:
        called[fold(source.name).rpartition("/")[2]].append(source)
    sums: dict[str, str] = {}
    matched = []
    for name, rows in sorted(replay.items()):
        candidates = [own[name]] if name in own else called[fold(name).rpartition("/")[2]]
        if name not in own:
            alike = [s for s in candidates if f"/{s.name}".endswith(f"/{name}") or name.endswith(f"/{s.name}")]
            candidates = alike or candidates
        if len(candidates) > 1:
            sums |= {source.path: checksum(source.path) for source in candidates if source.path not in sums}
            candidates = [s for s in candidates if sums[s.path] == rows[min(rows)].checksums.get("source")]
        if candidates:
            matched.append(Source(name, candidates[0].path, candidates[0].labels))
        else:
            matched.append(Source(name, f"{corpus.root}/{name}", absent="is not among the sources"))
    if all(source.absent for source in matched):
        raise InputError(f"{corpus.root}: holds none of the pack's sources, such as {matched[0].name}")
    corpus.sources = matched


def _inside(folder: Path, name: str) -> Path:
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder / name}: is a link that leads out of the pack")
    return folder / name


@contextmanager
def _opened(pack: Path, output: Path) -> Iterator[Path]:
    """A .zip is unpacked inside the output, where every worker sees it, for as long as the build runs."""
    if not pack.is_file():
        yield pack
        return
    private, made = make_private(output)
    try:
        with tempfile.TemporaryDirectory(prefix=UNPACKED, dir=private) as scratch:
            yield _unpack(pack, Path(scratch))
    finally:
        remove_empty(made)


def _unpack(pack: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(pack) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_EXPANSION * pack.stat().st_size:
                raise InputError(f"{pack}: would grow more than {MAX_EXPANSION} times when unpacked")
            if size > shutil.disk_usage(folder).free:
                raise InputError(f"{pack}: there is no room to unpack it in the output folder")
            archive.extractall(folder)  # This drops "..", drives and leading slashes, and makes no links.
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{pack}: cannot be read as a .zip: {error}") from error
    # A folder that was zipped by hand has one level more.
    if (found := next(filter(manifest.is_build, [folder, *folder.iterdir()]), None)) is None:
        raise InputError(f"{pack}: is not a pack: it needs {manifest.MANIFEST} and {manifest.DESCRIPTION}")
    return found
