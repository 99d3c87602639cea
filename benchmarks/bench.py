"""What the subjects of one run share: the device, the clock, the inputs, and the peers found missing."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import torch

from benchmarks.footage import Footage, Shape
from benchmarks.results import Peer
from benchmarks.timing import Clock, Job, Timing, measure, seconds
from dxm2vts import demo, media

DXM2VTS = (sys.executable, "-c", "from dxm2vts.cli import main; main()")
STILL, SMALL, PAL = Shape(1, 576, 720), Shape(16, 224, 224), Shape(16, 576, 720)
THREE_SECONDS = Shape(75, 576, 720)


@dataclass
class Bench:
    device: torch.device
    footage: Footage
    scratch: Path
    quick: bool
    clock: Clock
    left_out: set[str] = field(default_factory=set)

    def shapes(self, full_hd: int, ultra_hd: int) -> list[Shape]:
        """The usual columns, small to large, with so many frames of 1080p and of 4K."""
        return [SMALL] if self.quick else [STILL, SMALL, PAL, Shape(full_hd, 1080, 1920), Shape(ultra_hd, 2160, 3840)]

    def time(self, job: Job) -> Timing:
        return measure(job, self.device, 3 if self.quick else 15, budget=0.3, clock=self.clock)

    def time_warm(self, job: Job, runs: int = 3) -> Timing:
        """For long jobs that have nothing left to warm up."""
        return Timing.of([seconds(job, self.device, self.clock) for _ in range(1 if self.quick else runs)])

    def peers(self, jobs: dict[str, Job], shape: Shape, target: float = 1) -> list[Peer]:
        """On large shapes, which come when all is warm, a peer far behind another runs only once."""
        if shape.pixels < PAL.pixels:
            return [Peer(name, self.time(job), target) for name, job in jobs.items()]
        times = {name: [seconds(job, self.device, self.clock)] for name, job in jobs.items()}
        cut = max(0.1, 2 * min((first for (first,) in times.values()), default=0))
        for name, job in jobs.items():
            while times[name][0] < cut and (len(times[name]) < 3 or sum(times[name]) < 0.3):
                times[name].append(seconds(job, self.device, self.clock))
        return [Peer(name, Timing.of(times[name]), target) for name in jobs]

    def has(self, peer: str) -> bool:
        """Whether a library, or the program `ffmpeg`, is installed. The report names those that are not."""
        found = shutil.which(peer) if peer == "ffmpeg" else find_spec(peer.lower())
        if not found:
            self.left_out.add(peer)
        return bool(found)

    def corpus(self, shape: Shape, clips: int = 1) -> Path:
        """A folder of copies of one H.264 clip with sound: `0.mp4` and so on."""
        original, folder = self.scratch / f"{shape}.mp4", self.scratch / f"{clips} clips, {shape}"
        if not original.exists():
            sound = media.Sound(demo.speech(0, shape.frames), demo.SAMPLE_RATE)
            media.write_video(original, self.footage.frames(shape), demo.FRAME_RATE, sound=sound)
        if not folder.exists():
            folder.mkdir()
            for number in range(clips):
                shutil.copy(original, folder / f"{number}.mp4")
        return folder

    def scene(self) -> Path:
        """A video alone in its folder, of a size that no clip has."""
        path = self.scratch / "scenes/street.mp4"
        if not path.exists():
            media.write_video(path, self.footage.scene(Shape(100, 432, 768)), demo.FRAME_RATE)
        return path


def execute(*command: object, environment: dict[str, str] | None = None) -> str:
    """Run a process to its end, and give what it printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} failed:\n{done.stderr}")
    return done.stdout
