"""`dxm2vts build`."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from dxm2vts.cli import options
from dxm2vts.errors import InputError
from dxm2vts.reports.progress import progress

if TYPE_CHECKING:
    from dxm2vts.build.run import Order
    from dxm2vts.corpus.manifest import Row

_LOG_SECONDS = 30


def build(
    sources: Annotated[Path, typer.Argument(help="A folder of videos and stills, or a list with one a line.")],
    output: Annotated[Path, Option("--output", "-o", help="The dataset's folder.")],
    backgrounds: Annotated[Path | None, Option(help="A folder of videos and stills, one of them, or `drawn`.")] = None,
    recipe: Annotated[str | None, Option(help="A preset's name or a TOML file.  [default: clean]")] = None,
    variants: Annotated[int | None, Option(help="Outputs for each source.  [default: 1]")] = None,
    seed: Annotated[int | None, Option(min=0, help="The same seed gives the same draws.  [default: 0]")] = None,
    masks: Annotated[Path | None, Option(help="A folder from `segment`; clips with no mask there are keyed.")] = None,
    labels: Annotated[Path | None, Option(help="Sidecar files that lie in a tree of their own.")] = None,
    split: Annotated[
        list[str] | None,
        Option(metavar="NAME=PATTERN", help="Sources, by pattern or list, with backgrounds of their own; repeatable."),
    ] = None,
    method: Annotated[
        str | None, Option(help="The keyer: auto, plate, paper or threshold.  [default: the build's own, or auto]")
    ] = None,
    deinterlace: options.Deinterlace = False,
    fps: options.Fps = None,
    audio_track: options.AudioTrack = None,
    frame_folders: options.FrameFolders = False,
    copy: Annotated[
        list[str] | None, Option(metavar="ENDING", help="Sidecars that hold no coordinates; repeatable.")
    ] = None,
    crop: Annotated[str | None, Option(help="Write only the mouth or the face, and its five points.")] = None,
    size: Annotated[int | None, Option(help="The crop's side in pixels.  [default: 96]")] = None,
    align: Annotated[bool, Option("--align", help="Turn the crop so that the eyes are level.")] = False,
    jitter: Annotated[float | None, Option(help="A tracker's error, as a share of the crop's side.")] = None,
    grey: Annotated[bool, Option("--grey", help="Write grey frames.")] = False,
    points: Annotated[bool, Option("--points", help="Write the face's five points beside each output.")] = False,
    force: Annotated[bool, Option("--force", help="Also build clips whose matte is doubtful.")] = False,
    format: Annotated[str | None, Option(help="video, lossless, frames or webdataset.  [default: video]")] = None,
    crf: Annotated[float | None, Option(help="0 to 51; lower is better and larger.  [default: 18]")] = None,
    preset: Annotated[str | None, Option(help="x264's speed, ultrafast to veryslow.  [default: veryfast]")] = None,
    shard_size: Annotated[int | None, Option(help="Outputs in each WebDataset shard.  [default: 500]")] = None,
    pack: Annotated[Path | None, Option("--from", metavar="PACK", help="Rebuild the dataset of this pack.")] = None,
    sounds: Annotated[Path | None, Option(help="With --from: the noises that the pack knows by checksum.")] = None,
    workers: Annotated[int | None, Option(min=0, help="Clips at once.  [default: one for each core]")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT or auto.")] = None,
    prune: Annotated[bool, Option("--prune", help="Delete earlier outputs that are no longer asked for.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Give the counts and the disk needed; write nothing.")] = False,
    device: options.Device = "auto",
) -> None:
    """Damascene a whole corpus. Run it again to go on, or to bring the dataset up to date.

    The exit status is 3 if it finished but skipped some clips, and 1 if it had to stop.
    """
    from dxm2vts.build import replay, run

    encoding = _given(format=format, crf=crf, preset=preset, shard_size=shard_size, copy=copy)
    drawing = _given(recipe=recipe, variants=variants, seed=seed, masks=masks, splits=split, method=method)
    drawing |= _given(deinterlace=deinterlace or None, force=force or None, fps=fps, audio_track=audio_track)
    drawing |= _given(frame_folders=frame_folders or None) if pack is None else {}
    drawing |= _given(
        crop=crop, size=size, align=align or None, jitter=jitter, grey=grey or None, points=points or None
    )
    if ray is not None and workers is not None:
        raise InputError("--workers does not go with --ray, which uses all of the cluster")
    ordered: AbstractContextManager[Order]
    if pack is not None:
        if drawing:
            option = next(iter(drawing)).replace("splits", "split").replace("_", "-")
            raise InputError(f"--{option} does not go with --from: the pack decides")
        own = _given(backgrounds=backgrounds, sounds=sounds, labels=labels)
        ordered = replay.order_from(pack, sources, output, **own, **encoding)
    elif backgrounds is None and not (recipe or crop or points):
        raise InputError("give --backgrounds, --recipe or --crop; or --from with a pack")
    elif sounds is not None:
        raise InputError("--sounds goes with --from; otherwise the recipe's audio_noise names them")
    else:
        ordered = nullcontext(run.order(sources, output, backgrounds, labels=labels, **drawing, **encoding))
    with _stoppable(), ordered as order:
        if dry_run:
            return _print_estimate(order, device)
        report = run.build(order, device=device, workers=workers, ray=ray, prune=prune, progress=_progress)
    counts = Counter(row.status for row in report.rows)
    _print_problems(report.problems, report.notes)
    parts = [f"{report.built} built", f"{counts['done'] - report.built} already there"]
    parts += [f"{counts[status]} {status}" for status in ("doubtful", "failed", "excluded") if counts[status]]
    typer.echo(f"{output}: {len(report.rows)} outputs: {', '.join(parts)}")
    if any(row.status != "done" for row in report.problems):
        typer.echo(f"To see them, decide and give hints: dxm2vts review {output} --serve", err=True)
    if report.problems:
        raise typer.Exit(options.SOME_SKIPPED)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@contextmanager
def _stoppable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Stopped; the same command will go on from here.", err=True)
        raise typer.Exit(130) from None


@contextmanager
def _progress(total: int) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    if sys.stderr.isatty():
        with progress("Building", total) as advance:
            yield advance
        return
    began = logged = time.monotonic()
    done = 0.0

    def log(amount: float) -> None:
        nonlocal done, logged
        done += amount
        if (now := time.monotonic()) - logged > _LOG_SECONDS and done > 0:
            logged, left = now, timedelta(seconds=round((now - began) * (total - done) / done))
            typer.echo(f"{int(done)} of {total} clips, {left} left", err=True)

    yield log


def _print_estimate(order: "Order", device: str) -> None:
    from rich.filesize import decimal

    from dxm2vts.build.estimate import estimate

    found = estimate(order, device)
    _print_problems(found.problems, found.notes)
    typer.echo(
        f"{found.sources} sources, {found.outputs} outputs: {found.to_build} to build, {found.present} already there"
    )
    room = f"{decimal(found.free)} free" if found.bytes < found.free else f"only {decimal(found.free)} is free"
    typer.echo(f"about {found.frames:,} frames and {decimal(found.bytes)} of disk; {room}")


def _print_problems(rows: "list[Row]", notes: list[str]) -> None:
    options.report(notes, [f"{row.source}: {row.status}: {row.reason}" for row in rows if row.status != "done"])
