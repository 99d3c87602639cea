"""The options and the ways of reporting that commands share."""

from typing import Annotated

import typer

Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same draws.")]
RecipeName = Annotated[str, typer.Option(help="A preset's name or a TOML file.")]
MethodName = Annotated[str, typer.Option(help="The keyer: auto, plate, paper or threshold.")]
Deinterlace = Annotated[bool, typer.Option("--deinterlace", help="Deinterlace the source footage first.")]
Fps = Annotated[float | None, typer.Option(help="Drop or repeat frames to give this rate; or a frame folder's rate.")]
AudioTrack = Annotated[int | None, typer.Option(min=0, help="The sound track to use, counted from 0.")]
FrameFolders = Annotated[bool, typer.Option("--frame-folders", help="Take a folder of numbered pictures for one clip.")]

SOME_SKIPPED = 3  # the exit status of a command that finished, but not for every clip
_LISTED = 20


def report(*groups: list[str]) -> None:
    """Print the first lines of each group on standard error."""
    for lines in groups:
        for line in lines[:_LISTED]:
            typer.echo(line, err=True)
        if len(lines) > _LISTED:
            typer.echo(f"... and {len(lines) - _LISTED} more", err=True)
