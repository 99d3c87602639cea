"""Running methods under a protocol."""

import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend.device import choose_device
from dxm2vts.errors import InputError, counted, grouped, some
from dxm2vts.files import PathLike
from dxm2vts.media import Decoding
from dxm2vts.reports.text import file_name
from dxm2vts.trials.stage import AS_STORED
from dxm2vts.verification.comparison import FUSION, Comparison
from dxm2vts.verification.fusion import Fusion, check_rule
from dxm2vts.verification.methods import METHODS, MethodLike, make_method
from dxm2vts.verification.methods.base import Method
from dxm2vts.verification.methods.embedding import Embedding
from dxm2vts.verification.pairs import PairList, read_pairs
from dxm2vts.verification.pictures import Batch, PictureReader
from dxm2vts.verification.protocol import Picture, Protocol
from dxm2vts.verification.scores import Scores
from dxm2vts.verification.verifier import Verifier

Matrices = Mapping[str, np.ndarray]  # Each method's scores, (probes, clients).
FEWEST_IN_COHORT = 8
FACES_SHOWN = 12
_PAIRS_SURVEYED = 600


class Experiment:
    """Methods under a protocol. The name "fusion" fuses the other methods, or all the contest's if it stands alone.

    `registration` is "auto", "arcface", "none" or, the default where a folder of `eyes` is given, "eyes". A clip gives
    so many evenly spaced `frames`, and `pool` is "embeddings" or "scores". `cohort` standardises each probe's scores
    over the clients, as fusion always does. `progress` is told of every batch of pictures read.

    >>> Experiment(Protocol.load("clips"), network, registration="arcface", frames=8).run()["network"].tar_at_far
    """

    def __init__(
        self,
        protocol: Protocol,
        methods: MethodLike | Sequence[MethodLike] = FUSION,
        *,
        eyes: PathLike | None = None,
        registration: str | None = None,
        normalisation: str | None = None,
        frames: int = 1,
        pool: str | None = None,
        decoding: Decoding = AS_STORED,
        cohort: bool = False,
        rule: str = "logistic",
        device: str | torch.device = "auto",
        progress: Callable[[int], None] = lambda pictures: None,
    ) -> None:
        check_rule(rule)
        registration = registration or ("auto" if eyes is None else "eyes")
        if registration != "arcface" and (registration == "eyes") != (eyes is not None):
            raise InputError("the registration 'eyes' needs a folder of eye positions; only 'arcface' takes one too")
        if frames < 1 or (pool and frames == 1):
            raise InputError(f"frames: expected {'2 or more to pool' if pool else '1 or more'}, got {frames}")
        self._cohort, self._rule, self._progress = cohort, rule, progress
        self.methods, self._fuses = _by_name(methods, normalisation)
        self._adopt(protocol)
        self.reader = PictureReader(protocol.pictures, eyes, choose_device(device), frames, decoding, registration)
        studio = protocol.training
        studio = studio[:: -(-len(studio) // _PAIRS_SURVEYED)] if isinstance(protocol, PairList) else studio
        self.verifier = Verifier(self.methods, registration, self.reader(studio), pool)

    def _adopt(self, protocol: Protocol) -> None:
        is_trained = not self._fuses and all(isinstance(method, Embedding) for method in self.methods.values())
        if isinstance(protocol, PairList) and (self._cohort or not is_trained):
            raise InputError(
                "a list of pairs has no training set: give --method module:name, without fusion or --cohort"
            )
        if self._cohort and len(protocol.clients) < FEWEST_IN_COHORT:
            raise InputError(f"a cohort needs {FEWEST_IN_COHORT} clients, and there are {len(protocol.clients)}")
        self.protocol = protocol

    def without(self, pictures: Collection[Picture]) -> "Experiment":
        other = copy.copy(self)
        other._adopt(self.protocol.without(pictures))
        return other

    def run(self, **options: Any) -> Comparison:
        """Train, fix the thresholds and test. `options` are `per_client`, `resamples` and `seed`, as in `evaluate`."""
        protocol = self.protocol
        evaluation = self.train(self.read(protocol.training), self.read(protocol.evaluation))
        tested = () if isinstance(protocol, PairList) else protocol.test  # Pairs are measured already.
        return self.compare(evaluation, [self.score(batch) for batch in self.read(tested)], **options)

    @property
    def notes(self) -> list[str]:
        """What the user might not expect of the pictures read so far."""
        notes = [*self.protocol.notes, *grouped(self.reader.notes)]
        if faceless := sorted(self.verifier.faceless):
            count = counted(len(faceless), "picture")
            notes.append(
                f"no face was found in {count}, under some condition, so the whole was used: {some(faceless, 3)}"
            )
        return notes

    def read(self, pictures: Sequence[Picture]) -> Iterator[Batch]:
        for batch in self.reader(pictures):
            yield batch
            self._progress(len(batch.pictures))

    def score(self, batch: Batch) -> Matrices:
        return {name: self.protocol.needed(batch.pictures, own) for name, own in self.verifier.score(batch).items()}

    def faces(self, change: Callable[[Batch], Batch] = lambda batch: batch) -> dict[str, Tensor]:
        """Some test faces as each method gets them after a `change` of the pictures: uint8 (N, 3, h, w)."""
        test, parts = self.protocol.test, defaultdict(list)
        for batch in map(change, self.reader(test[:: -(-len(test) // FACES_SHOWN)])):
            for name, faces in self.verifier.faces(batch).items():
                parts[name].append(faces[batch.middles].cpu())
        return {name: torch.cat(faces) for name, faces in parts.items()}

    def train(self, training: Iterable[Batch], evaluation: Iterable[Batch]) -> dict[str, Scores]:
        """Enrol the clients, train the fusion, and give the evaluation scores. A picture may come several times."""
        self.verifier.enrol(training, self.protocol)
        probes: list[Picture] = []
        parts = []
        for batch in evaluation:
            probes += batch.pictures
            parts.append(self.score(batch))
        scores, experts = self._claims_scores(probes, parts)
        if self._fuses:
            self._fusion = Fusion(experts, self._rule)
            scores[FUSION] = self._fusion(experts)
        return scores

    def test_scores(self, parts: Iterable[Matrices], identifying: bool = False) -> dict[str, Scores]:
        """The test claims' scores, from `score` of the test pictures."""
        scores, experts = self._claims_scores(self.protocol.test, parts, identifying)
        return scores | ({FUSION: self._fusion(experts)} if self._fuses else {})

    def compare(self, evaluation: Mapping[str, Scores], parts: Sequence[Matrices], **options: Any) -> Comparison:
        """The whole result, from the evaluation scores and `score` of the test pictures."""
        if isinstance(self.protocol, PairList):
            options["folds"] = self.protocol.folds
        else:
            options["identification"] = self.test_scores(parts, identifying=True)
        test = self.test_scores(parts) if parts else {}
        comparison = Comparison.of(evaluation, test, groups=self.protocol.groups, **options)
        comparison.notes.extend(self.notes)
        return comparison

    def _claims_scores(
        self, probes: Sequence[Picture], parts: Iterable[Matrices], identifying: bool = False
    ) -> tuple[dict[str, Scores], list[Scores]]:
        """Each method's scores as reported, and as fused."""
        rows = defaultdict(list)
        for part in parts:
            for name, matrix in part.items():
                rows[name].append(matrix)
        claims = self.protocol.claims(probes, identifying)
        raw = {name: np.concatenate(each) for name, each in rows.items()}
        relative = {name: claims.scored(_against_cohort(matrix), name) for name, matrix in raw.items()}
        reported = relative if self._cohort else {name: claims.scored(matrix, name) for name, matrix in raw.items()}
        return reported, list(relative.values())


def verify(
    faces: PathLike | Protocol,
    methods: MethodLike | Sequence[MethodLike] = FUSION,
    *,
    pairs: PathLike | None = None,
    groups: PathLike | None = None,
    per_client: bool = False,
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Run methods on a protocol, or on a folder of faces: in Configuration I, or on a list of `pairs`.

    `groups` is as in `Protocol.load`, and `options` are those of `Experiment`.

    >>> verify("lfw", network, pairs="pairs.txt", registration="arcface").accuracy
    """
    if isinstance(faces, Protocol):
        if pairs or groups:
            raise InputError("pairs and groups go with a folder; a protocol has its own")
        protocol = faces
    else:
        protocol = read_pairs(faces, pairs, groups=groups) if pairs else Protocol.load(faces, seed=seed, groups=groups)
    return Experiment(protocol, methods, **options).run(per_client=per_client, resamples=resamples, seed=seed)


def _against_cohort(matrix: np.ndarray) -> np.ndarray:
    """A poor picture matches everyone badly: what counts is how far one client stands out from the rest."""
    if matrix.shape[1] < FEWEST_IN_COHORT:
        return matrix
    centred = matrix - matrix.mean(axis=1, keepdims=True, dtype=np.float64)
    return centred / centred.std(axis=1, keepdims=True).clip(min=1e-12)


def _by_name(methods: MethodLike | Sequence[MethodLike], normalisation: str | None) -> tuple[dict[str, Method], bool]:
    """The methods under names fit for files, and whether they are to be fused."""
    wanted: list[Any] = list(methods) if isinstance(methods, list | tuple) else [methods]
    experts = [each for each in wanted if not (isinstance(each, str) and each.lower() == FUSION)]
    fuses = len(experts) < len(wanted)
    named: dict[str, Method] = {}
    for expert in dict.fromkeys(experts or METHODS):
        method = make_method(expert, normalisation)
        name = file_name(expert if isinstance(expert, str) else method.name)
        name = name.lower() if name.lower() in METHODS else name
        named[f"{name}-{len(named) + 1}" if name in (*named, FUSION) else name] = method
    if fuses and len(named) < 2:
        raise InputError("fusion needs two other methods or more; alone, it fuses all the contest's")
    return named, fuses
