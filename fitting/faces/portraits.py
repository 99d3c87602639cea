"""Pictures of faces whose points are known."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from dxm2vts import demo, read_video
from dxm2vts.demo.head import Head
from dxm2vts.demo.looks import Looks


class Portrait(NamedTuple):
    name: str
    planes: np.ndarray  # uint8 (3, H, W)
    points: np.ndarray  # complex (5,)


def read_labels(path: Path, patterns: list[str]) -> dict[str, dict[int, np.ndarray]]:
    """The points of the files that match a pattern, by file and frame."""
    return {
        name: {int(frame): np.array(points) @ [1, 1j] for frame, points in frames.items()}
        for name, frames in json.loads(path.read_text()).items()
        if matches(name, patterns)
    }


def matches(name: str, patterns: list[str]) -> bool:
    return any(Path(name).match(pattern) for pattern in patterns)


def read_frames(path: Path, stop: int) -> np.ndarray:
    if path.suffix == ".pgm":
        return np.asarray(cv2.imread(str(path))).transpose(2, 0, 1)[None].copy()
    return read_video(path, stop=stop).numpy()


def labelled(path: Path, patterns: list[str]) -> Iterator[Portrait]:
    for name, labels in read_labels(path, patterns).items():
        frames = read_frames(path.parent / name, max(labels) + 1)
        yield from (Portrait(name, frames[frame].copy(), points) for frame, points in labels.items())


def drawn(seed: int) -> Iterator[Portrait]:
    """A drawn person as they speak; every other one also turns."""
    backdrop = tuple(np.random.default_rng(seed).integers(20, 235, 3).tolist())
    footage = demo.film(seed, 56 if seed % 2 else 16, (240, 240), backdrop=backdrop)
    head = Head(Looks.draw(seed), 85)
    for frame in range(len(footage.frames) - 1, 0, -5):
        eyes, mouth = footage.eyes[frame].numpy() @ [1, 1j], footage.mouth[frame].numpy() @ [1, 1j]
        points = np.array([*eyes, _nose(head, eyes, mouth), mouth[0], mouth[2]])
        yield Portrait("drawn", footage.frames[frame].numpy().copy(), points)


def _nose(head: Head, eyes: np.ndarray, mouth: np.ndarray) -> complex:
    """Footage does not say where the nose is, but a turn moves it aside as it does the upper lip, by their depths."""
    looks, level = head.looks, np.exp(1j * np.angle(eyes[1] - eyes[0]))
    unit = level * ((mouth[0] - eyes[0]) / level).imag / (looks.mouth_y - 0.014)
    lip = (mouth[1] - eyes.mean()) / unit
    eye_z, nose_z, lip_z = (head.point(*at)[2] for at in [(looks.eye_x, 0), (0, looks.nose_y), (0, lip.imag)])
    return eyes.mean() + unit * complex(lip.real * (nose_z - eye_z) / (lip_z - eye_z), looks.nose_y)
