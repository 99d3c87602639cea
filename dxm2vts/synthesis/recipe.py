"""Reading and checking recipes."""

import json
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, read_settings
from dxm2vts.synthesis.keys import BACKGROUND_SOUND, FOLDERS, MOTION, MOTIONS, NUMBERS, WORDS, Key
from dxm2vts.synthesis.presets import PRESETS, SEVERITIES, severity_table
from dxm2vts.synthesis.voices import Voices

VERSION = 1
_HEIGHT = Key(0, 16, 16384, "rows")
_OUTERMOST = ("base", "reference_height", "one_of", "version", "speakers", *(kind.key for kind in FOLDERS.values()))
_DEEPEST = 4
DRAWN = (*NUMBERS, *MOTIONS, *WORDS)
# Names from other libraries, which spelling alone would not lead to ours.
_ALSO_KNOWN_AS = {
    "babble": "audio_babble",
    "blur": "defocus",
    "brightness": "gain",
    "compression": "jpeg_quality",
    "degrees": "rotation",
    "downscale": "resolution",
    "exposure": "gain",
    "flip": "mirror",
    "gaussian_blur": "defocus",
    "gaussian_noise": "noise",
    "motion_blur": "horizontal_blur",
    "preset": "base",
    "reverb": "audio_reverb",
    "snr": "audio_snr",
    "translate": "shift_x",
    "white_balance": "temperature",
}


@dataclass(frozen=True)
class Recipe:
    """What may be done to a clip. `draw` turns it into what is done to one."""

    values: dict[str, Any]  # checked: floats, [low, high] ranges, and tables of those
    voices: Voices | None = field(default=None, compare=False, repr=False)  # to make babble of

    @staticmethod
    def load(recipe: "RecipeLike") -> "Recipe":
        """From a preset's name, "atm,call" for either, a severity like "noise:3", a TOML or JSON file, or a dict."""
        if isinstance(recipe, Recipe):
            return recipe
        if isinstance(recipe, Mapping):
            return Recipe(_checked(recipe, "recipe", Path()))
        if not isinstance(recipe, str | os.PathLike):
            raise InputError(f"recipe: expected a preset's name, a file or a dict, got {type(recipe).__name__}")
        path = Path(recipe)
        is_name = not path.suffix and len(path.parts) <= 1
        if is_name and (_spelling(recipe) in PRESETS or not path.is_file()):
            return Recipe(_named(str(recipe), "recipe"))
        return Recipe(_checked(_read(path), str(path), path.parent))

    def uses(self, key: str) -> bool:
        return any(key in part for part in parts_of(self.values))

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with presets written out, which `load` takes back."""
        return {"version": VERSION, **deepcopy(self.values)}


RecipeLike = Recipe | Mapping[str, Any] | PathLike


def severity(name: str, level: int) -> Recipe:
    """One distortion alone, at a level from 1 (slight) to 5 (severe)."""
    return Recipe(_named(f"{name}:{level}", "severity"))


def _named(text: str, where: str) -> dict[str, Any]:
    if "," in text:
        return _checked({"one_of": text.split(",")}, where, Path())
    name, colon, level = (_spelling(part) for part in text.partition(":"))
    if not colon:
        if name not in PRESETS:
            raise InputError(f"{where}: {text!r} is no preset or file{_hint(name, PRESETS)}")
        return _checked(PRESETS[name], where, Path())
    if name not in SEVERITIES:
        raise InputError(f"{where}: {name!r} has no severity levels{_hint(name, SEVERITIES)}")
    if level not in ("1", "2", "3", "4", "5"):
        raise InputError(f"{where}: expected a level from 1 to 5, got {text!r}")
    return _checked(severity_table(name, int(level)), where, Path())


def _read(path: Path) -> Any:
    text = read_settings(path)
    try:
        if not text.strip():
            raise ValueError("it is empty; the preset that only replaces the background is called clean")
        return json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as a recipe: {error}") from error


def _checked(table: object, where: str, folder: Path, depth: int = 0) -> dict[str, Any]:
    """At a `depth`, it is one of the choices of a `one_of`."""
    given = _known(table, (*_OUTERMOST[: 3 if depth else None], *DRAWN), where)
    if (version := given.get("version", VERSION)) != VERSION:
        raise InputError(f"{where}: this release reads recipes with version = {VERSION}, not version {version!r}")
    own = distortions({key: value for key, value in given.items() if key in DRAWN}, where)
    values = _named(str(given["base"]), f"{where}: base") if "base" in given else {}
    for option in parts_of(values)[1:]:  # What the user sets must not be undone by the preset's choices.
        for key in own:
            option.pop(key, None)
    values |= own
    if "reference_height" in given:
        values["reference_height"] = _number(given["reference_height"], _HEIGHT, f"{where}: reference_height")
    if "one_of" in given:
        if not isinstance(given["one_of"], list | tuple) or not given["one_of"] or depth > _DEEPEST:
            raise InputError(f"{where}: one_of: expected a list of presets, or of tables such as [[one_of]] sections")
        options = [{"base": option} if isinstance(option, str) else option for option in given["one_of"]]
        values["one_of"] = [_checked(option, f"{where}: one_of", folder, depth + 1) for option in options]
        for option in parts_of(values)[1:] if any("base" in option for option in options) else ():
            for key in own:
                option.pop(key, None)
    used = {key for part in parts_of(values) for key in part}
    if not depth and ("audio_snr" in used) != ("audio_noise" in given):
        raise InputError(f'{where}: audio_snr and audio_noise (a folder of sounds, or "background") go together')
    for key, needed in (("occluders", "occlusion"), ("speakers", "audio_babble")):
        if key in given and needed not in used:
            raise InputError(f"{where}: {key} does nothing without {needed}")
    for key in (kind.key for kind in FOLDERS.values() if kind.key in given):
        if not isinstance(given[key], str | os.PathLike):
            raise InputError(f"{where}: {key}: expected a folder or a file, got {given[key]!r:.80}")
        own_track = key == "audio_noise" and _spelling(given[key]) == BACKGROUND_SOUND
        values[key] = BACKGROUND_SOUND if own_track else str((folder / Path(given[key]).expanduser()).resolve())
    if "speakers" in given:
        if "{speaker}" not in str(given["speakers"]):
            raise InputError(
                f'{where}: speakers: expected a pattern such as "{{speaker}}/*", got {given["speakers"]!r:.80}'
            )
        values["speakers"] = str(given["speakers"])
    return dict(sorted(values.items()))


def parts_of(values: Mapping[str, Any]) -> list[Any]:
    """A recipe's own table, and all those that it chooses among."""
    return [values, *(part for option in values.get("one_of", ()) for part in parts_of(option))]


def hides_faces(values: Mapping[str, Any]) -> bool:
    """Whether some of a recipe's records may need the face."""
    parts = parts_of(values)
    return any(part.get("occlusion") and {**values, **part}.get("occlusion_place") != "anywhere" for part in parts)


def distortions(table: object, where: str) -> dict[str, Any]:
    """`table` in canonical form, if it holds only keys that are drawn, within their limits."""
    checked: dict[str, Any] = {}
    for key, value in _known(table, DRAWN, where).items():
        if key in WORDS:
            words = [*map(_spelling, value if isinstance(value, list | tuple) else [value])]
            if strange := [word for word in words or [""] if word not in WORDS[key]]:
                raise InputError(f"{where}: {key}: unknown {strange[0]!r:.40}{_hint(strange[0], WORDS[key])}")
            checked[key] = words if len(words) > 1 else words[0]
        else:
            checked[key] = (
                _motion(value, f"{where}: {key}") if key in MOTIONS else _range(value, NUMBERS[key], f"{where}: {key}")
            )
    return checked


def _motion(value: Any, where: str) -> dict[str, Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple) and any(isinstance(row, list | tuple) for row in value):
        value = {"matrix": value}
    if not isinstance(value, Mapping):
        return {"shift": _range(value, MOTION["shift"], where)}
    table = _known(value, (*MOTION, "matrix"), where)
    if "matrix" not in table:
        return {key: _range(part, MOTION[key], f"{where}.{key}") for key, part in table.items()}
    rows = table["matrix"]
    if len(table) > 1 or not _is_list(rows, 2) or not all(_is_list(row, 3) for row in rows):
        raise InputError(f"{where}: expected a matrix of 2 rows of 3 numbers and nothing else, got {value!r:.80}")
    matrix = [[_number(entry, MOTION["shift"], where) for entry in row] for row in rows]
    if np.linalg.norm(np.array(matrix)[:, :2] - np.eye(2), 2) > 0.8:
        raise InputError(f"{where}: expected the motion during one exposure: a matrix near [[1, 0, 0], [0, 1, 0]]")
    return {"matrix": matrix}


def _range(value: Any, key: Key, where: str) -> float | list[float]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if not _is_list(value, 2):
        return _number(value, key, where)
    low, high = (_number(end, key, where) for end in value)
    if low > high:
        raise InputError(f"{where}: expected a range as [low, high], got [{low:g}, {high:g}]")
    return [low, high]


def _number(value: Any, key: Key, where: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{where}: expected a number or [low, high], got {value!r:.80}")
    if not key.low <= value <= key.high:  # type: ignore[operator]
        raise InputError(f"{where}: expected {key.low:g} to {key.high:g} ({key.unit}), got {value!s:.40}")
    return float(value)


def _is_list(value: object, length: int) -> bool:
    return isinstance(value, list | tuple) and len(value) == length


def _known(table: object, names: Collection[str], where: str) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"{where}: expected a table of keys, got {table!r:.80}")
    known = {}
    for written, value in table.items():
        key = _spelling(written)
        if key in known:
            raise InputError(f"{where}: {key} is given twice")
        if key not in names:
            if key in _OUTERMOST:
                raise InputError(f"{where}: {key} belongs at the top of the recipe, above every [section]")
            if isinstance(value, Mapping) and value and all(_spelling(inner) in names for inner in value):
                raise InputError(f"{where}: unknown section [{written}]; keys go at the top, with no section")
            raise InputError(f"{where}: unknown key {written!r:.80}{_hint(key, names)}")
        known[key] = value
    return dict(sorted(known.items()))


def _spelling(name: object) -> str:
    return re.sub(r"[-\s]+", "_", str(name).strip().lower())


def _hint(name: str, names: Collection[str]) -> str:
    meant = {**{other: ours for other, ours in _ALSO_KNOWN_AS.items() if ours in names}, **{n: n for n in names}}
    if close := get_close_matches(name[:80], meant, 1):
        return f"; did you mean {meant[close[0]]!r}?"
    return f"; expected one of {', '.join(names)}"
