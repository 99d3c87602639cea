import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from dxm2vts.build import run
from dxm2vts.cli import app

SIZE, FRAMES = (96, 120), 6
CLIPS = ("ann/one.mp4", "ann/two.mp4", "bob/one.mp4", "bob/portrait.png")
AS_REFERENCE = ("--recipe", "handheld", "--variants", "2")


@dataclass
class Lab:
    folder: Path

    def __post_init__(self):
        self.corpus, self.scenes, self.out = (self.folder / name for name in ("corpus", "scenes", "out"))

    def order(self, sources=None, **options):
        return run.order(sources or self.corpus, self.out, self.scenes, **options)

    def build(self, sources=None, prune=False, **options):
        return run.build(self.order(sources, **options), device="cpu", workers=0, prune=prune)

    def arguments(self, *options):
        paths = [self.corpus, "--backgrounds", self.scenes, "-o", self.out]
        return ["build", *map(str, paths), "--device", "cpu", *map(str, options)]

    def command(self, *options):
        return CliRunner().invoke(app, self.arguments("--workers", "0", *options))

    def start(self, *options):
        program = [sys.executable, "-c", "from dxm2vts.cli import main; main()", *self.arguments(*options)]
        return subprocess.Popen(program, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def rows(self):
        return [json.loads(line) for line in (self.out / "manifest.jsonl").read_bytes().splitlines()]

    def rebuilt_by(self, **options):
        """Run a build, and give the names of the outputs, sidecars and masks that it wrote."""
        before = identities(self.out)
        self.build(**options)
        return {name for name, identity in identities(self.out).items() if before.get(name) != identity}


def files(folder):
    """Every file of a dataset, but for the two that say where it lies."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and ".dxm2vts" not in path.parts)
    return {path.relative_to(folder).as_posix(): path for path in paths if path.name != "build.json"}


def contents(folder):
    return {name: path.read_bytes() for name, path in files(folder).items()}


def identities(folder):
    found = {name: path.stat() for name, path in files(folder).items() if name not in ("manifest.jsonl", "README.md")}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in found.items()}


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.002)
    return found
