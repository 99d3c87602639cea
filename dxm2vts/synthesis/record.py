"""Drawing a recipe into a record: plain data that says exactly what is done to one clip."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from dxm2vts.errors import InputError
from dxm2vts.synthesis import chance
from dxm2vts.synthesis.geometry import lowered, mixes_rows
from dxm2vts.synthesis.keys import BACKGROUND_SOUND, MOTION, MOTIONS, NUMBERS, PIXELS, Key
from dxm2vts.synthesis.recipe import Recipe, RecipeLike, distortions

if TYPE_CHECKING:
    from dxm2vts.synthesis.backgrounds import BackgroundPool

VERSION = 1
Record = dict[str, Any]
_FACTS = {
    "noise_seed": (0, 2**53),
    "aspect": (0.01, 100),
    "lowered": (0, 1e3),
    "blend_fields": (0, 1),
    "background_start": (0, 1e7),
    "audio_start": (0, 1),
}
_NAMES = ("background", "audio_file")
_OF_THE_SCENE = ("background", "background_start", "background_defocus", "background_blur", "match_light")
_OF_THE_NOISE = ("audio_snr", "audio_file", "audio_start")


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
) -> Record:
    """The parameters for the clip called `identity`, of `size` (H, W) and pixel `aspect`.

    With `backgrounds`, one is chosen, `among` some names if given, and a start that leaves `duration` seconds of it.
    `keyed=False` is for frames without a matte, in which nobody has to stay attached to the bottom edge.
    The fields of `interlaced` frames are blended where the recipe would otherwise mix them up.
    """
    values = Recipe.load(recipe).values
    height, width = map(int, size)
    if not _FACTS["aspect"][0] <= aspect <= _FACTS["aspect"][1]:
        raise InputError(f"aspect: expected a pixel's width over its height, from 0.01 to 100, got {aspect}")
    record: Record = {"version": VERSION, "size": [height, width], "aspect": float(aspect)}
    record["noise_seed"] = chance.bits(seed, identity, "noise_seed")
    if options := values.get("one_of"):
        values = values | options[int(chance.uniform(seed, identity, "one_of") * len(options))]
    per_pixel = height / values.get("reference_height", height)

    def number(value: float | list[float], key: Key, *name: str) -> float:
        if isinstance(value, list):
            value = value[0] + (value[1] - value[0]) * chance.uniform(seed, identity, *name)
        return min(max(value * per_pixel, key.low), key.high) if key.unit == PIXELS else value

    for name, value in values.items():
        if name in NUMBERS:
            record[name] = number(value, NUMBERS[name], name)
        elif name in MOTIONS and "matrix" in value:
            record[name] = {"matrix": [[a, b, number(shift, MOTION["shift"])] for a, b, shift in value["matrix"]]}
        elif name in MOTIONS:
            record[name] = {part: number(amount, MOTION[part], name, part) for part, amount in value.items()}
    if keyed and (drop := lowered(record)):
        record["lowered"] = drop
    if interlaced and mixes_rows(record):
        record["blend_fields"] = 1
    if backgrounds is not None:
        name = record["background"] = backgrounds.pick(seed, identity, among)
        share = chance.uniform(seed, identity, "background_start")
        record["background_start"] = 0.0 if duration is None else backgrounds.start(name, share, duration)
    if "audio_snr" in record and values["audio_noise"] != BACKGROUND_SOUND:
        record["audio_file"] = chance.pick(seed, identity, sounds_in(values["audio_noise"]), "audio_file")
        record["audio_start"] = chance.uniform(seed, identity, "audio_start")
    return applied(record, scene=keyed)


def needs_face(record: Record) -> bool:
    """Whether something is put before the face, which must then be found."""
    return bool(record.get("occlusion")) and record.get("occlusion_place") != "anywhere"


def applied(record: Record, *, scene: bool = True, noise: bool = True) -> Record:
    """`record`, less what it says of a `scene` where there was no matte, and of `noise` where none was mixed in."""
    unused = (() if scene else _OF_THE_SCENE) + (() if noise else _OF_THE_NOISE)
    return {key: value for key, value in record.items() if key not in unused} if unused else record


@lru_cache(8)
def sounds_in(folder: str) -> tuple[str, ...]:
    """The sounds under `folder` by their paths from it. A single file is called "."."""
    from dxm2vts.media.find import AUDIO_SUFFIXES, find_media

    if not (paths := find_media(folder, AUDIO_SUFFIXES)):
        raise InputError(f"{folder}: no sounds found for audio_noise")
    return tuple(path.relative_to(Path(folder)).as_posix() for path in paths)


def check_record(record: object, where: str = "record") -> Record:
    """`record`, if it is one that `draw` could have made. For records that come from a file."""
    if not isinstance(record, Mapping) or record.get("version") != VERSION:
        raise InputError(f"{where}: expected drawn parameters of version {VERSION}, got {record!r:.80}")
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
    sound = PurePosixPath(record.get("audio_file", "").replace("\\", "/"))
    if sound.is_absolute() or ".." in sound.parts:
        raise InputError(f"{where}: audio_file: expected a path inside the folder of sounds, got {sound!s:.80}")
    drawn = {key: value for key, value in record.items() if key not in ("version", "size", *_FACTS, *_NAMES)}
    checked = distortions(drawn, where)
    for name, value in checked.items():
        parts = value if name in MOTIONS else {name: value}
        if any(isinstance(part, list) for key, part in parts.items() if key != "matrix"):
            raise InputError(f"{where}: {name}: expected what was drawn, not a range")
    return {key: value for key, value in record.items() if key not in drawn} | checked
