"""`dxm2vts import-mask`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from dxm2vts.errors import InputError
from dxm2vts.files import refuse_overwriting
from dxm2vts.reports.progress import progress


def import_mask(
    matte: Annotated[
        Path,
        typer.Argument(help="A picture, a folder of them, a grey or alpha video, COCO JSON or the paper's vector."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .dxm file to write.")],
    source: Annotated[
        Path | None, typer.Option(help="The matte's video. It adds the pairing check and the backdrop for despill.")
    ] = None,
    size: Annotated[str | None, typer.Option(help="WIDTHxHEIGHT, for the paper's vector without --source.")] = None,
    invert: Annotated[bool, typer.Option("--invert", help="The person is black in the matte.")] = False,
) -> None:
    """Turn another tool's matte into a .dxm file."""
    sides = re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", size or "")
    if size and not sides:
        raise InputError(f"--size: expected WIDTHxHEIGHT such as 720x576, got {size!r}")
    if output.suffix.lower() != ".dxm":
        raise InputError(f"{output}: the output must end in .dxm")
    refuse_overwriting(output, [matte, source])

    from dxm2vts.masks.dxm import write_dxm
    from dxm2vts.masks.importing import import_chunks

    count, shape = 0, (int(sides[2]), int(sides[1])) if sides else None
    with progress(matte.name, None) as advance, write_dxm(output) as writer:
        for chunk in import_chunks(matte, source, size=shape, invert=invert):
            writer.write(chunk)
            count += len(chunk)
            advance(len(chunk))
    typer.echo(f"{output}: {count} frames")
