"""Options that several commands share."""

from typing import Annotated

import typer

Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same draws.")]
RecipeName = Annotated[str, typer.Option(help="A preset's name or a TOML file.")]
MethodName = Annotated[str, typer.Option(help="The keyer: auto, plate, paper or threshold.")]
Deinterlace = Annotated[bool, typer.Option("--deinterlace", help="Deinterlace the source footage first.")]
