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
from dxm2vts.synthesis.keys import BACKGROUND_SOUND

MAX_VARIANTS = 1000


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

    @classmethod
    def from_table(cls, table: object) -> Self:
        if not isinstance(table, dict):
            raise InputError("it holds no settings")
        return cls(**{setting.name: table[setting.name] for setting in fields(cls) if setting.name in table})

    def to_table(self) -> dict[str, Any]:
        """Without the folder of sounds, since it is published."""
        return {setting.name: getattr(self, setting.name) for setting in fields(self)} | {
            "recipe": self.recipe_with("sounds")
        }

    @property
    def sounds(self) -> Path | None:
        """The recipe's folder of noises, or its one file."""
        place = self.recipe.get("audio_noise", BACKGROUND_SOUND)
        return None if place == BACKGROUND_SOUND else Path(place)

    def recipe_with(self, sounds: str) -> dict[str, Any]:
        """The recipe, with its noises in another place."""
        return self.recipe if self.sounds is None else self.recipe | {"audio_noise": sounds}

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
        track = [self.audio_track] * (self.audio_track is not None)
        return digest(
            [self.keying, self.recipe_with("sounds"), self.seed, self.format, float(self.crf), self.preset, *track]
        )
