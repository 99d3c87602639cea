"""What the holders of per-frame tensors share."""

import torch
from torch import Tensor

from dxm2vts.errors import InputError

FrameIndex = slice | list[int] | Tensor


def expect(
    name: str, tensor: object, dtype: torch.dtype, shape: tuple[int | str, ...], device: torch.device | None = None
) -> None:
    """Raise unless `tensor` has this type, shape and device. A letter in `shape` stands for any length."""
    if isinstance(tensor, Tensor):
        fits = tensor.ndim == len(shape) and all(
            isinstance(wanted, str) or wanted == length for wanted, length in zip(shape, tensor.shape, strict=True)
        )
        if fits and tensor.dtype == dtype and device in (None, tensor.device):
            return
        found = f"{tensor.dtype} {tuple(tensor.shape)} on {tensor.device}"
    else:
        found = type(tensor).__name__
    place = f" on {device}" if device else ""
    raise InputError(f"{name}: expected a {dtype} tensor ({', '.join(map(str, shape))}){place}, got {found}")


def trimmed(tensor: Tensor) -> Tensor:
    """A copy, if `tensor` is a view of something larger: pickling a view writes all that lies under it."""
    return tensor.clone() if tensor.untyped_storage().nbytes() > tensor.nbytes else tensor
