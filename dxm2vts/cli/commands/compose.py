"""`dxm2vts compose`."""

from pathlib import Path
from typing import Annotated

import typer

from dxm2vts.cli import hint_options, options
from dxm2vts.errors import InputError, counted
from dxm2vts.files import refuse_overwriting
from dxm2vts.media.encoding import DEFAULT_ENCODING, Encoding
from dxm2vts.reports.progress import progress


def compose(
    source: Annotated[Path, typer.Argument(help="A studio video, a still, or a folder of numbered frames.")],
    output: Annotated[Path, typer.Option("--output", "-o", help=".mp4, .mov, .mkv or .webm; a picture for a still.")],
    background: Annotated[
        Path | None, typer.Option(help="A video, a still, a folder to draw one from, or `drawn`.")
    ] = None,
    mask: Annotated[Path | None, typer.Option(help="A .dxm file or another tool's matte, in place of keying.")] = None,
    recipe: options.RecipeName = "clean",
    seed: options.Seed = 0,
    method: options.MethodName = "auto",
    hints: hint_options.HintsFile = None,
    person: hint_options.Person = None,
    backdrop: hint_options.BackdropPoint = None,
    colour: hint_options.BackdropColour = None,
    rough_mask: hint_options.RoughMask = None,
    empty: hint_options.Empty = None,
    force: Annotated[bool, typer.Option("--force", help="Write the result even if the matte is doubtful.")] = False,
    deinterlace: options.Deinterlace = False,
    fps: options.Fps = None,
    audio_track: options.AudioTrack = None,
    frame_folders: Annotated[
        bool, typer.Option("--frame-folders", hidden=True)
    ] = False,  # Here it goes without saying.
    sheet: Annotated[Path | None, typer.Option(help="Also write a contact sheet: source, matte and result.")] = None,
    crf: Annotated[float, typer.Option(help="0 to 51; lower is better and larger.")] = DEFAULT_ENCODING.crf,
    preset: Annotated[str, typer.Option(help="x264's speed, ultrafast to veryslow.")] = DEFAULT_ENCODING.preset,
    lossless: Annotated[bool, typer.Option("--lossless", help="Keep every RGB value exactly.")] = False,
    device: options.Device = "auto",
) -> None:
    """Put the person of one studio clip into a real scene, with the clip's timing and sound."""
    from dxm2vts import media, synthesis
    from dxm2vts.compose import Output, compose
    from dxm2vts.corpus.backgrounds import outside_the_studio
    from dxm2vts.corpus.sources import corpus_of
    from dxm2vts.masks.doubt import Doubtful
    from dxm2vts.synthesis.audio import unheard_notes
    from dxm2vts.synthesis.backgrounds import named

    encoding, values = Encoding(crf, preset, lossless), synthesis.Recipe.load(recipe)
    if mask and (method not in ("auto", "plate") or any((hints, person, backdrop, colour, rough_mask, empty))):
        raise InputError("--mask takes the place of keying, so it does not go with --method or hints")
    corpus = corpus_of(source)
    given = (
        None if mask else hint_options.hints_for(corpus.sources[0], hints, person, backdrop, colour, rough_mask, empty)
    )
    video, pool = media.Video(source, deinterlace, fps=fps, audio_track=audio_track), None
    if background is not None:
        scenes = dict(named(background))
        pool = synthesis.BackgroundPool(outside_the_studio(scenes, corpus) if background.is_dir() else scenes, 2**28)
    elif not values.values or mask or any((hints, person, backdrop, colour, rough_mask, empty)):
        raise InputError("give --background; without one, --recipe distorts whole frames, and nothing is keyed")
    info = video.info
    inputs = [source, mask, rough_mask, empty, *corpus.sources[0].labels.values(), *(given.pictures() if given else ())]
    inputs += [path for folder in (source, mask) if folder and folder.is_dir() for path in folder.iterdir()]
    inputs += map(pool.path, pool.names) if pool else ()
    refuse_overwriting(output, inputs)
    contact_sheet = None
    if sheet:
        from dxm2vts.cli.sheet import ContactSheet

        refuse_overwriting(sheet, inputs)
        if sheet.resolve() == output.resolve():
            raise InputError(f"{sheet}: the contact sheet would overwrite the output")
        contact_sheet = ContactSheet(sheet, info)
    size = info.height, info.width
    record = synthesis.draw(
        values,
        seed,
        source.name,
        size,
        aspect=float(info.aspect),
        backgrounds=pool,
        keyed=bool(pool),
        interlaced=info.interlaced,
    )
    try:
        with progress(source.name, info.frames) as advance:
            outcome = compose(
                video,
                [Output(output, record, pool, recipe=values)],
                mask=mask,
                method=method,
                hints=given,
                force=force,
                device=device,
                encoding=encoding,
                progress=advance,
                watch=contact_sheet,
            )
    except Doubtful as doubt:
        raise InputError(f"{doubt}. Give hints such as --person X,Y, or use --force") from doubt
    if contact_sheet:
        contact_sheet.save()
    unmixed = unheard_notes(outcome.results[0].unheard)
    options.report(corpus.notes, [f"{source}: {note}" for note in video.notes + unmixed])
    keyed = f", confidence {outcome.confidence:.2f}: {outcome.reason}" if pool else ""
    typer.echo(f"{output}: {counted(outcome.frames, 'frame')}{keyed}")
