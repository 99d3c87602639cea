"""Which pictures train the models, which fix the thresholds, and which test them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from dxm2vts.corpus.sources import Corpus, find_corpus
from dxm2vts.errors import InputError, some
from dxm2vts.files import PathLike
from dxm2vts.verification import lausanne
from dxm2vts.verification.breakdown import Groups
from dxm2vts.verification.groups import FOLDERS, groups_of
from dxm2vts.verification.scores import Identities, Scores

XM2VTS_NAMES = "{person}_{session}_{shot}"
FEWEST_PEOPLE, FEWEST_PICTURES = 4, 3
_AFTER_SHOT = re.compile(r"(\.v\d+)?(\.frames/[^/]+|\.[^./]+)$")  # a build's variant, and a frame or a suffix


@dataclass(frozen=True)
class Picture:
    """A still, or a clip."""

    person: str
    path: Path
    name: str  # The path below the folder of faces.


# Each client's pictures for training, evaluation and test.
_ClientPictures = Mapping[str, Sequence[Sequence[Picture]]]


@dataclass(frozen=True)
class Protocol:
    """In the evaluation and test sets a client claims to be itself only, and anyone else to be every client."""

    name: str
    clients: tuple[str, ...]
    training: tuple[Picture, ...]
    evaluation: tuple[Picture, ...]
    test: tuple[Picture, ...]
    groups: Groups = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def load(
        cls,
        folder: PathLike,
        name: str = "I",
        *,
        seed: int = 0,
        pattern: str = XM2VTS_NAMES,
        without: PathLike | None = None,
        groups: PathLike | None = None,
        frame_folders: bool = False,
    ) -> "Protocol":
        """Lay a configuration over a folder, `without` a part of it that holds no faces, such as the backgrounds.

        "lausanne-I" and "lausanne-II" use the XM2VTS lists, on files named by `pattern`. "split-I" and "split-II" draw
        the same design from `seed`, on one subfolder per person. "I" and "II" choose between those by the file names.
        `groups` is a table of people, or "folders" where they lie in `group/person/`.

        >>> Protocol.load("faces", "split-II", groups="people.csv").clients
        """
        parts = re.fullmatch(r"(?:(LAUSANNE|SPLIT)-?)?(I|II|1|2)", name.upper())
        if not parts:
            raise InputError(f"unknown protocol {name!r}: choose I or II, alone or after lausanne- or split-")
        folder, configuration = Path(folder), {"1": "I", "2": "II"}.get(parts[2], parts[2])
        corpus, depth = faces_in(folder, without, frame_folders), 1 + (groups == FOLDERS)
        files = [folder / source.name for source in corpus.sources]
        named = _named_shots(files, pattern)
        if parts[1] == "LAUSANNE" or (parts[1] is None and (pattern != XM2VTS_NAMES or len(named) > len(files) / 4)):
            protocol = _lausanne(folder, named, configuration, pattern)
        else:
            protocol = _split(folder, files, configuration, seed, depth)
            if depth == 1 and all(picture.name.count("/") > 1 for picture in protocol.pictures):
                corpus.notes.append(
                    f"{folder}: each subfolder is taken for a person; for groups, use --groups {FOLDERS}"
                )
        used = {picture.name for picture in protocol.pictures}
        if idle := [source.name for source in corpus.sources if source.name not in used]:
            corpus.notes.append(f"{folder}: not in the protocol {protocol.name}, and not used: {some(idle)}")
        return replace(protocol, groups=groups_of(protocol.pictures, groups), notes=tuple(corpus.notes))

    @property
    def pictures(self) -> tuple[Picture, ...]:
        return tuple(dict.fromkeys(self.training + self.evaluation + self.test))

    def __str__(self) -> str:
        return f"protocol {self.name}, {len(self.clients)} clients, {len(self.training)} training pictures"

    def client_of(self, training: Picture) -> str:
        return training.person

    def without(self, pictures: Collection[Picture]) -> "Protocol":
        """Everyone else keeps their place. A client who has no training picture left goes altogether."""
        enrolled = {picture.person for picture in self.training if picture not in pictures}
        gone = set(self.clients) - enrolled
        training, evaluation, test = (
            tuple(picture for picture in part if picture not in pictures and picture.person not in gone)
            for part in (self.training, self.evaluation, self.test)
        )
        for name, part in (("evaluation", evaluation), ("test", test)):
            if len(enrolled) < 2 or len({picture.person in enrolled for picture in part}) < 2:
                raise InputError(f"without the {len(pictures)} doubtful pictures, too few are left in the {name} set")
        clients = tuple(client for client in self.clients if client in enrolled)
        return replace(self, clients=clients, training=training, evaluation=evaluation, test=test)

    def needed(self, probes: Sequence[Picture], matrix: np.ndarray) -> np.ndarray:
        """What `claims` needs of the scores (probes, clients)."""
        return matrix

    def claims(self, probes: Sequence[Picture], identifying: bool = False) -> "Claims":
        """To be `identifying`, each client's picture claims every client, and impostors claim nobody."""
        count = len(self.clients)
        people = {name: index for index, name in enumerate(dict.fromkeys([*self.clients, *(p.person for p in probes)]))}
        true = np.array([people[probe.person] for probe in probes])
        is_own, is_client = true[:, None] == np.arange(count), true[:, None] < count
        probe, claimed = np.nonzero(is_own | (is_client if identifying else ~is_client))
        return Claims(Identities(list(people), claimed, true[probe], [each.name for each in probes], probe), claimed)


@dataclass(frozen=True)
class Claims:
    """The claims that some probes make, and the column of each in its probe's row of scores."""

    identities: Identities
    columns: np.ndarray

    @property
    def genuine(self) -> np.ndarray:
        return self.identities.claimed == self.identities.true

    def scored(self, matrix: np.ndarray, source: str) -> Scores:
        values = matrix[self.identities.probe, self.columns].astype(np.float64)
        return Scores(values, self.genuine, self.identities, source)


def faces_in(folder: Path, without: PathLike | None, frame_folders: bool) -> Corpus:
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder of faces")
    return find_corpus(folder, [without] if without else [], frame_folders)


def _assemble(
    name: str, clients: _ClientPictures, evaluation_impostors: Iterable[Picture], test_impostors: Iterable[Picture]
) -> Protocol:
    training, evaluation, test = (tuple(p for sets in clients.values() for p in sets[index]) for index in range(3))
    return Protocol(name, tuple(clients), training, (*evaluation, *evaluation_impostors), (*test, *test_impostors))


def _named_shots(files: list[Path], pattern: str) -> dict[tuple[str, int, int], list[Path]]:
    expression = re.escape(pattern)
    for part, digits in (("person", r"\d{3}"), ("session", "[1-4]"), ("shot", "[12]")):
        if f"{{{part}}}" not in pattern:
            raise InputError(f"the file name pattern {pattern!r} lacks {{{part}}}")
        token = re.escape(f"{{{part}}}")
        expression = expression.replace(token, f"(?P<{part}>{digits})", 1).replace(token, f"(?P={part})")
    shots = defaultdict(list)
    for file in files:
        if match := re.search(f"(?:^|/){expression}$", file.with_suffix("").as_posix(), re.IGNORECASE):
            shots[match["person"], int(match["session"]), int(match["shot"])].append(file)
    return shots


def _lausanne(
    folder: Path, named: Mapping[tuple[str, int, int], list[Path]], configuration: str, pattern: str
) -> Protocol:
    def picture(person: str, session: int, shot: int) -> Picture:
        files = named.get((person, session, shot), [])
        if len(files) > 1:
            raise InputError(f"{files[0]} and {files[1]} are the same shot: keep one kind in the folder")
        if not files:
            wanted = pattern.replace("{person}", person).replace("{session}", str(session)).replace("{shot}", str(shot))
            raise InputError(
                f"{folder}: the Lausanne protocol needs the picture {wanted}; "
                f"for other people than XM2VTS's, use the protocol split-{configuration}"
            )
        return Picture(person, files[0], files[0].relative_to(folder).as_posix())

    sets = lausanne.CLIENT_SHOTS[configuration]
    return _assemble(
        f"lausanne-{configuration}",
        {client: [[picture(client, *shot) for shot in shots] for shots in sets] for client in lausanne.CLIENTS},
        (picture(person, *shot) for person in lausanne.EVALUATION_IMPOSTORS for shot in lausanne.SHOTS),
        (picture(person, *shot) for person in lausanne.TEST_IMPOSTORS for shot in lausanne.SHOTS),
    )


def _split(folder: Path, files: list[Path], configuration: str, seed: int, depth: int) -> Protocol:
    def lot(name: str) -> bytes:
        """Unlike a random generator's, this order is the same in every release of every library."""
        return hashlib.sha256(f"{seed}/{name}".encode(errors="surrogateescape")).digest()

    def client_sets(person: str) -> list[list[Picture]]:
        """Copies of one shot stay together, or a model would be tested on what it was trained on."""
        drawn = sorted(shots[person].values(), key=lambda copies: lot(copies[0].name))
        return [list(chain(*part)) for part in _cut(drawn, *lausanne.CLIENT_SHOTS[configuration])]

    shots: dict[str, dict[str, list[Picture]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        if len((relative := file.relative_to(folder)).parts) > depth:
            picture = Picture("/".join(relative.parts[:depth]), file, relative.as_posix())
            shots[picture.person][_AFTER_SHOT.sub("", picture.name)].append(picture)
    if len(shots) < FEWEST_PEOPLE:
        lone = f"; are they in {folder / min(shots)}?" if len(shots) == 1 else ""
        if depth > 1 or (len(shots) > 1 and all(name.count("/") > 1 for own in shots.values() for name in own)):
            lone = f"; --groups {FOLDERS} is for the layout group/person/picture"
        raise InputError(
            f"{folder}: needs a subfolder for each of {FEWEST_PEOPLE} people or more, and has {len(shots)}{lone}"
        )
    for person, own in shots.items():
        if len(own) < FEWEST_PICTURES:
            raise InputError(
                f"{folder / person}: too few pictures: a person needs {FEWEST_PICTURES}, and has {len(own)}"
            )

    groups = (lausanne.CLIENTS, lausanne.EVALUATION_IMPOSTORS, lausanne.TEST_IMPOSTORS)
    evaluation_impostors, clients, test_impostors = _cut(sorted(shots, key=lot), groups[1], groups[0], groups[2])
    return _assemble(
        f"split-{configuration}",
        {client: client_sets(client) for client in sorted(clients)},
        (picture for person in sorted(evaluation_impostors) for picture in chain(*shots[person].values())),
        (picture for person in sorted(test_impostors) for picture in chain(*shots[person].values())),
    )


def _cut(items: list, *models: Sequence) -> list[list]:
    """Three parts in the proportions of three models. The outer two are rounded, and none is empty."""
    first, _, last = (max(1, int(len(items) * len(model) / sum(map(len, models)) + 0.5)) for model in models)
    first = min(first, len(items) - last - 1)
    return [items[:first], items[first:-last], items[-last:]]
