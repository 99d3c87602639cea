"""`dxm2vts download`."""

from pathlib import Path
from typing import Annotated

import typer

from dxm2vts.errors import InputError
from dxm2vts.models import checkpoint


def download(
    folder: Annotated[Path | None, typer.Argument(help="Where to put it.  [default: the Hugging Face cache]")] = None,
) -> None:
    """Fetch the default keyer's model ahead of time, for machines with no network. A damaged copy is replaced."""
    if folder is not None and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; expected a folder")
    path = checkpoint.verified(folder)
    typer.echo(f"{checkpoint.REPOSITORY}: {path}")
    if folder is not None:
        typer.echo(f"To use it, set {checkpoint.VARIABLE}={folder.absolute()}")
