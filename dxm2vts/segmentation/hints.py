"""What a user can say about a clip when the keyer cannot tell by itself."""

import json
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, read_settings
from dxm2vts.masks.matte import Matte

POINTS = ("person", "backdrop")
_PICTURES = ("mask", "empty")


@dataclass(frozen=True)
class Hints:
    """Points are (x, y) in the first frame's pixels, and colours (r, g, b) from 0 to 255.

    `frames` has points on later frames, such as `{84: Hints(person=[(90, 130)])}`.
    """

    person: Sequence[Sequence[float]] = ()
    backdrop: Sequence[Sequence[float]] = ()
    colours: Sequence[Sequence[float]] = ()
    mask: Tensor | PathLike | None = None  # rough, (h, w) of any size; white or true = person
    empty: Tensor | PathLike | None = None  # the backdrop with nobody in front, uint8 (3, h, w) of any size
    frames: Mapping[int, "Hints"] = field(default_factory=dict, hash=False)
    shown: Mapping[int, Tensor] = field(default_factory=dict, compare=False, repr=False)  # set by `on`

    def __post_init__(self) -> None:
        for name, form in (("person", "[x, y]"), ("backdrop", "[x, y]"), ("colours", "[r, g, b]")):
            object.__setattr__(self, name, _rows(name, getattr(self, name), form))
        if any(level > 255 for colour in self.colours for level in colour):
            raise InputError("colours: levels run from 0 to 255")
        if not isinstance(self.frames, Mapping):
            raise InputError("frames: expected points under each frame's number, such as [frames.84]")
        for number, hints in self.frames.items():
            if not isinstance(number, int) or number < 0:
                raise InputError(f"frames: expected a frame's number, from 0, got {number!r:.40}")
            if not isinstance(hints, Hints) or hints.colours or hints.pictures_or_frames:
                raise InputError(f"frames.{number}: expected person and backdrop points, and nothing else")
        later = {number: hints for number, hints in sorted(self.frames.items()) if hints.person or hints.backdrop}
        first = later.pop(0, None)
        object.__setattr__(self, "frames", later)
        for name in POINTS if first else ():
            object.__setattr__(self, name, getattr(self, name) + getattr(first, name))

    def __bool__(self) -> bool:
        return bool(self.person or self.backdrop or self.colours or self.pictures_or_frames)

    @property
    def pictures_or_frames(self) -> bool:
        return self.mask is not None or self.empty is not None or bool(self.frames)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a TOML file whose keys are the fields; it names pictures relative to itself."""
        path = Path(path)
        text = read_settings(path)
        try:
            return cls._of_table(tomllib.loads(text), path.parent)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: {error}") from error

    @classmethod
    def _of_table(cls, written: dict[str, Any], folder: Path) -> Self:
        table = {key.lower(): value for key, value in written.items()}
        known = [field.name for field in fields(cls) if field.compare]
        for key, value in table.items():
            if key not in known:
                raise InputError(f"unknown key {key!r}; the keys are {', '.join(known)}")
            if key in _PICTURES:
                if not isinstance(value, str):
                    raise InputError(f"{key}: expected a picture's file name")
                table[key] = folder / value
            elif key == "frames" and isinstance(value, dict):
                table[key] = {
                    int(number) if number.isdecimal() else number: isinstance(on, dict) and cls._of_table(on, folder)
                    for number, on in value.items()
                }
                if len(table[key]) < len(value):
                    raise InputError("frames: a frame is listed twice")
        return cls(**table)

    def to_toml(self, folder: Path) -> str:
        """The text of a file in `folder`. Pictures must be files."""
        lines = [
            f"{name} = {json.dumps([[int(n) if n == int(n) else n for n in row] for row in rows])}"
            for name in (*POINTS, "colours")
            if (rows := getattr(self, name))
        ]
        for name in _PICTURES:
            if (value := getattr(self, name)) is not None:
                path = Path(value).absolute()
                path = path.relative_to(folder.absolute()) if path.is_relative_to(folder.absolute()) else path
                lines.append(f"{name} = {json.dumps(path.as_posix(), ensure_ascii=False)}")
        lines += [f"\n[frames.{number}]\n{hints.to_toml(folder).strip()}" for number, hints in self.frames.items()]
        return "".join(f"{line}\n" for line in lines)

    def on(self, take: Callable[[list[int]], Tensor]) -> Self:
        """With the later frames that have points, which `take` reads by number, as `Video.take` does.

        A point holds before its frame too, so the keyer must see that frame before a stream reaches it.
        """
        try:
            numbers = list(self.frames)
            return replace(self, shown=dict(zip(numbers, take(numbers), strict=True))) if numbers else self
        except IndexError:
            raise InputError(f"hints: the clip has no frame {max(self.frames)}") from None
        except InputError as error:
            raise InputError(f"{error}; hints name frames up to {max(self.frames)}") from error

    def updated(self, other: "Hints") -> Self:
        """These hints, with the fields that `other` sets replaced."""
        given: dict[str, Any] = {
            name: value for name, value in vars(other).items() if isinstance(value, Tensor) or value
        }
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
            from dxm2vts.masks.importing import read_alphas
            from dxm2vts.media import read_image

            value = next(read_alphas(Path(value))) if name == "mask" else read_image(value)
        if value.ndim != 2 and (value.ndim != 3 or len(value) not in (1, 3)):
            raise InputError(f"{name}: expected shape (h, w) or (3, h, w), got {tuple(value.shape)}")
        if name == "mask" or value.dtype != torch.uint8:
            value = Matte(value.reshape(-1, *value.shape[-2:])).alpha
        return value.cpu().expand(3, -1, -1)


def _rows(name: str, value: Any, form: str) -> tuple[tuple[float, ...], ...]:
    """`value` as rows of numbers; a lone row needs no brackets round it."""
    try:
        table = torch.atleast_2d(torch.as_tensor(value, dtype=torch.float64))
    except (TypeError, ValueError, RuntimeError):
        table = torch.full((1, 1), torch.nan)
    if table.numel() and (table.shape[1:] != (form.count(",") + 1,) or not (table.isfinite() & (table >= 0)).all()):
        raise InputError(f"{name}: expected a list of {form} with no negative number, got {value!r:.60}")
    return tuple(map(tuple, table.tolist())) if table.numel() else ()
