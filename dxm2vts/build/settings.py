"""The choices that decide what a build's outputs hold. They are kept in `build.json`."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from dxm2vts.build.names import SUFFIXES
from dxm2vts.corpus.stamps import digest
from dxm2vts.errors import InputError
from dxm2vts.masks.methods import METHODS
from dxm2vts.media.decoding import Decoding
from dxm2vts.media.encoding import DEFAULT_ENCODING, Encoding
from dxm2vts.synthesis.keys import BACKGROUND_SOUND, FOLDERS

MAX_VARIANTS = 1000
_LATER = ("audio_track", "crop", "size", "align", "jitter", "grey", "points")  # The first builds' keys lack these.


@dataclass(frozen=True)
class Settings:
    recipe: dict = field(default_factory=dict)
    seed: int = 0
    variants: int = 1
    method: str = "auto"
    deinterlace: bool = False
    fps: float | int | None = None
    audio_track: int | None = None
    frame_folders: bool = False
    crop: str | None = None
    size: int = 96
    align: bool = False
    jitter: float | int = 0
    grey: bool = False
    points: bool = False
    force: bool = False
    format: str = "video"
    crf: float | int = DEFAULT_ENCODING.crf
    preset: str = DEFAULT_ENCODING.preset
    shard_size: int = 500

    def __post_init__(self) -> None:
        for setting in fields(self):
            if not isinstance(value := getattr(self, setting.name), setting.type):  # type: ignore[arg-type]
                raise InputError(f"{setting.name} cannot be {value!r:.60}")
        for name, choices in (("method", METHODS), ("format", SUFFIXES)):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r:.60}")
        if not 1 <= self.variants <= MAX_VARIANTS:
            raise InputError(f"variants must be between 1 and {MAX_VARIANTS}, not {self.variants}")
        if self.shard_size < 1:
            raise InputError(f"the shard size must be 1 or more, not {self.shard_size}")
        self.encoding(threads=1)
        self.decoding()
        if self.crop not in (None, "mouth", "face") or not 8 <= self.size <= 4096 or not 0 <= self.jitter <= 0.5:
            raise InputError("a crop is mouth or face, with a size from 8 to 4096 and a jitter from 0 to 0.5")
        if not self.crop and (self.align or self.jitter or self.size != Settings.size):
            raise InputError("size, align and jitter go with a crop")

    @classmethod
    def from_table(cls, table: object) -> Self:
        if not isinstance(table, dict):
            raise InputError("it holds no settings")
        return cls(**{setting.name: table[setting.name] for setting in fields(cls) if setting.name in table})

    def to_table(self) -> dict[str, Any]:
        """Without the recipe's folders, since it is published."""
        return {setting.name: getattr(self, setting.name) for setting in fields(self)} | {"recipe": self.public_recipe}

    @property
    def folders(self) -> dict[str, Path]:
        """The recipe's folders, or single files, by the key that their files have in a record."""
        places = {kind: self.recipe.get(folder.key, BACKGROUND_SOUND) for kind, folder in FOLDERS.items()}
        return {kind: Path(place) for kind, place in places.items() if place != BACKGROUND_SOUND}

    @property
    def public_recipe(self) -> dict[str, Any]:
        """With its folders called as in a pack."""
        return self.recipe | {FOLDERS[kind].key: FOLDERS[kind].what for kind in self.folders}

    @property
    def finds_faces(self) -> bool:
        return bool(self.crop or self.points)

    def decoding(self) -> Decoding:
        return Decoding(self.deinterlace, self.fps, self.audio_track)

    def encoding(self, threads: int) -> Encoding:
        return Encoding(self.crf, self.preset, lossless=self.format == "lossless", threads=threads)

    @cached_property
    def keying(self) -> str:
        """Changes when masks must be made again."""
        return digest([self.method, self.deinterlace, *[float(self.fps or 0)] * bool(self.fps)])

    @cached_property
    def key(self) -> str:
        """Changes when outputs must be made again."""
        later = {name: getattr(self, name) for name in _LATER if getattr(self, name) != getattr(Settings, name)}
        first = [self.keying, self.public_recipe, self.seed, self.format, float(self.crf), self.preset]
        return digest([*first, later] if later else first)
