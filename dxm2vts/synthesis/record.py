"""Drawing a recipe into a record: plain data that says exactly what is done to one clip."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from dxm2vts.errors import InputError
from dxm2vts.media.find import find_media
from dxm2vts.synthesis import chance
from dxm2vts.synthesis.geometry import lowered, mixes_rows
from dxm2vts.synthesis.keys import BACKGROUND_SOUND, FOLDERS, KILOBITS, MOTION, MOTIONS, NUMBERS, PIXELS, WORDS, Key
from dxm2vts.synthesis.recipe import Recipe, RecipeLike, distortions

if TYPE_CHECKING:
    from dxm2vts.synthesis.backgrounds import BackgroundPool

VERSION = 2
Record = dict[str, Any]
_FACTS = {
    "noise_seed": (0, 2**53),
    "aspect": (0.01, 100),
    "lowered": (0, 1e3),
    "blend_fields": (0, 1),
    "background_start": (0, 1e7),
    "audio_start": (0, 1),
}
_NAMES = ("background", *FOLDERS)
_LISTS = ("audio_speech", "occlusion_path")
_OF_THE_SCENE = (
    "background",
    "background_start",
    "background_defocus",
    "background_blur",
    "match_light",
    "match_camera",
)


def draw(
    recipe: RecipeLike,
    seed: int,
    identity: str,
    size: Sequence[int],
    *,
    aspect: float = 1.0,
    backgrounds: "BackgroundPool | None" = None,
    among: Sequence[str] | None = None,
    duration: float | None = None,
    keyed: bool = True,
    interlaced: bool = False,
    source: str | None = None,
) -> Record:
    """The parameters for the clip called `identity`, of `size` (H, W) and pixel `aspect`.

    With `backgrounds`, one is chosen, `among` some names if given, and a start that leaves `duration` seconds of it.
    `keyed=False` is for frames without a matte, in which nobody has to stay attached to the bottom edge.
    The fields of `interlaced` frames are blended where the recipe would otherwise mix them up.
    `source` is the clip's name among the recipe's voices, whose speaker is kept out of its babble.
    """
    values = (loaded := Recipe.load(recipe)).values
    height, width = map(int, size)
    if not _FACTS["aspect"][0] <= aspect <= _FACTS["aspect"][1]:
        raise InputError(f"aspect: expected a pixel's width over its height, from 0.01 to 100, got {aspect}")
    record: Record = {"version": VERSION, "size": [height, width], "aspect": float(aspect)}
    record["noise_seed"] = chance.bits(seed, identity, "noise_seed")
    name = "one_of"
    while options := values.get("one_of"):
        option = options[int(chance.uniform(seed, identity, name) * len(options))]
        values, name = values | {"one_of": None} | option, f"{name}/one_of"
    per_pixel = height / values.get("reference_height", height)

    def number(value: float | list[float], key: Key, *name: str) -> float:
        if isinstance(value, list):
            value = value[0] + (value[1] - value[0]) * chance.uniform(seed, identity, *name)
        return float(min(max(value * per_pixel ** {PIXELS: 1, KILOBITS: 1.5}.get(key.unit, 0), key.low), key.high))

    for name, value in values.items():
        if name in NUMBERS:
            record[name] = number(value, NUMBERS[name], name)
        elif name in MOTIONS and "matrix" in value:
            record[name] = {"matrix": [[a, b, number(shift, MOTION["shift"])] for a, b, shift in value["matrix"]]}
        elif name in MOTIONS:
            record[name] = {part: number(amount, MOTION[part], name, part) for part, amount in value.items()}
    if "mirror" in record:
        record["mirror"] = float(chance.uniform(seed, identity, "mirror?") < record["mirror"])
    if keyed and (drop := lowered(record)):
        record["lowered"] = drop
    if interlaced and mixes_rows(record):
        record["blend_fields"] = 1
    if backgrounds is not None:
        name = record["background"] = backgrounds.pick(seed, identity, among)
        share = chance.uniform(seed, identity, "background_start")
        record["background_start"] = 0.0 if duration is None else backgrounds.start(name, share, duration)
    for name, is_needed in (
        ("audio_file", "audio_snr" in record and values["audio_noise"] != BACKGROUND_SOUND),
        ("audio_response", "audio_responses" in values),
        ("occluder_file", record.get("occlusion") and "occluders" in values),
    ):
        if is_needed:
            record[name] = chance.pick(seed, identity, files_in(values[FOLDERS[name].key], name), name)
    if "audio_file" in record:
        record["audio_start"] = chance.uniform(seed, identity, "audio_start")
    for name, words in WORDS.items() if record.get("occlusion") else ():
        given = values.get(name, words)
        record[name] = given if isinstance(given, str) else given[chance.bits(seed, identity, name) % len(given)]
    if "audio_babble" in record and loaded.voices is not None:
        count = round(record.get("audio_voices", NUMBERS["audio_voices"].default))
        record["audio_speech"] = loaded.voices.others(source or "", count, seed, identity, "audio_speech")
    replaced = ["occluder"] * ("occluder_file" in record) + ["audio_reverb"] * ("audio_response" in record)
    return applied(record, scene=keyed, without=replaced)


def tidies(record: Record) -> bool:
    """Under a record of version 1 the rim keeps the studio's spill, and wisps are carried on past the sides."""
    return bool(record.get("version", VERSION) > 1)


def needs_face(record: Record) -> bool:
    """Whether something is to come before the face, and the record does not yet say where that is."""
    return bool(record.get("occlusion")) and record["occlusion_place"] != "anywhere" and "occlusion_path" not in record


def applied(record: Record, *, scene: bool = True, without: Collection[str] = ()) -> Record:
    """`record` `without` some keys, and without those of the `scene` where there was no matte."""
    unused = {*without, *(() if scene else _OF_THE_SCENE)}
    return {key: value for key, value in record.items() if key not in unused}


def sound_keys(record: Record) -> list[str]:
    return [key for key in record if key.startswith("audio_")]


@lru_cache(8)
def files_in(folder: str, kind: str) -> tuple[str, ...]:
    """The files of one of `FOLDERS` by their paths from `folder`. A single file is called "."."""
    key, what, suffixes = FOLDERS[kind]
    if not (paths := find_media(folder, suffixes)):
        raise InputError(f"{folder}: no {what} found for {key}")
    return tuple(path.relative_to(Path(folder)).as_posix() for path in paths)


def file_of(record: Record, kind: str, recipe: Recipe | None) -> Path:
    if recipe is None or FOLDERS[kind].key not in recipe.values:
        raise InputError(f"the record uses {record[kind]}: pass the recipe that names its folder")
    return Path(recipe.values[FOLDERS[kind].key], record[kind])


def check_record(record: object, where: str = "record") -> Record:
    """`record`, if it is one that `draw` could have made. For records that come from a file."""
    if not isinstance(record, Mapping) or record.get("version") not in range(1, VERSION + 1):
        raise InputError(f"{where}: expected drawn parameters of version {VERSION} or less, got {record!r:.80}")
    size = record.get("size")
    if not isinstance(size, list | tuple) or [type(n) is int and 0 < n <= 1 << 15 for n in size] != [True, True]:
        raise InputError(f"{where}: size: expected [height, width], got {size!r:.80}")
    needed = ["noise_seed", "aspect"]
    needed += ["background_start"] * ("background" in record) + ["audio_start"] * ("audio_file" in record)
    for name, (low, high) in _FACTS.items():
        found = record.get(name, math.nan if name in needed else low)
        if not isinstance(found, int if name == "noise_seed" else int | float) or not low <= found <= high:
            raise InputError(f"{where}: {name}: expected {low} to {high}, got {record.get(name)!r:.80}")
    for name in _NAMES:
        if not isinstance(record.get(name, ""), str):
            raise InputError(f"{where}: {name}: expected a name, got {record[name]!r:.80}")
        path = PurePosixPath(record.get(name, "").replace("\\", "/"))
        if name in FOLDERS and (path.is_absolute() or ".." in path.parts):
            raise InputError(
                f"{where}: {name}: expected a path inside the folder of {FOLDERS[name].what}, got {path!s:.80}"
            )
    speech, rows = record.get("audio_speech", []), record.get("occlusion_path", [[0, 0, 0, 1, 0]])
    if (
        not isinstance(speech, list)
        or len(speech) > NUMBERS["audio_voices"].high
        or not all(type(n) is str for n in speech)
    ):
        raise InputError(f"{where}: audio_speech: expected a few names of sources, got {speech!r:.80}")
    if not (isinstance(rows, list) and rows and all(map(_is_an_anchor, rows))):
        raise InputError(f"{where}: occlusion_path: expected rows of time, x, y, width and angle, got {rows!r:.80}")
    if record.get("occlusion") and not ("occlusion_place" in record and {"occluder", "occluder_file"} & record.keys()):
        raise InputError(f"{where}: occlusion: expected an occluder and its place too")
    drawn = {key: value for key, value in record.items() if key not in ("version", "size", *_FACTS, *_NAMES, *_LISTS)}
    checked = distortions(drawn, where)
    for name, value in checked.items():
        parts = value if name in MOTIONS else {name: value}
        if any(isinstance(part, list) for key, part in parts.items() if key != "matrix"):
            raise InputError(f"{where}: {name}: expected what was drawn, not a range")
    return {key: value for key, value in record.items() if key not in drawn} | checked


def _is_an_anchor(row: object) -> bool:
    is_row = isinstance(row, list) and len(row) == 5 and all(type(n) in (int, float) and abs(n) < 1e7 for n in row)
    return is_row and row[3] > 0  # type: ignore[index]
