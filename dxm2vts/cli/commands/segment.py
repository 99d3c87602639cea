"""`dxm2vts segment`."""

import tomllib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from dxm2vts.cli import hint_options, options
from dxm2vts.errors import InputError, counted, grouped
from dxm2vts.reports.progress import progress


def segment(
    source: Annotated[Path, typer.Argument(help="A video, a still, a folder of them, or a list.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .dxm file for one clip, or a folder.")],
    method: options.MethodName = "auto",
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter of the method; repeatable.")
    ] = None,
    hints: hint_options.HintsFile = None,
    person: hint_options.Person = None,
    backdrop: hint_options.BackdropPoint = None,
    colour: hint_options.BackdropColour = None,
    rough_mask: hint_options.RoughMask = None,
    empty: hint_options.Empty = None,
    force: Annotated[bool, typer.Option("--force", help="Let a doubtful mask replace a trusted one.")] = False,
    deinterlace: options.Deinterlace = False,
    fps: options.Fps = None,
    frame_folders: options.FrameFolders = False,
    device: options.Device = "auto",
) -> None:
    """Write one mask file for each clip. Clips that are unreadable or doubtful are listed, and the exit status is 3."""
    from dxm2vts.backend.device import choose_device
    from dxm2vts.corpus.mattes import fault_of, key_to_file
    from dxm2vts.corpus.sources import find_corpus
    from dxm2vts.masks.doubt import Doubtful
    from dxm2vts.media import Decoding
    from dxm2vts.segmentation import segment_chunks

    parameters, decoding = dict(map(_setting, settings or ())), Decoding(deinterlace, fps)
    segment_chunks([], method, **parameters)  # A wrong option is reported once, not for every clip.
    is_file = output.suffix.lower() == ".dxm" and not output.is_dir()
    corpus = find_corpus(source, [output], frame_folders or (is_file and source.is_dir()))
    is_single = not corpus.folders and len(corpus.sources) == 1
    if (is_file and not is_single) or (output.is_file() and not is_file):
        raise InputError(f"{output}: expected a folder{' or a .dxm file' * is_single} for the masks")
    masks = [output] if is_file else [output / name for name in _mask_names([clip.name for clip in corpus.sources])]
    chosen, faults, remarks = choose_device(device), [], []
    with progress("Segmenting", len(masks)) as advance:
        for clip, mask in zip(corpus.sources, masks, strict=True):
            try:
                given = hint_options.hints_for(clip, hints, person, backdrop, colour, rough_mask, empty)
                video = decoding.open(clip.path)
                remarks += [(clip.name, note) for note in video.notes if "sound" not in note]
                written = key_to_file(video, mask, method, given, chosen, parameters, not force, advance)
                typer.echo(f"{mask}: confidence {written.confidence:.2f}")
                if not written.trusted:
                    faults.append(str(Doubtful(clip.path, written)))
            except (InputError, OSError) as error:
                if is_single and not isinstance(error, Doubtful):
                    raise InputError(fault_of(clip, error)) from error
                faults.append(fault_of(clip, error))
    options.report(corpus.notes, grouped(remarks))
    if faults:
        typer.echo("\n".join([f"{len(faults)} of {counted(len(masks), 'clip')} need attention:", *faults]), err=True)
        raise typer.Exit(options.SOME_SKIPPED)


def _mask_names(clips: list[str]) -> list[str]:
    """`a/b.avi` gets `a/b.dxm`, or `a/b.avi.dxm` where another clip would share that name."""
    from dxm2vts.corpus.names import clip_stem, fold

    uses = Counter(fold(form) for clip in clips for form in {clip, clip_stem(clip)})
    return [f"{clip if uses[fold(clip_stem(clip))] > 1 else clip_stem(clip)}.dxm" for clip in clips]


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or name in ("chunks", "method", "hints"):
        raise InputError(f"--set: expected a parameter of the method as KEY=VALUE, got {text!r}")
    with suppress(tomllib.TOMLDecodeError):  # A word needs no quotes.
        return name.replace("-", "_"), tomllib.loads(f"value = {value}")["value"]
    return name.replace("-", "_"), value
