"""WebDataset shards: plain tar files in which the files of a sample share a name up to the first dot."""

import os
import tarfile
from contextlib import ExitStack
from pathlib import Path

from dxm2vts.build.jobs import Result
from dxm2vts.build.ledger import Entry, Ledger, in_the_way
from dxm2vts.build.names import stem
from dxm2vts.corpus.manifest import Row
from dxm2vts.corpus.stamps import digest, stamp
from dxm2vts.errors import InputError


def members(row: Row) -> list[str]:
    """A row's files in its shard: the output, its sidecars and the row itself."""
    if row.status != "done" or row.member is None:
        return []
    return [row.member, *row.sidecars, f"{stem(row.member)}.row.json"]


def commit_shard(ledger: Ledger, shard: str, kept: list[Entry], results: list[Result]) -> None:
    """Write `shard` anew from `results`, and from what the old one holds of them and of the entries `kept`."""
    if ledger.is_foreign(shard):
        raise InputError(in_the_way(shard))
    staged = {name: file for result in results for name, file in result.files.items()}
    entries = [result.entry for result in results]
    old = set(ledger.shards.get(shard, ())) if ledger.is_current(shard) else set()
    rows = [made.row for entry in kept + entries for made in entry.made if made.row.output == shard]
    rows.sort(key=lambda row: digest(row.member))  # Shuffled, as readers go straight through.
    names = [name for row in rows for name in members(row) if name in staged or name in old]
    files = {entry.mask: staged[entry.mask] for entry in entries if entry.mask is not None and entry.mask in staged}
    if names and (any(name in staged for name in names) or set(names) != old):
        path = ledger.work / Path(shard).name
        _write(path, names, {name: file for name, (file, _) in staged.items()}, ledger.folder / shard)
        files[shard] = path, stamp(str(path), ours=True)
    ledger.commit(entries, files, {shard: names})
    if not names:
        del ledger.shards[shard]


def _write(path: Path, names: list[str], new: dict[str, Path], old: Path) -> None:
    """The headers hold no times or owners, so that equal builds give equal bytes."""
    with path.open("wb") as file, ExitStack() as stack:
        if not new.keys() >= set(names):
            before = stack.enter_context(tarfile.open(old))
            places = {member.name: member for member in before}
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name in names:
                if name in new:
                    header = tarfile.TarInfo(name)
                    header.size = new[name].stat().st_size
                    with new[name].open("rb") as content:
                        tar.addfile(header, content)
                else:
                    tar.addfile(places[name], before.extractfile(places[name]))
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
        rows = (made.row for entry in entries for made in entry.made if made.row.output == shard)
        if (not names or set(names) - {name for row in rows for name in members(row)}) and not ledger.is_foreign(shard):
            commit_shard(ledger, shard, entries, [])
