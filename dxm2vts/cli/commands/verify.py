"""`dxm2vts verify`: run face verifiers under the Lausanne protocol."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from dxm2vts.cli import options
from dxm2vts.cli.verification_options import (
    AsJson,
    Distortions,
    Force,
    FusionRule,
    Masks,
    PerClient,
    Resamples,
    models_named,
)
from dxm2vts.errors import InputError
from dxm2vts.reports.folder import new_folder, staged
from dxm2vts.reports.progress import progress

_XM2VTS_NAMES = "{person}_{session}_{shot}"


def verify(
    faces: Annotated[Path, typer.Argument(help="XM2VTS, or a folder with a subfolder of stills or clips per person.")],
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="gabor-graph, morph-graph, lda-nc, lda-sm, svm, fractal, retina, or module:name; may be repeated. "
            "fusion fuses the others given, or alone (the default) all seven."
        ),
    ] = None,
    protocol: Annotated[
        str | None,
        typer.Option(
            help="I (the default) or II; lausanne-I for XM2VTS's lists whatever the names, split-I for a seeded split."
        ),
    ] = None,
    pattern: Annotated[str, typer.Option(help="How XM2VTS's files are named.")] = _XM2VTS_NAMES,
    pairs: Annotated[Path | None, typer.Option(help="A list of pairs to compare, in place of a protocol.")] = None,
    groups: Annotated[
        str | None,
        typer.Option(metavar="CSV|folders", help="Results by group: a table of people, or folders for group/person/."),
    ] = None,
    frames: Annotated[int, typer.Option(min=1, help="Evenly spaced frames to use of each clip.")] = 1,
    pool: Annotated[
        str | None, typer.Option(help="Average a clip's embeddings (the default, for your own model) or its scores.")
    ] = None,
    eyes: Annotated[
        Path | None, typer.Option(help="A folder of .pos files, laid out like FACES; or of five points, for arcface.")
    ] = None,
    registration: Annotated[
        str | None, typer.Option(help="auto, arcface, none, or eyes (the default with --eyes).")
    ] = None,
    normalisation: Annotated[
        str | None, typer.Option(help="none, zero-mean, standardise, equalise or homomorphic. Default: the method's.")
    ] = None,
    cohort: Annotated[bool, typer.Option("--cohort", help="Standardise each probe's scores over the clients.")] = False,
    rule: FusionRule = "logistic",
    per_client: PerClient = False,
    backgrounds: Annotated[Path | None, typer.Option(help="Test on these scenes.")] = None,
    recipe: Annotated[str | None, typer.Option(help="Test under this preset or TOML file.")] = None,
    distortion: Distortions = None,
    retrain: Annotated[bool, typer.Option("--retrain", help="Also train on damascened pictures.")] = False,
    masks: Masks = None,
    force: Force = False,
    skip_doubtful: Annotated[
        bool,
        typer.Option("--skip-doubtful", help="Leave out pictures whose matte is doubtful, and say whose they are."),
    ] = False,
    deinterlace: options.Deinterlace = False,
    fps: options.Fps = None,
    audio_track: options.AudioTrack = None,
    frame_folders: options.FrameFolders = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="For the report and scores. Default: a new verification-N.")
    ] = None,
    resamples: Resamples = 1000,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Measure face verification in the studio or, with backgrounds and a recipe, outside it.

    The exit status is 3 if it finished but left some pictures out, and 1 if it had to stop.
    """
    from dxm2vts.media import Decoding
    from dxm2vts.reports.sweep import Sweep
    from dxm2vts.verification import Experiment, Protocol, read_pairs, report
    from dxm2vts.verification.robustness import measure_robustness, pictures_to_read

    damascenes = bool(backgrounds or recipe or distortion)
    if retrain and not damascenes:
        raise InputError("--retrain needs --backgrounds or --recipe")
    if (masks or skip_doubtful) and not backgrounds:
        raise InputError(f"{'--masks' if masks else '--skip-doubtful'} needs --backgrounds")
    if pairs and (protocol or per_client or pattern != _XM2VTS_NAMES):
        raise InputError("--protocol, --pattern and --per-client do not go with --pairs")
    Sweep.of([recipe or "clean"], distortion)  # A slip in these should not wait for the training.
    output = output or new_folder("verification")
    settings: dict[str, Any] = {"per_client": per_client, "resamples": resamples, "seed": seed}
    finding: dict[str, Any] = {"without": backgrounds, "groups": groups, "frame_folders": frame_folders}
    left_out: list[str] = []

    # What the user's model prints must not get into the JSON.
    with staged(output, [faces, backgrounds]) as folder, redirect_stdout(sys.stderr):
        if pairs:
            design: Protocol = read_pairs(faces, pairs, **finding)
        else:
            design = Protocol.load(faces, protocol or "I", seed=seed, pattern=pattern, **finding)
        heading = f"{faces}: {design}" + f", {frames} frames of each clip" * (frames > 1)
        with progress(
            "Verifying", pictures_to_read(design, retrain) if damascenes else len(design.pictures)
        ) as advance:
            experiment = Experiment(
                design,
                models_named(method or ["fusion"]),
                eyes=eyes,
                registration=registration,
                normalisation=normalisation,
                frames=frames,
                pool=pool,
                decoding=Decoding(deinterlace, fps, audio_track),
                cohort=cohort,
                rule=rule,
                device=device,
                progress=advance,
            )
            if damascenes:
                settings |= {"masks": masks, "retrain": retrain, "force": force, "skip_doubtful": skip_doubtful}
                result: Any = measure_robustness(
                    experiment, backgrounds, recipe or "clean", distortions=distortion, **settings
                )
                left_out = result.left_out.lines() if result.left_out else []
            else:
                result = experiment.run(**settings)
            report.save_report(result, folder, heading, None if damascenes else experiment.faces())
        facts = {"protocol": design.name, "seed": seed, "frames": frames, "notes": result.notes}
        document = json.dumps(facts | result.as_dict(), indent=2)
        (folder / "result.json").write_text(document + "\n")
    typer.echo(document if as_json else f"{heading}\n{result}")
    options.report(result.notes, [f"left out: {line}" for line in left_out])
    typer.echo(f"Wrote {output / 'report.html'}", err=True)
    if left_out:
        raise typer.Exit(options.SOME_SKIPPED)
