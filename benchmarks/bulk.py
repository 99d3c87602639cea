"""The long checks of `dxm2vts build`, on drawn footage. Each prints JSON, and exits with 1 if it misses a limit.

python benchmarks/bulk.py rate | kills | memory | planning
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import typer
from timing import hardware

from dxm2vts import demo, media
from dxm2vts.build.ledger import Entry, locked
from dxm2vts.corpus import manifest
from dxm2vts.corpus.stamps import checksum, stamp
from dxm2vts.demo.files import write_scene, write_studio_clip

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)
COMMAND = [sys.executable, "-c", "from dxm2vts.cli import main; main()"]
# A child's peak memory starts from its parent's size, so a small process stands between.
_WEIGH = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"


@app.command()
def rate(clips: int = 16, seconds: int = 8, recipe: str = "paper", device: str = "auto") -> None:
    """Frames a second and bytes a frame at 720x576, start-up included."""
    with _scratch() as folder:
        for person in range(min(clips, 4)):
            _write_long(folder / f"corpus/{person}.mp4", seconds, (576, 720), person)
        for copy in range(4, clips):
            shutil.copy(folder / f"corpus/{copy % 4}.mp4", folder / f"corpus/{copy}.mp4")
        _write_long(folder / "scenes/street.mp4", 15, (576, 720))
        _timed(*_build(folder, "warm", "--recipe", recipe, "--device", device, sources="corpus/0.mp4"))
        frames, figures = clips * seconds * 25, {}
        for variants in (1, 3):
            taken = _timed(
                *_build(folder, f"{variants}", "--recipe", recipe, "--variants", variants, "--device", device)
            )
            figures[f"output frames/s with {variants} variants"] = round(variants * frames / taken, 1)
        for name, pattern in (("output", "*.mp4"), ("mask", "masks/*")):
            figures[f"bytes a frame of {name}"] = sum(p.stat().st_size for p in (folder / "1").glob(pattern)) // frames
    _report(figures, True)


@app.command()
def kills(count: int = 10, clips: int = 24, seed: int = 0, format: str = "video") -> None:
    """A build killed at random moments, one worker, several, and a rebuild from a pack all give the same files."""
    chance = random.Random(seed)
    with _scratch() as folder:
        for number in range(clips):
            write_studio_clip(folder / f"corpus/{number % 3}/{number}.mp4", number, 25, (144, 180))
            (folder / f"corpus/{number % 3}/{number}.txt").write_text(f"sentence {number}")
        for number in range(3):
            write_scene(folder / f"scenes/{number}.mp4", number, 40, (144, 256))
        options = ["--recipe", "handheld", "--variants", 2, "--format", format, "--shard-size", 4]
        _timed(*_build(folder, "one", *options, "--workers", 1))
        taken, finished = _timed(*_build(folder, "several", *options, "--workers", 4)), []
        for _ in range(count):
            # Most kills are timed from a run's first result, or start-up would take them all.
            earlier = _journalled(folder / "killed")
            with subprocess.Popen(COMMAND + _build(folder, "killed", *options), stdout=subprocess.DEVNULL) as build:
                waits = chance.random() < 0.8
                while waits and build.poll() is None and _journalled(folder / "killed") == earlier:
                    time.sleep(0.001)
                with suppress(subprocess.TimeoutExpired):
                    build.wait(chance.random() ** 3 * taken / clips)
                build.kill()
            finished.append(len(_contents(folder / "killed")))
        _timed(*_build(folder, "killed", *options))
        _timed("pack", folder / "one", "-o", folder / "pack.zip")
        (folder / "corpus").rename(folder / "elsewhere")
        shutil.rmtree(folder / "scenes")
        _timed("build", folder / "elsewhere", "--from", folder / "pack.zip", "-o", folder / "rebuilt")
        expected = _contents(folder / "one")
        same = {name: _contents(folder / name) == expected for name in ("several", "killed", "rebuilt")}
    _report({"files": len(expected), "files after each kill": finished, "same as one worker": same}, all(same.values()))


@app.command()
def memory(height: int = 576, width: int = 720, recipe: str = "paper") -> None:
    """One worker's peak memory: for ten minutes within 10% of that for one, and under 1.5 GB at 1080p."""
    peaks = {}
    with _scratch() as folder:
        _write_long(folder / "scenes/street.mp4", 120, (360, 640))
        cases = {"warm": (1, (height, width)), "1 min": (60, (height, width)), "10 min": (600, (height, width))}
        for name, (seconds, size) in (cases | {"1080p": (25, (1080, 1920))}).items():
            _write_long(folder / f"{name}.mp4", seconds, size, person=1)
            build = _build(folder, name, "--recipe", recipe, "--workers", 1, "--device", "cpu", sources=f"{name}.mp4")
            said = subprocess.run([sys.executable, "-c", _WEIGH, *COMMAND, *build], check=True, stdout=subprocess.PIPE)
            peaks[name] = round(int(said.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6)
    del peaks["warm"]  # It compiled the kernels.
    _report({"peak MB": peaks}, peaks["10 min"] <= 1.1 * peaks["1 min"] and peaks["1080p"] < 1500)


@app.command()
def planning(sources: int = 100_000) -> None:
    """Planning or resuming many sources, each with a transcript, takes under 30 s."""
    names = [f"{number // 500}/{number}" for number in range(sources)]
    with _scratch() as folder:
        write_studio_clip(folder / "corpus/first.mp4", 0, 2, (96, 120))
        (folder / "corpus/first.txt").write_text("bin blue at f two now")
        write_scene(folder / "scenes/0.png", 0, 1, (96, 120))
        for number in range(1, 100):
            shutil.copy(folder / "scenes/0.png", folder / f"scenes/{number}.png")
        _timed(*_build(folder, "out", "--recipe", "handheld"))
        for name in names:
            for suffix in (".mp4", ".txt"):
                _copy(folder / f"corpus/first{suffix}", folder / f"corpus/{name}{suffix}")
        taken = {"dry run": _timed(*_build(folder, "new", "--recipe", "handheld", "--dry-run"))}
        _pretend_built(folder, names)
        taken["resume"] = _timed(*_build(folder, "out", "--recipe", "handheld"))
        assert sum(row.status == "done" for row in manifest.read_rows(folder / "out")) == sources + 1
    _report({"sources": sources, "seconds": {name: round(s, 1) for name, s in taken.items()}}, max(taken.values()) < 30)


def _pretend_built(folder: Path, names: list[str]) -> None:
    """Enter copies of the first clip's results under every name: building them all would take an hour."""
    with locked(folder / "out") as ledger:
        first = ledger.entries["first.mp4"]
        entries, files = [], {}
        for name in names:
            mask, output, sidecar = f"masks/{name}.mp4.dxm", f"{name}.mp4", f"{name}.txt"
            for made, original in zip((mask, output, sidecar), first.files(), strict=True):
                _copy(ledger.folder / original, ledger.work / made)
                files[made] = ledger.work / made, stamp(str(ledger.work / made), ours=True)
            row = replace(first.made[0].row, source=output, name=name, output=output, mask=mask, sidecars=[sidecar])
            inputs = {"source": stamp(f"{folder}/corpus/{output}"), "label:.txt": stamp(f"{folder}/corpus/{sidecar}")}
            entries.append(Entry(output, inputs, first.keying, mask, [replace(first.made[0], row=row)]))
        ledger.commit(entries, files)
        ledger.compact()


def _write_long(path: Path, seconds: int, size: tuple[int, int], person: int | None = None) -> None:
    """A second of a person, or of a scene, played back and forth."""
    frames = demo.scene(0, 25, size) if person is None else demo.studio_clip(person, 25, size)[0]
    sound = () if person is None else [media.Sound(demo.speech(person, 25), demo.SAMPLE_RATE)] * seconds
    with media.open_writer(path, encoding=media.Encoding(preset="superfast"), sound=sound) as writer:
        for second in range(seconds):
            writer.write(torch.flip(frames, [0]) if second % 2 else frames)


def _build(folder: Path, output: str, *options: object, sources: str = "corpus") -> list[str]:
    paths = folder / sources, "--backgrounds", folder / "scenes", "-o", folder / output
    return [str(argument) for argument in ("build", *paths, *options)]


def _timed(*arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, stdout=sys.stderr)
    return time.perf_counter() - began


def _contents(folder: Path) -> dict[str, str]:
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    kept = (path for path in found if manifest.PRIVATE not in path.parts and path.name != manifest.DESCRIPTION)
    return {str(path.relative_to(folder)): checksum(path) for path in kept}


def _journalled(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob(f"{manifest.PRIVATE}/journal.jsonl"))


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def _report(figures: dict[str, Any], holds: bool) -> None:
    print(json.dumps({**figures, "hardware": hardware()}, indent=2))
    raise typer.Exit(0 if holds else 1)


if __name__ == "__main__":
    app()
