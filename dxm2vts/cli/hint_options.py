"""The options that give hints, and their reading."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dxm2vts.errors import InputError

if TYPE_CHECKING:
    from dxm2vts.corpus.sources import Source
    from dxm2vts.segmentation.hints import Hints

HintsFile = Annotated[Path | None, typer.Option("--hints", help="A hints file, in place of the one beside the clip.")]
Person = Annotated[list[str] | None, typer.Option("--person", metavar="X,Y", help="A point on the person; repeatable.")]
BackdropPoint = Annotated[
    list[str] | None, typer.Option("--backdrop", metavar="X,Y", help="A point that is not the person; repeatable.")
]
BackdropColour = Annotated[
    list[str] | None, typer.Option("--colour", metavar="R,G,B", help="A backdrop colour; repeatable.")
]
RoughMask = Annotated[Path | None, typer.Option("--rough-mask", help="A picture, white on the first frame's person.")]
Empty = Annotated[Path | None, typer.Option("--empty", help="A photo of the backdrop with nobody in front.")]


def hints_for(
    source: "Source",
    file: Path | None,
    person: list[str] | None,
    backdrop: list[str] | None,
    colours: list[str] | None,
    rough_mask: Path | None,
    empty: Path | None,
) -> "Hints":
    """The hints in `file` or beside `source`, overridden by the options."""
    from dxm2vts.corpus.mattes import hints_of
    from dxm2vts.segmentation.hints import Hints

    stored = Hints.load(file) if file else hints_of(source)
    return stored.updated(Hints(_numbers(person), _numbers(backdrop), _numbers(colours), rough_mask, empty))


def _numbers(texts: list[str] | None) -> list[list[float]]:
    try:
        return [[float(number) for number in text.replace(",", " ").split()] for text in texts or ()]
    except ValueError:
        raise InputError(f"expected numbers with commas between them, got {' '.join(texts or ())}") from None
