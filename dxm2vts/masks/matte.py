"""The person's share of every pixel of a clip."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.utils.data._utils.collate import default_collate_fn_map

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.masks import fingerprint as fingerprints
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.doubt import TRUSTED, Verdict
from dxm2vts.masks.methods import check_method
from dxm2vts.masks.tensors import FrameIndex, expect, trimmed

__all__ = ["TRUSTED", "Matte", "MatteBatch"]

_MOST_LABELS = 20  # as in face parsing


class Matte(Verdict):
    """A clip's alpha, how far to trust it, and what compositing needs to know of the backdrop.

    `Matte(alpha)` takes (T, H, W): uint8 from 0 to 255, floats from 0 to 1, or a hard mask of booleans or of 0 and 1.
    It is no dataclass, as Lightning would convert the fields of one to the model's precision.
    """

    def __init__(
        self,
        alpha: Tensor,
        frame_confidence: Tensor | None = None,
        frame_doubt: Tensor | None = None,
        backdrop: Backdrop | None = None,
        fingerprint: Tensor | None = None,
        method: str | None = None,
    ) -> None:
        if method is not None:
            check_method(method)
        if frame_confidence is None and isinstance(alpha, Tensor) and alpha.numel():
            alpha = _as_levels(alpha)
        expect("alpha", alpha, torch.uint8, ("T", "H", "W"))
        count, device = len(alpha), alpha.device
        if frame_confidence is None:
            frame_confidence = alpha.new_ones(count, dtype=torch.float32)
        if frame_doubt is None:
            frame_doubt = alpha.new_zeros(count)
        expect("frame_confidence", frame_confidence, torch.float32, (count,), device)
        expect("frame_doubt", frame_doubt, torch.uint8, (count,), device)
        if backdrop is not None:
            expect("backdrop.scene", backdrop.scene, torch.int32, (count,), device)
        if fingerprint is not None:
            expect("fingerprint", fingerprint, torch.uint8, (count, fingerprints.LENGTH), device)
        super().__init__(frame_confidence, frame_doubt)
        self.alpha, self.backdrop = alpha, backdrop  # 255 = person
        self.fingerprint = fingerprint  # of the frames that were keyed
        self.method = method  # the keyer that ran, if it was one of ours

    def replace(self, **fields: Any) -> "Matte":
        return Matte(**vars(self) | fields)

    def moved(self, alpha: Tensor) -> "Matte":
        """With another alpha. The backdrop and the fingerprint belong to the frames as they were shot."""
        return Matte(alpha, self.frame_confidence, self.frame_doubt)

    @property
    def device(self) -> torch.device:
        return self.alpha.device

    @property
    def layout(self) -> tuple[Any, ...]:
        """Equal for mattes that can be joined."""
        plate_size = None if self.backdrop is None else self.backdrop.plates.shape[2:]
        return self.alpha.shape[1:], plate_size, self.fingerprint is not None, self.device

    def check(self, frames: Tensor, name: PathLike = "the matte") -> None:
        """Raise unless this matte was made from `frames`, uint8 (T, 3, H, W). Errors begin with `name`."""
        expect("frames", frames, torch.uint8, ("T", 3, "H", "W"))
        if frames.shape[2:] != self.alpha.shape[1:] or len(frames) != len(self):
            raise InputError(f"{name} is for {_extent(self.alpha)}, but the video has {_extent(frames)}")
        if self.fingerprint is not None:
            found = fingerprints.fingerprint(frames)
            if cause := fingerprints.mismatch(self.fingerprint, found, frames.shape[-1]):
                raise InputError(f"{name} {cause}")

    def save(self, path: PathLike) -> None:
        """Write a `.dxm` file."""
        from dxm2vts.masks.dxm import write_dxm

        with write_dxm(path) as writer:
            writer.write(self)

    @staticmethod
    def load(path: PathLike, start: int = 0, stop: int | None = None) -> "Matte":
        """Read frames `start` to `stop` of a `.dxm` file, without touching the others."""
        from dxm2vts.masks.dxm import DxmReader

        return DxmReader(path).read(start, stop)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Matte":
        return self._map(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def cpu(self) -> "Matte":
        return self.to("cpu")

    def cuda(self, device: torch.device | int | None = None, non_blocking: bool = False) -> "Matte":
        return self._map(lambda tensor: tensor.cuda(device, non_blocking))

    def pin_memory(self) -> "Matte":
        return self._map(lambda tensor: tensor.pin_memory())

    @staticmethod
    def concat(parts: Iterable["Matte"]) -> "Matte":
        """Join in time."""
        parts = list(parts)
        if len({part.layout for part in parts}) != 1:
            raise InputError(f"expected mattes of one size, kind and device to join, got {parts[:4]}")
        if len(parts) == 1:
            return parts[0]
        backdrops = [part.backdrop for part in parts if part.backdrop is not None]
        prints = [part.fingerprint for part in parts if part.fingerprint is not None]
        return Matte(
            torch.cat([part.alpha for part in parts]),
            torch.cat([part.frame_confidence for part in parts]),
            torch.cat([part.frame_doubt for part in parts]),
            Backdrop.concat(backdrops) if backdrops else None,
            torch.cat(prints) if prints else None,
            parts[0].method if len({part.method for part in parts}) == 1 else None,
        )

    def __len__(self) -> int:
        return len(self.alpha)

    def __getitem__(self, frames: int | FrameIndex) -> "Matte":
        """Some of the frames. A single number gives a matte of one frame."""
        if isinstance(frames, int | Integral):
            if not -len(self) <= frames < len(self):
                raise IndexError(f"frame {frames} is outside a matte of {_extent(self.alpha)}")
            first = int(frames) % len(self)
            frames = slice(first, first + 1)
        fields: list[Any] = [None if field is None else field[frames] for field in self._fields()]
        return Matte(*fields, self.method)  # type: ignore[call-arg]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Matte):
            return NotImplemented
        return (self.layout, self.method) == (other.layout, other.method) and all(
            torch.equal(ours, theirs) if isinstance(ours, Tensor) else ours == theirs
            for ours, theirs in zip(self._fields(), other._fields(), strict=True)
        )

    def __repr__(self) -> str:
        return f"Matte({_extent(self.alpha)} on {self.device}, confidence {self.confidence:.2f}, {self.backdrop})"

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        fields = (trimmed(field) if isinstance(field, Tensor) else field for field in self._fields())
        return Matte, (*fields, self.method)

    def _fields(self) -> tuple[Any, ...]:
        return self.alpha, self.frame_confidence, self.frame_doubt, self.backdrop, self.fingerprint

    def _map(self, move: Callable[[Tensor], Tensor]) -> "Matte":
        return Matte(
            move(self.alpha),
            move(self.frame_confidence),
            move(self.frame_doubt),
            None if self.backdrop is None else self.backdrop.map(move),
            None if self.fingerprint is None else move(self.fingerprint),
            self.method,
        )


class MatteBatch:
    """The mattes of B clips of T frames: what a DataLoader collates `Matte`s into.

    Neighbours of one layout are joined in time, so a batch from one corpus is a single run of B * T frames.
    """

    def __init__(self, runs: tuple[Matte, ...], frames: int) -> None:
        self.runs, self.frames = runs, frames

    @staticmethod
    def stack(mattes: Sequence[Matte]) -> "MatteBatch":
        extents = {_extent(matte.alpha) for matte in mattes}
        if len(extents) != 1 or not len(mattes[0]):
            raise InputError(f"expected a batch of mattes of one length and size, got {sorted(extents)}")
        runs = groupby(mattes, key=lambda matte: matte.layout)
        return MatteBatch(tuple(Matte.concat(run) for _, run in runs), len(mattes[0]))

    @property
    def alpha(self) -> Tensor:
        """uint8 (B, T, H, W)."""
        joined = torch.cat([run.alpha for run in self.runs]) if len(self.runs) > 1 else self.runs[0].alpha
        return joined.unflatten(0, (-1, self.frames))

    @property
    def device(self) -> torch.device:
        return self.runs[0].device

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "MatteBatch":
        return MatteBatch(tuple(run.to(device, non_blocking) for run in self.runs), self.frames)

    def cpu(self) -> "MatteBatch":
        return self.to("cpu")

    def cuda(self, device: torch.device | int | None = None, non_blocking: bool = False) -> "MatteBatch":
        return MatteBatch(tuple(run.cuda(device, non_blocking) for run in self.runs), self.frames)

    def moved(self, alpha: Tensor) -> "MatteBatch":
        """With another alpha (B, T, H, W)."""
        parts = alpha.flatten(0, 1).split([len(run) for run in self.runs])
        return MatteBatch(tuple(map(Matte.moved, self.runs, parts)), self.frames)

    def pin_memory(self) -> "MatteBatch":
        return MatteBatch(tuple(run.pin_memory() for run in self.runs), self.frames)

    def __len__(self) -> int:
        return sum(map(len, self.runs)) // self.frames

    def __iter__(self) -> Iterator[Matte]:
        return (run[start : start + self.frames] for run in self.runs for start in range(0, len(run), self.frames))

    def __getitem__(self, clip: int) -> Matte:
        return list(self)[clip]


def white_of(top: float, white: float) -> float:
    """The value of the person in a mask whose greatest is `top`, and whose type goes up to `white`."""
    if top == 0 or white / 2 < top <= 1.25 * white:
        return white
    if top in (1, 255, 1023, 4095, 65535) or (white == 1 and 250 < top < 256):  # A narrower range in a wider type.
        return top
    raise InputError(f"its values reach {top:g}, which may be a label or a faint alpha; make the person {white:g}")


def _as_levels(alpha: Tensor) -> Tensor:
    alpha = alpha.detach().as_subclass(Tensor)
    low, top = torch.stack(alpha.view(torch.uint8).aminmax() if alpha.dtype == torch.bool else alpha.aminmax()).tolist()
    try:
        if not low >= -0.25:
            raise InputError(f"expected no value under 0, got {low:g}")
        is_alpha = alpha.dtype == torch.uint8 and top > _MOST_LABELS
        white = 255 if is_alpha else white_of(top, 1 if alpha.is_floating_point() else 255)
    except InputError as error:
        raise InputError(f"alpha: {error}") from None
    is_ready = alpha.dtype == torch.uint8 and white == 255
    return alpha if is_ready else (alpha.float() * (255 / white)).round_().clamp_(0, 255).byte()


def _extent(frames: Tensor) -> str:
    return f"{len(frames)} frame{'s' if len(frames) != 1 else ''} of {frames.shape[-1]}x{frames.shape[-2]}"


# The way to extend `default_collate` that its documentation gives.
default_collate_fn_map[Matte] = lambda mattes, *, collate_fn_map=None: MatteBatch.stack(mattes)
