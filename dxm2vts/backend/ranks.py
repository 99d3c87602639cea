"""Which process of a distributed job this is."""

import os

import torch.distributed


def rank(known: int = 0) -> int:
    """`known` is the parent's answer, for a spawned worker: that is in no process group."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    return int(os.environ.get("RANK", known))
