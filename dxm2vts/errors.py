"""The error and the warning that users are meant to see."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message is short and names the file or value, and the cause."""


class InputWarning(UserWarning):
    """Something the user gave was left out or had to be chosen from. Commands print these as plain lines."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def described(error: BaseException) -> str:
    """One line, with the file where the error knows it."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"


def some(things: Collection[object], shown: int = 1) -> str:
    """The first few, and how many more there are."""
    named = ", ".join(str(thing) for thing, _ in zip(things, range(shown), strict=False))
    return named + (f" and {len(things) - shown:,} more" if len(things) > shown else "")


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def grouped(notes: Iterable[tuple[str, str]]) -> list[str]:
    """One line for each distinct note, from pairs of a clip's name and a note on it."""
    names = defaultdict(list)
    for name, note in notes:
        names[note].append(name)
    return [f"{some(clips)}: {note}" for note, clips in names.items()]
