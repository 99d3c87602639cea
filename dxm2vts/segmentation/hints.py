"""What a user can say about a clip's first frame when the keyer cannot tell by itself."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, read_settings

SUFFIX = ".hints.toml"
_PICTURES = ("mask", "empty")


@dataclass(frozen=True)
class Hints:
    """Points are (x, y) in the first frame's pixels, and colours (r, g, b) from 0 to 255."""

    person: Sequence[Sequence[float]] = ()
    backdrop: Sequence[Sequence[float]] = ()
    colours: Sequence[Sequence[float]] = ()
    mask: Tensor | PathLike | None = None  # rough, (h, w) of any size; white or true = person
    empty: Tensor | PathLike | None = None  # the backdrop with nobody in front, uint8 (3, h, w) of any size

    def __post_init__(self) -> None:
        for name, form in (("person", "[x, y]"), ("backdrop", "[x, y]"), ("colours", "[r, g, b]")):
            object.__setattr__(self, name, _rows(name, getattr(self, name), form))
        if any(level > 255 for colour in self.colours for level in colour):
            raise InputError("colours: levels run from 0 to 255")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a TOML file whose keys are the fields; it names pictures relative to itself."""
        path = Path(path)
        text = read_settings(path)
        try:
            table = {key.lower(): value for key, value in tomllib.loads(text).items()}
            known = [field.name for field in fields(cls)]
            for key, value in table.items():
                if key not in known:
                    raise InputError(f"unknown key {key!r}; the keys are {', '.join(known)}")
                if key in _PICTURES:
                    if not isinstance(value, str):
                        raise InputError(f"{key}: expected a picture's file name")
                    table[key] = path.parent / value
            return cls(**table)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: {error}") from error

    @classmethod
    def beside(cls, video: PathLike) -> Self | None:
        """The hints in `clip.mp4.hints.toml`, or else `clip.hints.toml`, if either is there."""
        path = _file_beside(Path(video))
        return None if path is None else cls.load(path)

    def updated(self, other: "Hints") -> Self:
        """These hints, with the fields that `other` sets replaced."""
        given = {name: value for name, value in vars(other).items() if value is not None and value != ()}
        return replace(self, **given)

    def pictures(self) -> list[Path]:
        """The files that these hints name."""
        return [Path(value) for value in (self.mask, self.empty) if not isinstance(value, Tensor | None)]

    def picture(self, name: str) -> Tensor | None:
        """`mask` or `empty` as uint8 (3, h, w) on the CPU."""
        value = getattr(self, name)
        if value is None:
            return None
        if not isinstance(value, Tensor):
            from dxm2vts.media import read_video

            value = read_video(value, stop=1)[0]
        if value.ndim != 2 and (value.ndim != 3 or len(value) not in (1, 3)):
            raise InputError(f"{name}: expected shape (h, w) or (3, h, w), got {tuple(value.shape)}")
        if value.dtype != torch.uint8 or value.max() == 1:
            value = (value.float().clamp(0, 1) * 255).round().byte()
        return value.cpu().expand(3, -1, -1)


def hint_files(video: PathLike) -> list[Path]:
    """Every file that `Hints.beside(video)` reads."""
    path = _file_beside(Path(video))
    return [] if path is None else [path, *Hints.load(path).pictures()]


def hint_pictures(folder: Path) -> set[Path]:
    """The pictures that the hints files under `folder` name: they are not clips. A bad file names none."""
    pictures: set[Path] = set()
    for path in folder.rglob(f"*{SUFFIX}"):
        with suppress(InputError):
            pictures.update(picture.resolve() for picture in Hints.load(path).pictures())
    return pictures


def _file_beside(video: Path) -> Path | None:
    return next(filter(Path.is_file, (video.with_name(name + SUFFIX) for name in (video.name, video.stem))), None)


def _rows(name: str, value: Any, form: str) -> tuple[tuple[float, ...], ...]:
    """`value` as rows of numbers; a lone row needs no brackets round it."""
    try:
        table = torch.atleast_2d(torch.as_tensor(value, dtype=torch.float64))
    except (TypeError, ValueError, RuntimeError):
        table = torch.full((1, 1), torch.nan)
    if table.numel() and (table.shape[1:] != (form.count(",") + 1,) or not (table.isfinite() & (table >= 0)).all()):
        raise InputError(f"{name}: expected a list of {form} with no negative number, got {value!r:.60}")
    return tuple(map(tuple, table.tolist())) if table.numel() else ()
