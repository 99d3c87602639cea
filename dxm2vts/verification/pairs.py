"""Lists of pairs of pictures, such as LFW's and VoxCeleb's, as a protocol."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dxm2vts.corpus.sources import Corpus
from dxm2vts.corpus.tables import Line, Table
from dxm2vts.errors import InputError, counted, some
from dxm2vts.files import PathLike
from dxm2vts.verification.groups import FOLDERS, groups_of
from dxm2vts.verification.protocol import Claims, Picture, Protocol, faces_in
from dxm2vts.verification.score_files import IS_GENUINE
from dxm2vts.verification.scores import Identities

_FOLDS = 10
_Listed = tuple[int, int, bool | None]  # two pictures by their numbers, and whether the line calls them one person


@dataclass(frozen=True)
class PairList(Protocol):
    """The first picture of a pair is enrolled as a client of its own, and the second claims to be that one.

    The second pictures are both the evaluation and the test set: the same pairs, in the studio and outside it.
    """

    pairs: tuple[tuple[Picture, Picture], ...] = ()
    folds: int = _FOLDS

    def __str__(self) -> str:
        return f"the {len(self.pairs):,} pairs of {self.name}"

    def client_of(self, training: Picture) -> str:
        return training.name

    def without(self, pictures: Collection[Picture]) -> "PairList":
        return self.of([pair for pair in self.pairs if pair[0] not in pictures and pair[1] not in pictures])

    def of(self, pairs: Sequence[tuple[Picture, Picture]]) -> "PairList":
        if len({first.person == second.person for first, second in pairs}) < 2:
            raise InputError(f"{self.name}: needs pairs of one person, and pairs of two people")
        first, second = (tuple(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
        clients = tuple(picture.name for picture in first)
        return replace(self, clients=clients, training=first, evaluation=second, test=second, pairs=tuple(pairs))

    @cached_property
    def _claimed(self) -> dict[Picture, dict[int, int]]:
        """For each second picture, the clients that it claims, each with its column among those needed."""
        client, claimed = {p: n for n, p in enumerate(self.training)}, defaultdict[Picture, dict[int, int]](dict)
        for first, second in self.pairs:
            claimed[second].setdefault(client[first], len(claimed[second]))
        return claimed

    @cached_property
    def _most_claims(self) -> int:
        return max(map(len, self._claimed.values()))

    def needed(self, probes: Sequence[Picture], matrix: np.ndarray) -> np.ndarray:
        columns = np.array([np.resize(list(self._claimed[probe]), self._most_claims) for probe in probes])
        return np.take_along_axis(matrix, columns, axis=1)

    def claims(self, probes: Sequence[Picture], identifying: bool = False) -> Claims:
        people = {name: number for number, name in enumerate(dict.fromkeys(each.person for each in self.pictures))}
        row, client = ({picture: number for number, picture in enumerate(part)} for part in (probes, self.training))
        claimed, true, probe, columns = np.array(
            [(people[a.person], people[b.person], row[b], self._claimed[b][client[a]]) for a, b in self.pairs]
        ).T
        return Claims(Identities(list(people), claimed, true, [each.name for each in probes], probe), columns)


def read_pairs(
    folder: PathLike,
    pairs: PathLike,
    *,
    without: PathLike | None = None,
    groups: PathLike | None = None,
    frame_folders: bool = False,
) -> PairList:
    """The pairs that a list makes of the pictures in `folder`. The other arguments are those of `Protocol.load`.

    A line names two pictures, with a label such as 1 or 0 unless their folders tell; or it is in LFW's form.

    >>> Experiment(read_pairs("lfw", "pairs.txt"), network).run()
    """
    corpus, path = faces_in(Path(folder), without, frame_folders), Path(pairs)
    find, listed, folds = corpus.index(), dict[int, _Listed](), _FOLDS
    for line in Table(path, lambda cell: bool(find(cell) or find(f"{cell}_0001"))).lines():
        cells = [cell for cell in line.cells if cell]
        try:
            listed[line.number] = _pair(cells, find, corpus)
        except LookupError as error:
            is_count = len(cells) < 3 and all(map(str.isdecimal, cells))  # LFW's first line: folds, and pairs in each
            if listed or not (is_count or _is_header(line, find)):
                raise InputError(f"{path}, line {line.number}: {error.args[0]}") from error
            folds = max(2, int(cells[0])) if is_count and len(cells) == 2 else folds
    if not listed:
        raise InputError(f"{path}: names no pair of pictures, such as {corpus.sources[0].name}")
    pictures = {
        number: Picture(person, Path(folder, name := corpus.sources[number].name), name)
        for number, person in _people(path, corpus, listed, 1 + (groups == FOLDERS)).items()
    }
    if idle := [source.name for number, source in enumerate(corpus.sources) if number not in pictures]:
        corpus.notes.append(f"{folder}: {counted(len(idle), 'picture')} in no pair, and not used: {some(idle)}")
    members = groups_of(list(pictures.values()), groups)
    empty = PairList(path.name, (), (), (), (), members, tuple(corpus.notes), folds=folds)
    return empty.of([(pictures[first], pictures[second]) for first, second, _ in listed.values()])


def _is_header(line: Line, find: Callable[[str], list[int]]) -> bool:
    return not any(find(cell) or cell.isdecimal() or "/" in cell or Path(cell).suffix for cell in line.cells)


def _pair(cells: list[str], find: Callable[[str], list[int]], corpus: Corpus) -> _Listed:
    def one(name: str) -> int:
        if len(found := find(name)) != 1:
            rivals = some([corpus.sources[number].name for number in found], 2)
            raise LookupError(f"{name!r:.80} could be {rivals}" if found else f"{name!r:.80} names no picture")
        return found[0]

    lfw = [*cells[:2], cells[0], cells[2]] if len(cells) == 3 else cells
    if len(lfw) == 4 and [cell.isdecimal() for cell in lfw] == [False, True] * 2 and not find(lfw[0]):
        return one(f"{lfw[0]}_{int(lfw[1]):04d}"), one(f"{lfw[2]}_{int(lfw[3]):04d}"), lfw[0] == lfw[2]
    if len(cells) == 2:
        return one(cells[0]), one(cells[1]), None
    if len(cells) == 3 and (labels := [place for place in (2, 0) if cells[place].lower() in IS_GENUINE]):
        first, second = cells[:2] if labels[0] else cells[1:]
        return one(first), one(second), IS_GENUINE[cells[labels[0]].lower()]
    raise LookupError(f"expected two pictures and a label such as 1 or 0, got {' '.join(cells)!r:.80}")


def _people(path: Path, corpus: Corpus, listed: dict[int, _Listed], least_depth: int) -> dict[int, str]:
    """Who each listed picture shows: by its folders if they bear the labels out, or else by the labels alone."""
    names = [source.name for source in corpus.sources]
    used = sorted({number for pair in listed.values() for number in pair[:2]})
    labelled = [pair for pair in listed.values() if pair[2] is not None]
    depths = range(least_depth, 1 + min(names[number].count("/") for number in used))
    for depth in depths if labelled else depths[::-1]:
        people = {number: "/".join(names[number].split("/")[:depth]) for number in used}
        if all((people[first] == people[second]) == same for first, second, same in labelled):
            return people
    if bare := [number for number, pair in listed.items() if pair[2] is None]:
        raise InputError(f"{path}, line {bare[0]}: needs a label such as 1 or 0, as folders do not tell people apart")
    first, second = np.array([pair[:2] for pair in labelled if pair[2]], int).reshape(-1, 2).T
    _, person = connected_components(coo_array((np.ones(len(first)), (first, second)), (len(names),) * 2), False)
    for number, (a, b, same) in listed.items():
        if not same and person[a] == person[b]:
            raise InputError(f"{path}, line {number}: by other lines, {names[a]} and {names[b]} are of one person")
    called = {person[number]: names[number] for number in reversed(used)}
    return {number: called[person[number]] for number in used}
