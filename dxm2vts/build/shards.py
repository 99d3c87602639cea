"""WebDataset shards: plain tar files in which the files of a sample share a name up to the first dot."""

import io
import math
import os
import tarfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dxm2vts.build.jobs import Result
from dxm2vts.build.ledger import Entry, Ledger, in_the_way
from dxm2vts.corpus.manifest import Row, row_line
from dxm2vts.corpus.names import stem
from dxm2vts.corpus.stamps import Stamp, digest, stamp
from dxm2vts.errors import InputError


def members(row: Row) -> list[str]:
    """A row's files in its shard: the output, its sidecars and the row itself."""
    if row.status != "done" or row.member is None:
        return []
    return [row.member, *row.sidecars, f"{stem(row.member)}.row.json"]


def commit_shard(ledger: Ledger, shard: str, kept: list[Entry], results: list[Result]) -> None:
    """Write `shard` anew from `results`, and from what the old one holds of them and of the entries `kept`."""
    staged = {name: file for result in results for name, file in result.files.items()}
    entries = [result.entry for result in results]
    files = {entry.mask: staged[entry.mask] for entry in entries if entry.mask is not None and entry.mask in staged}
    _commit(ledger, {shard: kept + entries}, entries, {name: path for name, (path, _) in staged.items()}, files)


def even_out(ledger: Ledger) -> None:
    """Move sources from the fullest shard of each split to its emptiest, so that no reader runs out before another."""
    splits: dict[str, dict[str, list[Entry]]] = defaultdict(dict)
    for shard, entries in entries_by_shard(ledger).items():
        if held := [entry for entry in entries.values() if any(map(members, _rows([entry], shard)))]:
            splits[shard.rpartition("-")[0]][shard] = sorted(held, key=lambda entry: digest(entry.source))
    for held_by in splits.values():
        mean = sum(map(len, held_by.values())) / len(held_by)
        while all(map(ledger.is_current, held_by)):
            small, *_, large = sorted([*held_by] * 2, key=lambda shard: (len(held_by[shard]), shard))
            if len(held_by[large]) - len(held_by[small]) <= 1:
                break
            count = max(1, min(len(held_by[large]) - math.ceil(mean), math.floor(mean) - len(held_by[small])))
            moved, held_by[large] = held_by[large][:count], held_by[large][count:]
            held_by[small] = sorted(held_by[small] + moved, key=lambda entry: digest(entry.source))
            for row in _rows(moved, large):
                row.output = small
            _commit(ledger, {shard: held_by[shard] for shard in (small, large)}, moved, {}, {})


def _rows(entries: list[Entry], shard: str) -> list[Row]:
    return [made.row for entry in entries for made in entry.made if made.row.output == shard]


def _commit(
    ledger: Ledger,
    shards: dict[str, list[Entry]],
    changed: list[Entry],
    new: dict[str, Path],
    files: dict[str, tuple[Path, Stamp]],
) -> None:
    """Write each of `shards` with its entries' files, which are `new` or in the old `shards`."""
    if foreign := next(filter(ledger.is_foreign, shards), None):
        raise InputError(in_the_way(foreign))
    old = {name: shard for shard in filter(ledger.is_current, shards) for name in ledger.shards.get(shard, ())}
    inside = {}
    for shard, entries in shards.items():
        rows = [row for row in _rows(entries, shard) if row.member in new or row.member in old]
        rows.sort(key=lambda row: digest(row.member))  # Shuffled, as readers go straight through.
        names = inside[shard] = [name for row in rows for name in members(row)]
        if names and (not new.keys().isdisjoint(names) or set(names) != {name for name in old if old[name] == shard}):
            _write(
                path := ledger.work / Path(shard).name, rows, new, [ledger.folder / one for one in set(old.values())]
            )
            files[shard] = path, stamp(str(path), ours=True)
    ledger.commit(changed, files, inside)
    for shard in (shard for shard, names in inside.items() if not names):
        del ledger.shards[shard]


def _write(path: Path, rows: list[Row], new: dict[str, Path], old: list[Path]) -> None:
    """The headers hold no times or owners, so that equal builds give equal bytes."""
    with path.open("wb") as file, ExitStack() as stack:
        before = {
            member.name: (tar, member)
            for one in old
            for tar in [stack.enter_context(tarfile.open(one))]
            for member in tar
        }
        with tarfile.open(fileobj=file, mode="w") as tar:
            for row, name in ((one, name) for one in rows for name in members(one)):
                content: Any
                if name == members(row)[-1]:
                    content = io.BytesIO(row_line(row))
                else:
                    content = new[name].open("rb") if name in new else before[name][0].extractfile(before[name][1])
                with content:
                    header = tarfile.TarInfo(name)
                    header.size = content.seek(0, os.SEEK_END)
                    content.seek(0)
                    tar.addfile(header, content)
        file.flush()
        os.fsync(file.fileno())


def entries_by_shard(ledger: Ledger) -> dict[str, dict[str, Entry]]:
    found: dict[str, dict[str, Entry]] = {}
    for entry in ledger.entries.values():
        for made in entry.made:
            if made.row.member is not None and made.row.output is not None:
                found.setdefault(made.row.output, {})[entry.source] = entry
    return found


def sweep_shards(ledger: Ledger) -> None:
    """Take out of the shards what no row refers to any more."""
    holders = entries_by_shard(ledger)
    for shard, names in list(ledger.shards.items()):
        entries = list(holders.get(shard, {}).values())
        rows = _rows(entries, shard)
        if (not names or set(names) - {name for row in rows for name in members(row)}) and not ledger.is_foreign(shard):
            commit_shard(ledger, shard, entries, [])
