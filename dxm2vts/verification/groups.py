"""Which groups people belong to: from a table, or from the layout `group/person/`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dxm2vts.corpus.labels import Labelling, read_label_table
from dxm2vts.corpus.sources import Corpus, Source
from dxm2vts.errors import InputError, warn
from dxm2vts.files import PathLike
from dxm2vts.trials.people import PERSON_COLUMNS

if TYPE_CHECKING:
    from dxm2vts.verification.protocol import Picture

FOLDERS = "folders"
_UNSAID = "(none)"


def groups_of(pictures: Sequence["Picture"], given: PathLike | None) -> dict[str, frozenset[str]]:
    """Each group's people. A table has a row for each person, or for each picture."""
    if given is None:
        return {}
    if given == FOLDERS:
        if flat := next((picture for picture in pictures if picture.name.count("/") < 2), None):
            raise InputError(f"{flat.path}: --groups {FOLDERS} needs the layout group/person/picture")
        return _members(given, pictures, [{"group": picture.name.partition("/")[0]} for picture in pictures])
    try:
        return read_groups(Path(given), list(dict.fromkeys(picture.person for picture in pictures)))
    except InputError:
        rows = None
        with suppress(InputError):
            rows = _rows(Path(given), {picture.name: str(picture.path) for picture in pictures})
        if rows is None:
            raise
    return _members(given, pictures, rows)


def read_groups(table: Path, people: Sequence[str]) -> dict[str, frozenset[str]]:
    """From a table with a header: one column names the `people`, and each other one is a grouping."""
    return _sorted_into(table, dict(zip(people, _rows(table, {person: person for person in people}), strict=True)))


def _rows(table: Path, paths: Mapping[str, str]) -> list[Labelling]:
    if not table.is_file():
        raise InputError(f"{table}: no such file; groups are a table, or {FOLDERS} for the layout group/person/")
    return read_label_table(table, Corpus(Path(), [Source(*pair) for pair in paths.items()]))[0]


def _members(where: PathLike, pictures: Sequence["Picture"], rows: Sequence[Labelling]) -> dict[str, frozenset[str]]:
    labels: dict[str, Labelling] = {}
    for picture, row in zip(pictures, rows, strict=True):
        if labels.setdefault(picture.person, row) != row:
            raise InputError(f"{where}: {picture.name} is in other groups than the rest of {picture.person}'s pictures")
    return _sorted_into(where, labels)


def _sorted_into(where: PathLike, labels: Mapping[str, Labelling]) -> dict[str, frozenset[str]]:
    columns = [name for name in next(iter(labels.values())) if name not in PERSON_COLUMNS]
    for name in list(columns):
        if len(columns) > 1 and len({row[name] for row in labels.values()}) == len(labels):
            warn(f"{where}: the column {name} differs for everyone, and is not taken for a grouping")
            columns.remove(name)
    if not columns:
        raise InputError(f"{where}: has no column of groups")
    members = defaultdict(set)
    for person, row in labels.items():
        for name in columns:
            members[f"{name}: " * (len(columns) > 1) + (row[name] or _UNSAID)].add(person)
    return {group: frozenset(members[group]) for group in sorted(members)}
