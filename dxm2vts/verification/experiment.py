"""Running methods under a protocol."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from dxm2vts.backend.device import choose_device
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.verification.comparison import FUSION, Comparison
from dxm2vts.verification.fusion import Fusion, check_rule
from dxm2vts.verification.methods import METHODS, MethodLike, make_method
from dxm2vts.verification.methods.base import Method
from dxm2vts.verification.pictures import Batch, PictureReader
from dxm2vts.verification.protocol import Picture, Protocol
from dxm2vts.verification.scores import Scores
from dxm2vts.verification.verifier import Verifier

Matrices = Mapping[str, np.ndarray]  # Each method's scores, (probes, clients).
FEWEST_IN_COHORT = 8


class Experiment:
    """Methods under a protocol. The name "fusion" fuses the other methods, or all the contest's if it stands alone.

    `registration` is "auto", "none" or, the default where a folder of `eyes` is given, "eyes". `cohort` standardises
    each probe's scores over the clients, as fusion always does. `progress` is told of every batch of pictures read.
    """

    def __init__(
        self,
        protocol: Protocol,
        methods: MethodLike | Sequence[MethodLike] = FUSION,
        *,
        eyes: PathLike | None = None,
        registration: str | None = None,
        normalisation: str | None = None,
        cohort: bool = False,
        rule: str = "logistic",
        device: str | torch.device = "auto",
        progress: Callable[[int], None] = lambda pictures: None,
    ) -> None:
        check_rule(rule)
        registration = registration or ("auto" if eyes is None else "eyes")
        if (registration == "eyes") != (eyes is not None):
            raise InputError("a folder of eye positions goes with the registration 'eyes', and only with that")
        if cohort and len(protocol.clients) < FEWEST_IN_COHORT:
            raise InputError(f"a cohort needs {FEWEST_IN_COHORT} clients, and there are {len(protocol.clients)}")
        self.protocol, self._cohort, self._rule, self._progress = protocol, cohort, rule, progress
        self.methods, self._fuses = _by_name(methods, normalisation)
        self._reader = PictureReader(protocol.pictures, eyes, choose_device(device))
        self.verifier = Verifier(self.methods, registration, self._reader(protocol.training))

    def run(self, **options: Any) -> Comparison:
        """Train, fix the thresholds and test. `options` are those of `evaluate`."""
        evaluation = self.train(self.read(self.protocol.training), self.read(self.protocol.evaluation))
        return Comparison.of(
            evaluation, self.test_scores(map(self.verifier.score, self.read(self.protocol.test))), **options
        )

    def read(self, pictures: Sequence[Picture]) -> Iterator[Batch]:
        for batch in self._reader(pictures):
            yield batch
            self._progress(len(batch.pictures))

    def train(self, training: Iterable[Batch], evaluation: Iterable[Batch]) -> dict[str, Scores]:
        """Enrol the clients, train the fusion, and give the evaluation scores. A picture may come several times."""
        self.verifier.enrol(training, self.protocol.clients)
        probes: list[Picture] = []
        parts = []
        for batch in evaluation:
            probes += batch.pictures
            parts.append(self.verifier.score(batch))
        scores, experts = self._claims_scores(probes, parts)
        if self._fuses:
            self._fusion = Fusion(experts, self._rule)
            scores[FUSION] = self._fusion(experts)
        return scores

    def test_scores(self, parts: Iterable[Matrices]) -> dict[str, Scores]:
        """The test claims' scores, from the verifier's scores of the test pictures."""
        scores, experts = self._claims_scores(self.protocol.test, parts)
        return scores | ({FUSION: self._fusion(experts)} if self._fuses else {})

    def _claims_scores(
        self, probes: Sequence[Picture], parts: Iterable[Matrices]
    ) -> tuple[dict[str, Scores], list[Scores]]:
        """Each method's scores as reported, and as fused."""
        rows = defaultdict(list)
        for part in parts:
            for name, matrix in part.items():
                rows[name].append(matrix)
        claims = self.protocol.claims(probes)
        raw = {name: np.concatenate(each) for name, each in rows.items()}
        relative = {name: claims.scored(_against_cohort(matrix), name) for name, matrix in raw.items()}
        reported = relative if self._cohort else {name: claims.scored(matrix, name) for name, matrix in raw.items()}
        return reported, list(relative.values())


def verify(
    faces: PathLike | Protocol,
    methods: MethodLike | Sequence[MethodLike] = FUSION,
    *,
    per_client: bool = False,
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Run methods on a protocol, or on a folder of faces in Configuration I. `options` are those of `Experiment`."""
    protocol = faces if isinstance(faces, Protocol) else Protocol.load(faces, seed=seed)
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
        name = re.sub(r"[^\w.-]+", "-", expert if isinstance(expert, str) else method.name).strip("-")
        name = name.lower() if name.lower() in METHODS else name
        named[f"{name}-{len(named) + 1}" if name in (*named, FUSION) else name] = method
    if fuses and len(named) < 2:
        raise InputError("fusion needs two other methods or more; alone, it fuses all the contest's")
    return named, fuses
