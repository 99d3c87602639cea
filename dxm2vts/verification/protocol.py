"""Which pictures train the models, which fix the thresholds, and which test them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from dxm2vts.corpus.sources import find_corpus
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.verification import lausanne
from dxm2vts.verification.scores import Identities, Scores

XM2VTS_NAMES = "{person}_{session}_{shot}"
FEWEST_PEOPLE, FEWEST_PICTURES = 4, 3
_AFTER_SHOT = re.compile(r"(\.v\d+)?(\.frames/[^/]+|\.[^./]+)$")  # a build's variant, and a frame or a suffix


@dataclass(frozen=True)
class Picture:
    """A still, or a clip that stands for its middle frame."""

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

    @classmethod
    def load(
        cls,
        folder: PathLike,
        name: str = "I",
        *,
        seed: int = 0,
        pattern: str = XM2VTS_NAMES,
        without: PathLike | None = None,
    ) -> "Protocol":
        """Lay a configuration over a folder, `without` a part of it that holds no faces, such as the backgrounds.

        "lausanne-I" and "lausanne-II" use the XM2VTS lists, on files named by `pattern`. "split-I" and "split-II" draw
        the same design from `seed`, on one subfolder per person. "I" and "II" choose between those by the file names.
        """
        parts = re.fullmatch(r"(?:(LAUSANNE|SPLIT)-?)?(I|II|1|2)", name.upper())
        if not parts:
            raise InputError(f"unknown protocol {name!r}: choose I or II, alone or after lausanne- or split-")
        folder, configuration = Path(folder), {"1": "I", "2": "II"}.get(parts[2], parts[2])
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder of faces")
        corpus = find_corpus(folder, [without] if without else [])
        files = [folder / source.name for source in corpus.sources]
        named = _named_shots(files, pattern)
        if parts[1] == "LAUSANNE" or (parts[1] is None and (pattern != XM2VTS_NAMES or len(named) > len(files) / 4)):
            return _lausanne(folder, named, configuration, pattern)
        return _split(folder, files, configuration, seed)

    @property
    def pictures(self) -> tuple[Picture, ...]:
        return self.training + self.evaluation + self.test

    def claims(self, probes: Sequence[Picture]) -> "Claims":
        return Claims(self.clients, probes)


class Claims:
    """The claims that some probes make."""

    def __init__(self, clients: Sequence[str], probes: Sequence[Picture]) -> None:
        people = {name: index for index, name in enumerate(dict.fromkeys([*clients, *(p.person for p in probes)]))}
        true = np.array([people[probe.person] for probe in probes])
        probe, claimed = np.nonzero((true[:, None] == np.arange(len(clients))) | (true[:, None] >= len(clients)))
        self.identities = Identities(list(people), claimed, true[probe], [each.name for each in probes], probe)
        self.genuine = claimed == true[probe]

    def scored(self, matrix: np.ndarray, source: str) -> Scores:
        """Pick the claims' scores out of (probes, clients)."""
        values = matrix[self.identities.probe, self.identities.claimed].astype(np.float64)
        return Scores(values, self.genuine, self.identities, source)


def _assemble(
    name: str, clients: _ClientPictures, evaluation_impostors: Iterable[Picture], test_impostors: Iterable[Picture]
) -> Protocol:
    training, evaluation, test = (tuple(p for sets in clients.values() for p in sets[index]) for index in range(3))
    return Protocol(name, tuple(clients), training, (*evaluation, *evaluation_impostors), (*test, *test_impostors))


def _named_shots(files: list[Path], pattern: str) -> dict[tuple[str, int, int], list[Path]]:
    expression = re.escape(pattern)
    for field, digits in (("person", r"\d{3}"), ("session", "[1-4]"), ("shot", "[12]")):
        if f"{{{field}}}" not in pattern:
            raise InputError(f"the file name pattern {pattern!r} lacks {{{field}}}")
        token = re.escape(f"{{{field}}}")
        expression = expression.replace(token, f"(?P<{field}>{digits})", 1).replace(token, f"(?P={field})")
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


def _split(folder: Path, files: list[Path], configuration: str, seed: int) -> Protocol:
    def lot(name: str) -> bytes:
        """Unlike a random generator's, this order is the same in every release of every library."""
        return hashlib.sha256(f"{seed}/{name}".encode(errors="surrogateescape")).digest()

    def client_sets(person: str) -> list[list[Picture]]:
        """Copies of one shot stay together, or a model would be tested on what it was trained on."""
        drawn = sorted(shots[person].values(), key=lambda copies: lot(copies[0].name))
        return [list(chain(*part)) for part in _cut(drawn, *lausanne.CLIENT_SHOTS[configuration])]

    shots: dict[str, dict[str, list[Picture]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        if len((relative := file.relative_to(folder)).parts) > 1:
            picture = Picture(relative.parts[0], file, relative.as_posix())
            shots[picture.person][_AFTER_SHOT.sub("", picture.name)].append(picture)
    if len(shots) < FEWEST_PEOPLE:
        lone = f"; are they in {folder / min(shots)}?" if len(shots) == 1 else ""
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
