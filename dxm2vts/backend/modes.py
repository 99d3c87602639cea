"""Keeping a caller's torch modes out of our arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def plainly(device: torch.device | None = None) -> Iterator[None]:
    """Without inference mode, autocast or another default type, as a training step may have them.

    They would change the result, and what is made here may be kept, or handed to threads that do not share them.
    """
    usual = torch.get_default_dtype()
    if usual != torch.float32:
        torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.autocast(device.type if device else "cpu", enabled=False):
            yield
    finally:
        if usual != torch.float32:
            torch.set_default_dtype(usual)
