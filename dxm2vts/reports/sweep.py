"""The conditions of a test: whole recipes, and single distortions at rising severity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from dxm2vts.errors import InputError
from dxm2vts.reports.text import Rows
from dxm2vts.synthesis.keys import KILOBITS, MOTION, MOTIONS, NUMBERS, PIXELS
from dxm2vts.synthesis.presets import PRESETS, SEVERITIES
from dxm2vts.synthesis.recipe import Recipe, RecipeLike, severity

LEVELS = (1, 2, 3, 4, 5)
PAPER_DISTORTIONS = ("horizontal_blur", "vertical_blur", "zoom_blur", "affine_blur", "salt_and_pepper")
UNDISTORTED, UNTOUCHED = "clean", "untouched"
_OF_SOUND = "audio_"


@dataclass(frozen=True)
class Sweep:
    recipes: dict[str, Recipe]  # by name; the first is the main one
    distortions: tuple[str, ...]

    @classmethod
    def of(cls, recipes: RecipeLike | Sequence[RecipeLike], distortions: str | Sequence[str] | None) -> "Sweep":
        """Among `recipes`, "all" is every preset. `distortions` are names, "all" or "none".

        By default they are those that the first recipe names, or else the paper's five.
        """
        named: dict[str, Recipe] = {}
        listed: list[Any] = [*recipes] if isinstance(recipes, list | tuple) else [recipes]
        for given in listed:
            for each in PRESETS if given == "all" else [given]:
                recipe = Recipe.load(each)
                name = Path(each).name if isinstance(each, str | PathLike) else "recipe"
                # A file must not go by the name of another condition.
                while name == UNTOUCHED or named.get(name, _called(name) or recipe) != recipe:
                    name += "'"
                named[name] = recipe
        if not named:
            raise InputError("recipes: expected at least one")
        return cls(named, _distortions(distortions, next(iter(named.values()))))

    @property
    def main(self) -> str:
        return next(iter(self.recipes))

    @property
    def conditions(self) -> dict[str, Recipe]:
        """Every pass that the sweep takes, by name."""
        return self.recipes | {key: Recipe.load(key) for name in self.distortions for key in levels_of(name)}


def levels_of(distortion: str) -> list[str]:
    """The conditions at levels 0 to 5."""
    return [UNDISTORTED, *(f"{distortion}:{level}" for level in LEVELS)]


def unit_of(distortion: str) -> str:
    unit = (MOTION["shift"] if distortion in MOTIONS else NUMBERS[distortion]).unit
    return f"{unit} at 576 rows" if unit in (PIXELS, KILOBITS) else unit


def amounts_of(distortion: str) -> list[str]:
    """The value at levels 0 to 5, in `unit_of`. A motion's is the length of its streak."""
    values = (value["shift"] if isinstance(value, Mapping) else value for value in SEVERITIES[distortion])
    return ["none", *(f"{value:g}" for value in values)]


def in_words(distortion: str, level: int) -> str:
    unit = unit_of(distortion).partition(" (")[0]
    joint = ", " if unit.startswith(("a ", "an ", "as ")) else " "
    return f"{distortion} at level {level} ({amounts_of(distortion)[level]}{joint}{unit})"


def worst_of(errors: Mapping[str, Sequence[float | None]]) -> str | None:
    """The distortion of the highest error at level 5; of equals, the one that is worst over all levels."""
    known = {name: [error or 0 for error in each] for name, each in errors.items() if each[-1] is not None}
    return max(known, key=lambda name: (round(known[name][-1], 9), sum(known[name])), default=None)


def table_of_amounts(distortions: Sequence[str]) -> Rows:
    return [["Level", *map(str, LEVELS), "Unit"], *([n, *amounts_of(n)[1:], unit_of(n)] for n in distortions)]


def keys_of(values: Mapping[str, Any]) -> set[str]:
    """Those that a recipe may draw."""
    return set(values).union(*map(keys_of, values.get("one_of", ())))


def _called(name: str) -> Recipe | None:
    is_level = any(name in levels_of(distortion) for distortion in SEVERITIES)
    return Recipe.load(name) if is_level or name in PRESETS else None


def _distortions(given: str | Sequence[str] | None, recipe: Recipe) -> tuple[str, ...]:
    visible = tuple(name for name in SEVERITIES if not name.startswith(_OF_SOUND))
    if given is None:
        return tuple(name for name in visible if name in keys_of(recipe.values)) or PAPER_DISTORTIONS
    words = [word.strip() for text in ([given] if isinstance(given, str) else given) for word in text.split(",")]
    if words in (["all"], ["none"]):
        return visible if words == ["all"] else ()
    names = []
    for word in words:
        if ":" in word or word in ("all", "none"):
            raise InputError(f"distortion {word!r}: give names alone, or all, or none; one level is a recipe")
        first = severity(word, 1)  # It knows the other spellings.
        names.append(next((name for name in visible if name in first.values and severity(name, 1) == first), ""))
        if not names[-1]:
            raise InputError(f"distortion {word!r}: it changes the sound, and only pictures are tested")
    return tuple(dict.fromkeys(names))
