"""`dxm2vts demo`."""

from pathlib import Path
from typing import Annotated

import typer

from dxm2vts.cli import options
from dxm2vts.reports.progress import progress


def demo(
    output: Annotated[Path, typer.Argument(help="A folder, or the name of the video.")] = Path("dxm2vts-demo"),
    recipe: options.RecipeName = "handheld",
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Do the whole job on drawn footage: key a speaker, put them in a street, and write a video and a contact sheet."""
    from dxm2vts.demo.show import STEPS, show

    with progress("Drawing and composing", STEPS) as advance:
        files, summary = show(output, recipe, seed, device, advance)
    for what, path in files.items():
        typer.echo(f"{what:>13}: {path}")
    typer.echo(summary)
