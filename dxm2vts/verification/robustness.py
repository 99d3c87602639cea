"""How much worse verifiers enrolled in the studio get outside it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from dxm2vts import synthesis
from dxm2vts.corpus.backgrounds import outside_the_studio
from dxm2vts.corpus.sources import Corpus, Source
from dxm2vts.errors import InputError
from dxm2vts.synthesis import SEVERITIES, Recipe
from dxm2vts.synthesis.backgrounds import Backgrounds, named
from dxm2vts.synthesis.recipe import RecipeLike
from dxm2vts.verification.comparison import Comparison, aligned, percent
from dxm2vts.verification.damascening import Damascener
from dxm2vts.verification.evaluation import Evaluation, evaluate
from dxm2vts.verification.experiment import Experiment
from dxm2vts.verification.leak import backdrop_scores
from dxm2vts.verification.pictures import Batch
from dxm2vts.verification.protocol import Picture, Protocol
from dxm2vts.verification.scores import Scores

LEVELS = (1, 2, 3, 4, 5)
PAPER_DISTORTIONS = ("horizontal_blur", "vertical_blur", "zoom_blur", "affine_blur", "salt_and_pepper")
_DAMASCENED, _UNDISTORTED = "damascened", "undistorted"


@dataclass(frozen=True)
class Training:
    """One training of the methods, tested on studio pictures, under the recipe, and at each severity."""

    studio: Comparison
    damascened: Comparison
    # By distortion, method and "hter", "fa", "fr" or "eer": the rates at level 0, which is undistorted, to 5.
    curves: dict[str, dict[str, dict[str, list[float]]]]

    def as_dict(self) -> dict[str, Any]:
        return self.damascened.as_dict() | {"studio": self.studio.as_dict(), "curves": self.curves}


@dataclass(frozen=True)
class Robustness:
    recipe: Recipe
    studio_trained: Training
    retrained: Training | None
    leak: dict[str, Evaluation]  # By "before" and "after".
    doubtful_mattes: int
    examples: dict[str, Tensor] = field(repr=False)  # One test picture at each level of each distortion.

    @property
    def outcomes(self) -> dict[str, Training]:
        return {"trained in the studio": self.studio_trained} | (
            {"retrained": self.retrained} if self.retrained else {}
        )

    def as_dict(self) -> dict[str, Any]:
        return self.studio_trained.as_dict() | {
            "recipe": self.recipe.to_dict(),
            "retrained": self.retrained and self.retrained.as_dict(),
            "leak": {when: {"eer": each.eer, "eer_interval": each.eer_interval} for when, each in self.leak.items()},
            "doubtful_mattes": self.doubtful_mattes,
        }

    def tables(self) -> dict[str, list[list[str]]]:
        """The figures in percent, as rows of text under titles."""
        first = self.studio_trained
        columns = {"studio": first.studio, "damascened": first.damascened}
        columns |= {"damascened, retrained": self.retrained.damascened} if self.retrained else {}
        rows = [
            [name, *(percent(c[name].hter, c[name].hter_interval) for c in columns.values())]
            for name in first.studio.results
        ]
        tables = {"Test HTER in %": [["", *columns], *rows]}
        for training, outcome in self.outcomes.items():
            rows = [
                [f"{distortion}, {method}", *map(percent, rates["hter"])]
                for distortion, methods in outcome.curves.items()
                for method, rates in methods.items()
            ]
            if rows:
                tables[f"Test HTER in % by severity, {training}"] = [["", "0", *map(str, LEVELS)], *rows]
        rows = [[f"{when} damascening", percent(each.eer, each.eer_interval)] for when, each in self.leak.items()]
        return tables | {"Leak check: verifying by the backdrop alone (50% is chance)": [["", "EER in %"], *rows]}

    def __str__(self) -> str:
        parts = [f"Thresholds from studio pictures, tested on damascened ones\n{self.studio_trained.damascened}"]
        parts += [f"{title}\n{aligned(rows)}" for title, rows in self.tables().items()]
        parts += [f"{self.doubtful_mattes} doubtful mattes were used."] * bool(self.doubtful_mattes)
        return "\n\n".join(parts)


def measure_robustness(
    experiment: Experiment,
    backgrounds: Backgrounds | None,
    recipe: RecipeLike = "clean",
    *,
    distortions: Sequence[str] | None = None,
    retrain: bool = False,
    force: bool = False,
    per_client: bool = False,
    resamples: int = 1000,
    seed: int = 0,
) -> Robustness:
    """Enrol and fix the thresholds on studio pictures, and test on damascened ones.

    `distortions` are those to vary; by default the recipe's own, or else the paper's five. `retrain` repeats it all
    with damascened copies added to the training set and a damascened evaluation set, on half of the backgrounds, and
    keeps the other half for testing. `force` accepts doubtful mattes.
    """
    recipe, protocol = Recipe.load(recipe), experiment.protocol
    distortions = _distortions_of(recipe) if distortions is None else distortions
    conditions: dict[Any, Recipe] = {_DAMASCENED: recipe} | ({_UNDISTORTED: Recipe.load({})} if distortions else {})
    conditions |= {(name, level): synthesis.severity(name, level) for name in distortions for level in LEVELS}
    faces = Corpus(Path(), [Source(picture.name, str(picture.path)) for picture in protocol.pictures])
    pool = (
        None if backgrounds is None else synthesis.BackgroundPool(outside_the_studio(dict(named(backgrounds)), faces))
    )
    for_training, for_testing = _share_out(pool, retrain)
    options: dict[str, Any] = {"per_client": per_client, "resamples": resamples, "seed": seed}

    with TemporaryDirectory(prefix="dxm2vts-") as scratch:
        damascene = Damascener(pool, seed, Path(scratch))
        doubtful = 0 if pool is None else damascene.key(experiment.read(protocol.pictures), force)

        def damascened(pictures: Sequence[Picture], among: Sequence[str] | None) -> Iterator[Batch]:
            return (damascene(batch, recipe, among) for batch in experiment.read(pictures))

        def tested(evaluation: Mapping[str, Scores]) -> Training:
            studio, matrices = [], defaultdict(list)
            for batch in experiment.read(protocol.test):
                studio.append(experiment.verifier.score(batch))
                mattes = damascene.mattes(batch)
                for name, condition in conditions.items():
                    matrices[name].append(experiment.verifier.score(damascene(batch, condition, for_testing, mattes)))
            return Training(
                Comparison.of(evaluation, experiment.test_scores(studio), **options),
                Comparison.of(evaluation, experiment.test_scores(matrices.pop(_DAMASCENED)), **options),
                _curves(
                    evaluation, {n: experiment.test_scores(m) for n, m in matrices.items()}, distortions, per_client
                ),
            )

        studio_trained = tested(
            experiment.train(experiment.read(protocol.training), experiment.read(protocol.evaluation))
        )
        retrained = None
        if retrain:
            both = chain(experiment.read(protocol.training), damascened(protocol.training, for_training))
            retrained = tested(experiment.train(both, damascened(protocol.evaluation, for_training)))
        corpora = {"before": experiment.read(protocol.pictures), "after": damascened(protocol.pictures, None)}
        leak = {
            when: evaluate(backdrop_scores(protocol, batches, when), resamples=resamples, seed=seed)
            for when, batches in corpora.items()
        }
        [example] = experiment.read(protocol.test[:1])
        examples = {
            name: torch.cat([damascene(example, conditions[key], for_testing).frames.cpu() for key in _levels_of(name)])
            for name in distortions
        }
    return Robustness(recipe, studio_trained, retrained, leak, doubtful, examples)


def pictures_to_read(protocol: Protocol, keyed: bool, retrain: bool) -> int:
    """The total of what `measure_robustness` reports as progress."""
    return len(protocol.pictures) * (3 + keyed + retrain) + retrain * len(protocol.training) + 1


def _distortions_of(recipe: Recipe) -> Sequence[str]:
    keys = {key for part in (recipe.values, *recipe.values.get("one_of", ())) for key in part}
    return [name for name in SEVERITIES if name in keys] or PAPER_DISTORTIONS


def _levels_of(distortion: str) -> list[Any]:
    return [_UNDISTORTED, *((distortion, level) for level in LEVELS)]


def _share_out(pool: synthesis.BackgroundPool | None, retrain: bool) -> tuple[Sequence[str] | None, ...]:
    if pool is None or not retrain:
        return None, None
    if len(pool.names) < 2:
        raise InputError("retraining needs two backgrounds or more, so that those tested on are new to the models")
    return pool.names[1::2], pool.names[::2]


def _curves(
    evaluation: Mapping[str, Scores], tests: Mapping[Any, Mapping[str, Scores]], names: Sequence[str], per_client: bool
) -> dict[str, dict[str, dict[str, list[float]]]]:
    def curve(distortion: str, method: str) -> dict[str, list[float]]:
        rates = defaultdict(list)
        for key in _levels_of(distortion):
            test = evaluate(evaluation[method], tests[key][method], per_client=per_client, resamples=0)
            errors = test.curves["test"].at(test.fae_eq_fre.threshold)
            for rate, value in (
                ("hter", errors.hter),
                ("fa", errors.fa),
                ("fr", errors.fr),
                ("eer", test.curves["test"].eer),
            ):
                rates[rate].append(value)
        return dict(rates)

    return {name: {method: curve(name, method) for method in evaluation} for name in names}
