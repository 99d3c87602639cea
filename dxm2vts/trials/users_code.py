"""Loading and calling code that the user wrote."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from dxm2vts.errors import InputError, described


class ModelFault(InputError):
    """The user's model raised, or gave what cannot be used."""


@contextmanager
def users_code(failure: str) -> Iterator[None]:
    """Turn a fault in the user's model into a message with its place, the innermost that is not in a library."""
    try:
        yield
    except (Exception, SystemExit) as error:
        libraries = ("<", f"{Path(__file__).parents[1]}/", *map(sysconfig.get_path, ("purelib", "platlib", "stdlib")))
        own = [at for at in traceback.extract_tb(error.__traceback__) if not at.filename.startswith(libraries)]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        raise ModelFault(f"{failure}: {described(error)}{place}") from error


def load_model(model: Any, what: str) -> Any:
    """`model` itself, or what a `module:name` names. A class is made without arguments."""
    if isinstance(model, str):
        if ".py:" in model or "/" in model:
            raise InputError(f"{model}: name the module as Python does: nets.face:run for run in nets/face.py")
        with users_code(f"cannot load the {what} {model}"):
            model = resolve_name(model)
    if isinstance(model, type):
        with users_code(f"cannot make a {model.__name__} without arguments"):
            model = model()
    return model


def name_of(model: Any) -> str:
    return getattr(model, "__name__", type(model).__name__)
