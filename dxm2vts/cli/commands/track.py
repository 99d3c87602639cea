"""`dxm2vts track`: measure face trackers on damascened clips."""

import json
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dxm2vts.cli import options
from dxm2vts.cli.verification_options import AsJson, Distortions, Force, Masks, Resamples, models_named
from dxm2vts.reports.folder import new_folder
from dxm2vts.reports.progress import progress


def track(
    clips: Annotated[Path, typer.Argument(help="A folder of videos, one video, or a list with one a line.")],
    tracker: Annotated[
        list[str] | None,
        typer.Option(
            help="module:name, find_face, cascade or face_points; may be repeated. Default: find_face, cascade."
        ),
    ] = None,
    backgrounds: Annotated[
        Path | None, typer.Option(help="Scenes to put people in; else they are only distorted.")
    ] = None,
    recipe: Annotated[
        list[str] | None,
        typer.Option(help="A preset or TOML file; may be repeated. Default: all, which is each preset."),
    ] = None,
    distortion: Distortions = None,
    truth: Annotated[
        str | None,
        typer.Option(
            metavar="DIR|own",
            help="A folder of annotations, or own for each tracker's result on the untouched clips. "
            "Default: annotations beside the clips, or else own.",
        ),
    ] = None,
    people: Annotated[
        Path | None, typer.Option(help="A table of clips with a column `person`, for the intervals.")
    ] = None,
    masks: Masks = None,
    force: Force = False,
    frames: Annotated[int | None, typer.Option(min=1, help="Use only each clip's first so many frames.")] = None,
    deinterlace: options.Deinterlace = False,
    fps: options.Fps = None,
    audio_track: options.AudioTrack = None,
    frame_folders: options.FrameFolders = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="For the report and MOT files. Default: a new tracking-N.")
    ] = None,
    resamples: Resamples = 1000,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Measure face trackers, detectors or landmark models under each recipe, and at each severity.

    The exit status is 3 if it finished but skipped some clips, and 1 if it had to stop.
    """
    from dxm2vts import tracking
    from dxm2vts.media import Decoding
    from dxm2vts.tracking.trackers import USUAL

    output = output or new_folder("tracking")
    with redirect_stdout(sys.stderr):  # What the user's tracker prints must not get into the JSON.
        result = tracking.track(
            clips,
            models_named(tracker) if tracker else USUAL,
            backgrounds,
            recipe or "all",
            distortions=distortion,
            truth=truth,
            people=people,
            masks=masks,
            force=force,
            frames=frames,
            decoding=Decoding(deinterlace, fps, audio_track),
            frame_folders=frame_folders,
            output=output,
            resamples=resamples,
            seed=seed,
            device=device,
            progress=partial(progress, "Tracking"),
        )
    typer.echo(json.dumps(result.as_dict(), indent=2) if as_json else result)
    options.report(result.notes, [f"skipped: {reason}" for reason in result.skipped.values()])
    typer.echo(f"Wrote {output / 'report.html'}", err=True)
    if result.skipped:
        raise typer.Exit(options.SOME_SKIPPED)
