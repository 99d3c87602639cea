"""`dxm2vts verify`: run face verifiers under the Lausanne protocol."""

import json
import os
import sys
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from dxm2vts.cli import options
from dxm2vts.cli.verification_options import AsJson, FusionRule, PerClient, Resamples
from dxm2vts.errors import InputError
from dxm2vts.files import atomic
from dxm2vts.reports.progress import progress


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
        str, typer.Option(help="I or II; lausanne-I for XM2VTS's lists whatever the names, split-I for a seeded split.")
    ] = "I",
    pattern: Annotated[str, typer.Option(help="How XM2VTS's files are named.")] = "{person}_{session}_{shot}",
    eyes: Annotated[Path | None, typer.Option(help="A folder of .pos files, laid out like FACES.")] = None,
    registration: Annotated[str | None, typer.Option(help="auto, none, or eyes (the default with --eyes).")] = None,
    normalisation: Annotated[
        str | None, typer.Option(help="none, zero-mean, standardise, equalise or homomorphic. Default: the method's.")
    ] = None,
    cohort: Annotated[bool, typer.Option("--cohort", help="Standardise each probe's scores over the clients.")] = False,
    rule: FusionRule = "logistic",
    per_client: PerClient = False,
    backgrounds: Annotated[Path | None, typer.Option(help="Test on these scenes, and write a report.")] = None,
    recipe: Annotated[str | None, typer.Option(help="Test under this preset or TOML file, and write a report.")] = None,
    distortion: Annotated[
        list[str] | None,
        typer.Option(help="One to plot against severity; may be repeated, or all, or none. Default: the recipe's."),
    ] = None,
    retrain: Annotated[bool, typer.Option("--retrain", help="Also train on damascened pictures.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Go on even if some mattes are doubtful.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="For scores and plots. Default: a new verification-N.")
    ] = None,
    resamples: Resamples = 1000,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Measure face verification in the studio or, with backgrounds and a recipe, outside it."""
    from dxm2vts.synthesis import SEVERITIES
    from dxm2vts.verification import report
    from dxm2vts.verification.experiment import Experiment
    from dxm2vts.verification.protocol import Protocol
    from dxm2vts.verification.robustness import measure_robustness, pictures_to_read

    damascenes = bool(backgrounds or recipe or distortion)
    if retrain and not damascenes:
        raise InputError("--retrain needs --backgrounds or --recipe")
    output = output or next(path for n in count(1) if not (path := Path(f"verification-{n}")).exists())
    _check_output(output, [faces, backgrounds])
    methods = [name.strip() for names in method or ["fusion"] for name in names.split(",")]
    if any(":" in name for name in methods):
        sys.path.insert(0, str(Path.cwd()))  # First, or an installed module of that name would be measured.
    design = Protocol.load(faces, protocol, seed=seed, pattern=pattern, without=backgrounds)
    total = pictures_to_read(design, backgrounds is not None, retrain) if damascenes else len(design.pictures)
    settings: dict[str, Any] = {"per_client": per_client, "resamples": resamples, "seed": seed}

    # What the user's model prints must not get into the JSON.
    with redirect_stdout(sys.stderr), progress("Verifying", total) as advance:
        experiment = Experiment(
            design,
            methods,
            eyes=eyes,
            registration=registration,
            normalisation=normalisation,
            cohort=cohort,
            rule=rule,
            device=device,
            progress=advance,
        )
        heading = (
            f"{faces}: protocol {design.name}, {len(design.clients)} clients, {len(design.training)} training pictures"
        )
        if damascenes:
            chosen = list(SEVERITIES) if distortion == ["all"] else [] if distortion == ["none"] else distortion
            robustness = measure_robustness(
                experiment, backgrounds, recipe or "clean", distortions=chosen, retrain=retrain, force=force, **settings
            )
            written = report.save_report(robustness, output, heading)
            summary, text = robustness.as_dict(), str(robustness)
        else:
            comparison = experiment.run(**settings)
            report.save_comparison(comparison, written := output)
            summary, text = comparison.as_dict(), str(comparison)
        report.save_registered_faces(experiment, output)

    document = json.dumps({"protocol": design.name, "seed": seed} | summary, indent=2)
    with atomic(output / "result.json") as partial:
        partial.write_text(document + "\n")
    typer.echo(document if as_json else f"{heading}\n{text}")
    typer.echo(f"Wrote {written}", err=True)


def _check_output(output: Path, inputs: list[Path | None]) -> None:
    for folder in filter(None, inputs):
        if output.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{output}: inside {folder}, where its plots would be taken for input; choose another with -o"
            )
    nearest = next(path for path in (output.absolute(), *output.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: not a folder that can be written to")
