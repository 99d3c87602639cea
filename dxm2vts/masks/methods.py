"""The names of the keyers. It needs no torch."""

from dxm2vts.errors import InputError

METHODS = ("auto", "plate", "paper", "threshold")  # `.dxm` files store the position: add names, never reorder them.


def check_method(method: object) -> None:
    if method not in METHODS:
        raise InputError(f"method: expected one of {', '.join(METHODS)}, got {method!r:.60}")
