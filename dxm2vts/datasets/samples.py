"""Samples, and how those of different lengths become a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import register_pytree_node
from torch.utils.data import default_collate
from torch.utils.data._utils.collate import default_collate_fn_map

from dxm2vts.errors import InputError
from dxm2vts.masks.matte import Matte, MatteBatch

IGNORED = -100  # The class that torch's losses skip.
_PADDING = {"video": 0, "words": IGNORED, "visible": False}
_HELD = ("times", "landmarks", "crop")  # These stay valid: the last frame's value repeats.


class Sample(dict[str, Any]):
    """A plain dict, except that a DataLoader batches it with `collate` unasked."""


def collate(samples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Stack samples, padding each to the longest. "length" and "audio_length" tell how much of each is real."""
    sizes = {tuple(sample["video"].shape[-2:]) for sample in samples}
    if len(sizes) > 1:
        raise InputError(f"expected clips of one size in a batch, got {sorted(sizes)}")
    return {
        key: _stack(key, [sample[key] for sample in samples]) for key in samples[0] if all(key in s for s in samples)
    }


def _stack(key: str, values: list[Any]) -> Any:
    if key == "record":  # Records of one recipe may hold different keys.
        return values
    if isinstance(values[0], Matte):
        return MatteBatch.stack(_held(values))
    if key in _HELD:
        stacked = torch.stack(_held([value.as_subclass(Tensor) for value in values]))
        canvas = getattr(values[0], "canvas_size", None)
        return stacked if canvas is None else type(values[0])(stacked, canvas_size=canvas)
    if key in _PADDING:
        longest = max(map(len, values))
        values = [_padded(value, 0, longest, _PADDING[key]) for value in values]
    elif key == "audio":
        longest = max(value.shape[-1] for value in values)
        values = [_padded(value, -1, longest, 0) for value in values]
    return default_collate(values)


def _held(values: list[Any]) -> list[Any]:
    steps = torch.arange(max(map(len, values)))
    return [value if len(value) == len(steps) else value[steps.clamp(max=len(value) - 1)] for value in values]


def _padded(value: Tensor, dimension: int, length: int, fill: int) -> Tensor:
    shape = list(value.shape)
    shape[dimension] = length - shape[dimension]
    return torch.cat([value, value.new_full(shape, fill)], dimension) if shape[dimension] else value


default_collate_fn_map[Sample] = lambda samples, *, collate_fn_map=None: collate(samples)
# torchvision's transforms, and ours, look inside only the containers that are registered.
register_pytree_node(
    Sample,
    lambda sample: (list(sample.values()), list(sample)),
    lambda values, keys: Sample(zip(keys, values, strict=True)),
)
