"""`dxm2vts segment`."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from dxm2vts.cli import hint_options
from dxm2vts.cli.options import Deinterlace, Device, MethodName
from dxm2vts.errors import InputError
from dxm2vts.reports.progress import progress


def segment(
    source: Annotated[Path, typer.Argument(help="A video, a still, or a folder of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .dxm file for one clip, or a folder.")],
    method: MethodName = "auto",
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter of the method; repeatable.")
    ] = None,
    hints: hint_options.HintsFile = None,
    person: hint_options.Person = None,
    backdrop: hint_options.BackdropPoint = None,
    colour: hint_options.BackdropColour = None,
    rough_mask: hint_options.RoughMask = None,
    empty: hint_options.Empty = None,
    deinterlace: Deinterlace = False,
    device: Device = "auto",
) -> None:
    """Write one mask file for each clip. Clips that are unreadable or doubtful are listed, and the exit status is 1."""
    from dxm2vts.backend.device import choose_device
    from dxm2vts.masks.doubt import TRUSTED
    from dxm2vts.segmentation import segment_chunks
    from dxm2vts.segmentation.files import mask_paths, segment_file

    options = dict(map(_setting, settings or ()))
    segment_chunks([], method, **options)  # A wrong option is reported once, not for every clip.
    masks, chosen, faults = mask_paths(source, output), choose_device(device), []
    with progress("Segmenting", len(masks)) as advance:
        for clip, mask in masks.items():
            try:
                given = hint_options.hints_for(clip, hints, person, backdrop, colour, rough_mask, empty)
                confidence, reason = segment_file(clip, mask, method, given, options, chosen, deinterlace, advance)
            except InputError as error:
                faults.append(str(error) if str(clip) in str(error) else f"{clip}: {error}")
                continue
            typer.echo(f"{mask}: confidence {confidence:.2f}")
            if confidence < TRUSTED:
                faults.append(f"{clip}: confidence {confidence:.2f}: {reason}")
    if faults:
        heading = f"{len(faults)} of {len(masks)} clips need attention:\n" if len(masks) > 1 else ""
        raise InputError(heading + "\n".join(faults))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or name in ("chunks", "method", "hints"):
        raise InputError(f"--set: expected a parameter of the method as KEY=VALUE, got {text!r}")
    with suppress(tomllib.TOMLDecodeError):  # A word needs no quotes.
        return name.replace("-", "_"), tomllib.loads(f"value = {value}")["value"]
    return name.replace("-", "_"), value
