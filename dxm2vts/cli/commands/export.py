"""`dxm2vts export`."""

from pathlib import Path
from typing import Annotated

import typer

from dxm2vts.reports.progress import progress


def export(
    mask: Annotated[Path, typer.Argument(help="A .dxm file.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder (png), .json (coco), .txt or .npy (rle), or .mov (video).")
    ],
    format: Annotated[
        str | None, typer.Option(help="png, coco, rle or video. [default: as the output's suffix]")
    ] = None,
    source: Annotated[
        Path | None, typer.Option(help="The mask's video, for png or video with the person's spill-free colours.")
    ] = None,
    rate: Annotated[float, typer.Option(help="Frames a second of a video that has no --source.")] = 25,
) -> None:
    """Write a mask in a format that other tools read."""
    from dxm2vts.masks import exporting
    from dxm2vts.masks.dxm import DxmReader

    reader = DxmReader(mask)
    with progress(mask.name, len(reader)) as advance:
        exporting.export(mask, output, format and format.lower(), source=source, rate=rate, progress=advance)
    typer.echo(f"{output}: {len(reader)} frames, confidence {reader.confidence:.2f}: {reader.reason}")
