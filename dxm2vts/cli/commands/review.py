"""`dxm2vts review`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dxm2vts.reports.progress import progress


def review(
    folder: Annotated[Path, typer.Argument(help="A build, or a folder of .dxm files.")],
    sources: Annotated[
        Path | None, typer.Option(help="The clips, if they are not where the build found them or beside the masks.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Another folder to write the page in.")] = None,
    limit: Annotated[int | None, typer.Option(min=0, help="Draw pictures only for this many of the worst.")] = None,
) -> None:
    """Write one page about every clip, doubtful ones first, on which hints can be clicked."""
    from dxm2vts.build.review import review

    page, counts = review(folder, sources, output=output, limit=limit, progress=partial(progress, "Drawing"))
    typer.echo(f"{page}: " + ", ".join(f"{count} {status}" for status, count in counts.items()))
