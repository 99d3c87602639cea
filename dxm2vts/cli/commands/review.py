"""`dxm2vts review`."""

import platform
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from dxm2vts.cli import options
from dxm2vts.errors import InputError
from dxm2vts.reports.progress import progress


def review(
    folder: Annotated[Path, typer.Argument(help="A build, or a folder of .dxm files.")],
    serve: Annotated[bool, Option("--serve", help="Watch, decide and mend in a browser, until Ctrl-C.")] = False,
    accept: Annotated[list[str] | None, Option(metavar="SOURCE", help="Keep a doubtful clip; repeatable.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="SOURCE", help="Drop a clip; repeatable.")] = None,
    undo: Annotated[list[str] | None, Option(metavar="SOURCE", help="Take a decision back; repeatable.")] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="For --serve.  [default: any free one]")] = None,
    sources: Annotated[
        Path | None, Option(help="The clips, if they are not where the build found them or beside the masks.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Another folder to write the page in.")] = None,
    limit: Annotated[int | None, Option(min=0, help="Draw pictures only for this many of the worst.")] = None,
) -> None:
    """Look through the clips, doubtful ones first, and decide which to keep.

    Without --serve or a decision, it writes one page to read. A clip is named as in the manifest's source.
    """
    from dxm2vts.build.review.catalogue import Catalogue

    asked = {"accept": accept or [], "exclude": exclude or [], None: undo or []}
    is_static = not (serve or any(asked.values()))
    if port is not None and not serve:
        raise InputError("--port goes with --serve")
    if not is_static and (output is not None or limit is not None):
        raise InputError("--output and --limit are for the static page, and do not go with --serve or a decision")
    if is_static:
        from dxm2vts.build.review import review

        page, counts = review(folder, sources, output=output, limit=limit, progress=partial(progress, "Drawing"))
        return typer.echo(f"{page}: " + ", ".join(f"{count} {status}" for status, count in counts.items()))
    catalogue, verbs = Catalogue(folder, sources), dict[str, str | None]()
    for verb, names in asked.items():
        for clip in catalogue.named(names) if names else ():
            if verbs.setdefault(clip.id, verb) != verb:
                raise InputError(f"{clip.name}: is given two different decisions")
    if verbs:
        catalogue.decide(verbs)
    listing = catalogue.listing()
    options.report(listing["notes"])
    for card in (card for card in listing["clips"] if card["id"] in verbs):
        typer.echo(f"{card['name']}: {card['standing']}".encode(errors="backslashreplace").decode())
    if serve:
        from dxm2vts.build.review import server

        server.serve(catalogue, port or 0, _announce)


def _announce(address: str, port: int) -> None:
    typer.echo(address)
    tunnel = f"ssh -N -L {port}:127.0.0.1:{port} {platform.node()}"
    typer.echo(f"Open that address; Ctrl-C stops the server. From another machine, first run: {tunnel}", err=True)
