"""How much worse verifiers enrolled in the studio get outside it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.reports.intervals import check_resamples
from dxm2vts.reports.sheet import thumbnail
from dxm2vts.reports.sweep import Sweep, in_words, levels_of, worst_of
from dxm2vts.reports.text import Rows, aligned, percent
from dxm2vts.synthesis import BackgroundPool, Recipe
from dxm2vts.synthesis.backgrounds import Backgrounds
from dxm2vts.synthesis.recipe import RecipeLike
from dxm2vts.verification.breakdown import figures_at
from dxm2vts.verification.comparison import Comparison
from dxm2vts.verification.damascening import Damascener
from dxm2vts.verification.evaluation import Evaluation, evaluate
from dxm2vts.verification.experiment import Experiment
from dxm2vts.verification.leak import CUES, leak_scores
from dxm2vts.verification.omissions import Omissions
from dxm2vts.verification.pairs import PairList
from dxm2vts.verification.pictures import Batch
from dxm2vts.verification.protocol import Picture, Protocol
from dxm2vts.verification.scores import Scores

# By distortion, method and figure, such as "hter": the values at level 0, which is undistorted, to 5.
Curves = dict[str, dict[str, dict[str, list[Any]]]]


@dataclass(frozen=True)
class Training:
    """One training of the methods, tested on studio pictures, under the recipe, and at each severity."""

    studio: Comparison
    damascened: Comparison
    curves: Curves

    def as_dict(self) -> dict[str, Any]:
        return self.damascened.as_dict() | {"studio": self.studio.as_dict(), "curves": self.curves}


@dataclass(frozen=True)
class Robustness:
    sweep: Sweep
    studio_trained: Training
    retrained: Training | None
    leak: dict[str, Evaluation]  # By "before" and "after", behind the name of one of `CUES`.
    doubtful_mattes: int  # that were used
    left_out: Omissions | None
    notes: list[str]
    examples: dict[str, Tensor] = field(repr=False)  # One test picture at each level of each distortion.
    faces: dict[str, Tensor] = field(repr=False)  # Damascened test faces, as each method gets them.

    @property
    def recipe(self) -> Recipe:
        return self.sweep.recipes[self.sweep.main]

    @property
    def worst_distortion(self) -> str | None:
        """By the main system's HTER."""
        first = self.studio_trained
        return worst_of({name: methods[first.damascened.main]["hter"] for name, methods in first.curves.items()})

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
            "left_out": self.left_out and asdict(self.left_out),
            "worst_distortion": self.worst_distortion,
        }

    def sentence(self) -> str:
        """The main system's result, and its worst distortion."""
        first, name = self.studio_trained, self.studio_trained.damascened.main
        after, before = first.damascened[name], first.studio[name]
        text = (
            f"Under the recipe {self.sweep.main}, {name} has a half total error rate (HTER) of "
            f"{percent(after.hter)}%, against {percent(before.hter)}% in the studio"
        )
        if worst := self.worst_distortion:
            text += (
                f"; the worst distortion is {in_words(worst, 5)}, at {percent(first.curves[worst][name]['hter'][5])}%"
            )
        return f"{text}."

    def hter_table(self) -> Rows:
        first = self.studio_trained
        columns = {"studio": first.studio, "damascened": first.damascened}
        columns |= {"damascened, retrained": self.retrained.damascened} if self.retrained else {}
        rows = [
            [name, *(percent(c[name].hter, c[name].hter_interval) for c in columns.values())]
            for name in first.studio.results
        ]
        return [["Test HTER in %", *columns], *rows]

    def severity_tables(self, intervals: bool = True) -> dict[str, Rows]:
        return {
            f"Test HTER in % by severity, {training}": [
                ["", *"012345"],
                *(
                    [
                        f"{distortion}, {name}",
                        *map(percent, own["hter"], own["hter_interval"] if intervals else [None] * 6),
                    ]
                    for distortion, methods in outcome.curves.items()
                    for name, own in methods.items()
                ),
            ]
            for training, outcome in self.outcomes.items()
            if outcome.curves
        }

    def leak_table(self) -> Rows:
        cells = {name: percent(each.eer, each.eer_interval) for name, each in self.leak.items()}
        rows = [
            [words, cells[f"{cue}before"], cells[f"{cue}after"]]
            for cue, words in CUES.items()
            if f"{cue}after" in cells
        ]
        return [["EER in %", "before damascening", "after damascening"], *rows]

    def __str__(self) -> str:
        tables = self.severity_tables(intervals=False)
        tables |= {"Leak check: verifying by one cue alone (50% is chance)": self.leak_table()}
        tables |= {"Left out for doubtful mattes": self.left_out.table()} if self.left_out else {}
        parts = [
            self.sentence(),
            f"Thresholds from studio pictures, tested on damascened ones\n{self.studio_trained.damascened}",
        ]
        parts += [aligned(self.hter_table()), *(f"{title}\n{aligned(rows)}" for title, rows in tables.items())]
        parts += [f"{self.doubtful_mattes} doubtful mattes were used."] * bool(self.doubtful_mattes)
        return "\n\n".join(parts)


def measure_robustness(
    experiment: Experiment,
    backgrounds: Backgrounds | None,
    recipe: RecipeLike = "clean",
    *,
    distortions: str | Sequence[str] | None = None,
    masks: PathLike | None = None,
    retrain: bool = False,
    force: bool = False,
    skip_doubtful: bool = False,
    per_client: bool = False,
    resamples: int = 1000,
    seed: int = 0,
) -> Robustness:
    """Enrol and fix the thresholds on studio pictures, and test on damascened ones.

    `distortions` are those to vary; by default the recipe's own, or else the paper's five. `retrain` repeats it all
    with damascened copies added to the training set and a damascened evaluation set, on half of the backgrounds, and
    keeps the other half for testing. `masks` is a folder of mattes. Doubtful ones stop the run, unless `force` accepts
    them or `skip_doubtful` leaves their pictures out.

    >>> measure_robustness(Experiment(Protocol.load("faces"), "svm"), "scenes", "webcam").worst_distortion
    """
    check_resamples(resamples)
    sweep, left_out = Sweep.of([recipe], distortions), None
    if len(sweep.recipes) > 1:
        raise InputError("recipe: verification takes one at a time")
    if (force and skip_doubtful) or (skip_doubtful and backgrounds is None):
        raise InputError("--skip-doubtful goes with --backgrounds, and not with --force")
    if retrain and isinstance(experiment.protocol, PairList):
        raise InputError("--retrain does not go with a list of pairs, which has no training set")
    conditions, whole = sweep.conditions, experiment.protocol
    damascener = Damascener(whole.pictures, experiment.reader, backgrounds, masks, seed)
    for_training, for_testing = _share_out(damascener.stage.pool, retrain)
    doubts = damascener.key()
    if doubts and skip_doubtful:
        experiment = experiment.without(doubts)
        left_out = Omissions.between(whole, experiment.protocol, doubts)
    elif doubts and not force:
        raise InputError(
            f"{next(iter(doubts.values()))}; {len(doubts)} of {len(whole.pictures)} are. "
            "Put hints beside those pictures, or use --skip-doubtful or --force"
        )
    protocol, main = experiment.protocol, conditions[sweep.main]
    options: dict[str, Any] = {"per_client": per_client, "resamples": resamples, "seed": seed}

    def damascened(
        pictures: Sequence[Picture], among: Sequence[str] | None, with_alpha: bool = False
    ) -> Iterator[Batch]:
        return (damascener.staging(batch, among, with_alpha)(main) for batch in experiment.read(pictures))

    def tested(evaluation: Mapping[str, Scores]) -> Training:
        studio, matrices = [], defaultdict(list)
        for batch in experiment.read(protocol.test):
            studio.append(experiment.score(batch))
            under = damascener.staging(batch, for_testing)
            for name, condition in conditions.items():
                matrices[name].append(experiment.score(under(condition)))
        tests = {key: experiment.test_scores(matrices[key]) for name in sweep.distortions for key in levels_of(name)}
        return Training(
            experiment.compare(evaluation, studio, **options),
            experiment.compare(evaluation, matrices[sweep.main], **options),
            _curves(evaluation, tests, sweep.distortions, **options),
        )

    studio_trained = tested(experiment.train(experiment.read(protocol.training), experiment.read(protocol.evaluation)))
    retrained = None
    if retrain:
        both = chain(experiment.read(protocol.training), damascened(protocol.training, for_training))
        retrained = tested(experiment.train(both, damascened(protocol.evaluation, for_training)))
    corpora = {
        "before": map(damascener.with_alpha, experiment.read(protocol.pictures)),
        "after": damascened(protocol.pictures, None, with_alpha=True),
    }
    leak = {
        name: evaluate(scores, resamples=resamples, seed=seed)
        for when, batches in corpora.items()
        for name, scores in leak_scores(protocol, batches, when).items()
    }
    [example] = experiment.reader(protocol.test[:1])
    under, [middle] = damascener.staging(example, for_testing), example.middles
    examples = {
        name: torch.stack([thumbnail(under(conditions[key]).frames[middle]) for key in levels_of(name)])
        for name in sweep.distortions
    }
    faces = experiment.faces(lambda batch: damascener.staging(batch, for_testing)(main))
    notes = [*experiment.notes, *damascener.stage.corpus.notes]
    return Robustness(sweep, studio_trained, retrained, leak, len(doubts) * force, left_out, notes, examples, faces)


def pictures_to_read(protocol: Protocol, retrain: bool) -> int:
    """The total of what `measure_robustness` reports as progress."""
    once = len(protocol.training) + len(protocol.evaluation) + len(protocol.test)
    return once + 2 * len(protocol.pictures) + retrain * (once + len(protocol.training))


def _share_out(pool: BackgroundPool | None, retrain: bool) -> tuple[Sequence[str] | None, ...]:
    if pool is None or not retrain:
        return None, None
    if len(pool.names) < 2:
        raise InputError("retraining needs two backgrounds or more, so that those tested on are new to the models")
    return pool.names[1::2], pool.names[::2]


def _curves(
    evaluation: Mapping[str, Scores],
    tests: Mapping[str, Mapping[str, Scores]],
    distortions: Sequence[str],
    per_client: bool,
    resamples: int,
    seed: int,
) -> Curves:
    def figures(method: str, condition: str) -> dict[str, Any]:
        result = evaluate(evaluation[method], tests[condition][method], per_client=per_client, resamples=0)
        return figures_at(result.measured, result.fae_eq_fre.threshold, resamples, seed)

    found = {(method, condition): figures(method, condition) for method in evaluation for condition in tests}

    def curve(method: str, distortion: str) -> dict[str, list[Any]]:
        levels = [found[method, condition] for condition in levels_of(distortion)]
        return {name: [level[name] for level in levels] for name in levels[0]}

    return {name: {method: curve(method, name) for method in evaluation} for name in distortions}
