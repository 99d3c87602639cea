"""What a run of `track` found, as figures, tables and a sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from dxm2vts.errors import counted
from dxm2vts.reports.sweep import UNTOUCHED, Sweep, in_words, levels_of, worst_of
from dxm2vts.reports.text import Rows, aligned, figure, percent
from dxm2vts.tracking.measures import RATIOS
from dxm2vts.tracking.moments import Lapse

Figures = dict[str, Any]
HEADINGS = {
    "mean_iou": "Mean IoU",
    "success_rate": "Success (%)",
    "mean_error": "Normalised error",
    "failure_rate": "Failures (%)",
    "jitter": "Jitter",
    "lost_rate": "Frames lost (%)",
    "recovery_seconds": "Time to recover (s)",
}
SWEPT = {"boxes": ("mean_iou", "lost_rate"), "points": ("mean_error", "failure_rate")}
_TRUTHS = {"annotation": "the annotation", "own": "its own result on the untouched clips"}


@dataclass(frozen=True)
class TrackerResult:
    """One tracker. `result["handheld"]` and `result["noise:3"]` are its figures under those conditions."""

    kind: str  # "boxes" or "points"
    truth: str  # "annotation" or "own"
    conditions: dict[str, Figures]
    worst_moments: list[Lapse] = field(repr=False)

    def __getitem__(self, condition: str) -> Figures:
        return self.conditions[condition]

    def curve(self, distortion: str, name: str) -> list[Any]:
        """A figure at levels 0 to 5."""
        return [self[condition][name] for condition in levels_of(distortion)]


@dataclass(frozen=True)
class Tracking:
    """Each tracker's result by its name. `print` gives the tables, and `as_dict` the JSON."""

    trackers: dict[str, TrackerResult]
    sweep: Sweep
    seed: int
    clips: int
    people: int
    people_by: str  # how it is known who is in a clip
    has_backgrounds: bool
    skipped: dict[str, str]  # why, by the clip's name
    notes: list[str]
    examples: dict[str, Tensor] = field(repr=False)  # One frame at each level of each distortion.

    def __getitem__(self, tracker: str) -> TrackerResult:
        return self.trackers[tracker]

    @property
    def mean_iou(self) -> float | None:
        """The first tracker's, under the first recipe."""
        return next(iter(self.trackers.values()))[self.sweep.main].get("mean_iou")

    def of_kind(self) -> Iterator[tuple[str, dict[str, TrackerResult]]]:
        for kind in dict.fromkeys(result.kind for result in self.trackers.values()):
            yield kind, {name: result for name, result in self.trackers.items() if result.kind == kind}

    def worst_distortion(self, result: TrackerResult) -> str | None:
        return worst_of({name: [_error(result[key]) for key in levels_of(name)] for name in self.sweep.distortions})

    def sentence(self) -> str:
        """The result under the first recipe, the hardest recipe and the worst distortion, for each tracker."""
        parts = []
        for name, result in self.trackers.items():
            if not result[self.sweep.main]["frames"]:
                parts.append(f"{name} could not be measured, as no frame has truth.")
                continue
            parts.append(
                f"Under the recipe {self.sweep.main}, {name} has {_summary(result[self.sweep.main])} "
                f"against {_TRUTHS[result.truth]}"
            )
            hardest = worst_of({recipe: [_error(result[recipe])] for recipe in self.sweep.recipes})
            if hardest and hardest != self.sweep.main:
                parts[-1] += f"; the hardest recipe is {hardest}, with {_summary(result[hardest])}"
            if worst := self.worst_distortion(result):
                parts[-1] += f"; the worst distortion is {in_words(worst, 5)}, with {_summary(result[f'{worst}:5'])}"
            parts[-1] += "."
        return " ".join(parts)

    def recipes_of(self, result: TrackerResult) -> list[str]:
        """Against its own result, a tracker cannot go wrong on the untouched clips."""
        return [*[UNTOUCHED] * (result.truth != "own"), *self.sweep.recipes]

    def recipe_tables(self) -> dict[str, Rows]:
        tables = {}
        for kind, results in self.of_kind():
            shown = [name for name in RATIOS[kind] if name in HEADINGS]
            rows = [["", *(HEADINGS[name] for name in shown), "Never recovered", "Frames", "No truth"]]
            for name, result in results.items():
                for recipe in self.recipes_of(result):
                    own = result[recipe]
                    rows.append([f"{name}, {recipe}", *(_cell(own, measure) for measure in shown)])
                    rows[-1] += [f"{own['losses'] - own['recoveries']:,} of {own['losses']:,}"]
                    rows[-1] += [f"{own[count]:,}" for count in ("frames", "frames_without_truth")]
            tables[kind.capitalize()] = rows
        return tables

    def severity_tables(self, intervals: bool = True) -> dict[str, Rows]:
        return {
            f"{HEADINGS[measure]} by severity": [
                ["", *"012345"],
                *(
                    [
                        f"{distortion}, {name}",
                        *(_cell(result[key], measure, intervals) for key in levels_of(distortion)),
                    ]
                    for distortion in self.sweep.distortions
                    for name, result in results.items()
                ),
            ]
            for kind, results in self.of_kind()
            for measure in (SWEPT[kind] if self.sweep.distortions else ())
        }

    def as_dict(self) -> dict[str, Any]:
        trackers = {name: self._described(result) for name, result in self.trackers.items()}
        name, first = next(iter(trackers.items()))
        top = {"tracker": name, "kind": first["kind"], "truth": first["truth"], "recipe": self.sweep.main}
        top |= {"mean_iou": None} | first["recipes"][self.sweep.main] | {"worst_distortion": first["worst_distortion"]}
        top |= {"seed": self.seed, "clips": self.clips, "people": self.people}
        return top | {"skipped": self.skipped, "notes": self.notes, "trackers": trackers}

    def _described(self, result: TrackerResult) -> dict[str, Any]:
        swept = [f"{name}{end}" for name in RATIOS[result.kind] for end in ("", "_interval")]
        swept += ["frames", "frames_without_truth", "frames_lost"]
        return {
            "kind": result.kind,
            "truth": result.truth,
            "untouched": result[UNTOUCHED],
            "recipes": {name: result[name] for name in self.sweep.recipes},
            "curves": {name: {each: result.curve(name, each) for each in swept} for name in self.sweep.distortions},
            "worst_distortion": self.worst_distortion(result),
            "worst_moments": [
                {key: getattr(lapse, key) for key in ("clip", "condition", "frame", "score")}
                for lapse in result.worst_moments
            ],
        }

    def extent(self) -> str:
        people = "1 person" if self.people == 1 else f"{self.people:,} people"
        skipped = f"; {counted(len(self.skipped), 'other clip')} skipped" * bool(self.skipped)
        return f"{counted(self.clips, 'clip')} of {people} ({self.people_by}){skipped}."

    def __str__(self) -> str:
        tables = self.recipe_tables() | self.severity_tables(intervals=False)
        parts = [self.sentence(), *(f"{title}\n{aligned(rows)}" for title, rows in tables.items())]
        return "\n\n".join(
            [*parts, self.extent() + " In brackets: 95% intervals, by resampling people." * (self.people > 1)]
        )


def _cell(own: Figures, measure: str, with_interval: bool = True) -> str:
    written = percent if HEADINGS[measure].endswith("(%)") else figure
    return written(own[measure], own[f"{measure}_interval"] if with_interval else None)


def _error(own: Figures) -> float | None:
    """For ranking. Where points fail equally often, their error tells."""
    if not own["frames"]:
        return None
    return 1 - own["mean_iou"] if "mean_iou" in own else own["failure_rate"] + 1e-3 * (own["mean_error"] or 0)


def _summary(own: Figures) -> str:
    if "mean_iou" in own:
        return f"a mean IoU of {_cell(own, 'mean_iou')}"
    return f"a normalised error of {_cell(own, 'mean_error')} and {own['failure_rate']:.1%} failures"
