"""Options that `evaluate` and `verify` share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with rates as fractions.")]
FusionRule = Annotated[str, typer.Option(help="How scores are fused: logistic, mean, median, min or max.")]
PerClient = Annotated[bool, typer.Option("--per-client", help="Give each client a threshold of its own.")]
Resamples = Annotated[int, typer.Option(min=0, help="Draws of people for the 95% intervals; 0 for no intervals.")]
