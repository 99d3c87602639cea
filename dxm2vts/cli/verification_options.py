"""Options that `evaluate`, `verify` and `track` share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with rates as fractions.")]
FusionRule = Annotated[str, typer.Option(help="How scores are fused: logistic, mean, median, min or max.")]
PerClient = Annotated[bool, typer.Option("--per-client", help="Give each client a threshold of its own.")]
Resamples = Annotated[int, typer.Option(min=0, help="Draws of people for the 95% intervals; 0 for no intervals.")]
Distortions = Annotated[
    list[str] | None,
    typer.Option(
        help="One to plot against severity; may be repeated, or all, or none. "
        "Default: those of the recipe, or else the paper's five."
    ),
]
Masks = Annotated[Path | None, typer.Option(help="A folder from `segment`; clips with no mask there are keyed.")]
Force = Annotated[bool, typer.Option("--force", help="Also use mattes that are doubtful.")]


def models_named(options: list[str]) -> list[str]:
    """The names in repeated or comma-separated options. A `module:name` is looked for in the working folder."""
    names = [name.strip() for option in options for name in option.split(",")]
    if any(":" in name for name in names):
        sys.path.insert(0, str(Path.cwd()))  # First, or an installed module of that name would be measured.
    return names
