"""What a user can say about a clip's first frame when the keyer cannot tell by itself."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, read_settings
from dxm2vts.masks.matte import Matte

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
