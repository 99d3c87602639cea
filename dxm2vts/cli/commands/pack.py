"""`dxm2vts pack`."""

from pathlib import Path
from typing import Annotated

import typer


def pack(
    folder: Annotated[Path, typer.Argument(metavar="OUT", help="The folder of a finished build.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PACK", help="A new folder or .zip.")],
    backgrounds: Annotated[bool, typer.Option(help="Include backgrounds and sounds, or only their checksums.")] = True,
) -> None:
    """Bundle all that is needed to rebuild a dataset, except the corpus: masks, recipe, manifest and backgrounds."""
    from rich.filesize import decimal

    from dxm2vts.build.pack import pack

    packed = pack(folder, output, backgrounds)
    typer.echo(f"{output}: {packed.files} files ({decimal(packed.bytes)}) that rebuild {packed.outputs} outputs")
