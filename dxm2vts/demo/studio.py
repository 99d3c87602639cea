"""A drawn person who speaks and turns before an unevenly lit backdrop."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts.demo.body import body
from dxm2vts.demo.hair import hair_shell, loose_strands
from dxm2vts.demo.head import TOP, Head
from dxm2vts.demo.looks import Looks
from dxm2vts.demo.voice import FRAME_RATE, Script
from dxm2vts.errors import InputError
from dxm2vts.synthesis.drawn.paint import clouds, step, to_bytes

BACKDROPS = {
    "blue": (48, 76, 178),
    "green": (60, 178, 62),
    "cyan": (70, 190, 235),
    "teal": (70, 160, 150),
    "yellow": (225, 205, 60),
    "magenta": (190, 50, 180),
    "grey": (150, 150, 150),
}
Size = tuple[int, int]
BackdropColour = str | tuple[int, int, int]


@dataclass(frozen=True)
class Footage:
    """A clip and the truth about it. Points are (x, y), with the centre of the first pixel at (0, 0)."""

    frames: Tensor  # uint8 (T, 3, H, W)
    alpha: Tensor  # uint8 (T, H, W)
    person: Tensor  # uint8 (T, 3, H, W): the person over black, without spill or noise
    eyes: Tensor  # float32 (T, 2, 2), from the picture's left
    mouth: Tensor  # float32 (T, 4, 2): left, top, right, bottom
    words: tuple[str, ...]


def film(
    seed: int = 0,
    frames: int = 50,
    size: Size = (288, 360),
    *,
    take: int = 0,
    backdrop: BackdropColour = "blue",
    turn: bool = True,
    noise: float = 2.0,
) -> Footage:
    """Film person `seed` at `size` (height, width). Each `take` has its own clothes, light, framing and words.

    With `turn`, the head goes to one side and then the other from the first second on. `noise` is in grey levels.
    """
    if frames < 1 or min(size) < 8:
        raise InputError(f"expected at least one frame of 8x8 pixels, got {frames} of {size[1]}x{size[0]}")
    if isinstance(backdrop, str) and backdrop not in BACKDROPS:
        raise InputError(f"unknown backdrop {backdrop!r}: give (red, green, blue) or one of {', '.join(BACKDROPS)}")
    script = Script.draw(seed, take, frames / FRAME_RATE)
    colour = BACKDROPS[backdrop] if isinstance(backdrop, str) else backdrop
    studio = _Studio(np.random.default_rng([seed, 6, take]), colour, size, noise)
    pictures, people = np.empty((2, frames, 3, *size), np.uint8)
    alpha, points = np.empty((frames, *size), np.uint8), np.empty((frames, 6, 2), np.float32)
    for t, (layer, landmarks) in enumerate(_perform(Looks.draw(seed), take, script, frames, size, turn)):
        cv2.split(layer, [*people[t], alpha[t]])
        studio.shoot(people[t], alpha[t], pictures[t])
        points[t] = landmarks
    eyes, mouth = torch.tensor(points[:, :2]), torch.tensor(points[:, 2:])
    return Footage(
        torch.from_numpy(pictures), torch.from_numpy(alpha), torch.from_numpy(people), eyes, mouth, script.words
    )


def studio_clip(*arguments: Any, **options: Any) -> tuple[Tensor, Tensor]:
    """The frames and true alpha of `film`, which takes the same arguments."""
    footage = film(*arguments, **options)
    return footage.frames, footage.alpha


def _perform(
    looks: Looks, take: int, script: Script, frames: int, size: Size, turn: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each frame's person as premultiplied RGBA, and the landmarks."""
    rng = np.random.default_rng([looks.seed, 7, take])
    height, width = size
    unit = min(height * 0.27, width * 0.3) * rng.uniform(0.95, 1.05)  # Pixels to half a head.
    home = np.array([width * rng.uniform(0.47, 0.53), height - unit * rng.uniform(2.05, 2.15)])
    light = np.array([rng.uniform(-0.45, 0.45), rng.uniform(-0.45, -0.25), 0.85], np.float32)
    light /= np.linalg.norm(light)
    phase, direction, rest = rng.uniform(0, 2 * np.pi, 5), rng.choice([-1, 1]), rng.uniform(-0.07, 0.07)

    scale = max(1.3 * unit, 24)
    shape = int((2.45 - TOP) * scale), 2 * int(2 * scale)
    head, hair = Head(looks, scale), hair_shell(looks, scale)
    strands, shoulders = loose_strands(looks, rng, scale, shape), body(looks, rng, light, scale, shape)
    behind_shoulders = cv2.merge([255 - shoulders[..., 3]] * 4)
    y = TOP + np.arange(shape[0]) / scale
    times = np.arange(frames) / FRAME_RATE
    for time, opening, spread in zip(times.tolist(), *script.lips(times).tolist(), strict=True):
        sway = np.sin(phase + time * np.array([1.3, 1.9, 0.8, 2.9, 1.1]))
        progress = float(np.clip((time % 4 - 0.9) / 2.8, 0, 1)) if turn else 0
        yaw = rest + 0.05 * sway[0] + 0.95 * direction * np.sin(2 * np.pi * progress) * np.sin(np.pi * progress) ** 0.7
        blink = max(1 - abs((time + 0.3 * phase[4] + 0.4) % 2.6 - 0.1) / 0.1, 0)
        head.pose(blink, opening, spread)

        lean = round(0.025 * scale * sway[1])
        axis = np.full(shape[0], shape[1] / 2 + lean)
        jaw = 0.045 * opening
        rings = np.rint((y - jaw * step(y - looks.mouth_y - 0.3, 0.2) - TOP) * scale)
        canvas = np.roll(strands, lean, axis=1)
        hair.draw(canvas, np.arange(shape[0]), axis, yaw, light, far=True)
        canvas = cv2.add(cv2.multiply(canvas, behind_shoulders, scale=1 / 255), shoulders)
        head.surface.draw(canvas, rings, axis, yaw, light)
        hair.draw(canvas, np.arange(shape[0]), axis, yaw, light)

        eyes_at = (shape[1] / 2, -TOP * scale)
        place = cv2.getRotationMatrix2D(eyes_at, 1.6 * sway[2] + 0.4 * sway[3], unit / scale)
        place[:, 2] += home - eyes_at + unit * np.array([0.06 * sway[4], 0.012 * sway[3]])
        softened = cv2.GaussianBlur(canvas, (0, 0), 0.5 * scale / unit)
        half_width, top, bottom = head.mouth_outline(opening, spread)
        corner = looks.mouth_y - 0.014
        marks = [(-looks.eye_x, 0), (looks.eye_x, 0), (-half_width, corner), (0, top - 0.6 * looks.lip)]
        marks += [(half_width, corner), (0, bottom + 1.1 * looks.lip)]
        across, down, depth = np.array([head.point(*mark) for mark in marks]).T
        on_canvas = [axis[0] + scale * (across * np.cos(yaw) + depth * np.sin(yaw)), (down - TOP) * scale, np.ones(6)]
        yield cv2.warpAffine(softened, place, (width, height)), (place @ on_canvas).T


class _Studio:
    """The backdrop with its folds and falloff, the person's shadow on it, its light on the person, and the sensor."""

    def __init__(self, rng: np.random.Generator, colour: tuple[int, int, int], size: Size, noise: float) -> None:
        y, x = np.linspace(0, 1, size[0], dtype=np.float32)[:, None], np.linspace(0, 1, size[1], dtype=np.float32)
        falloff = np.hypot(x - rng.uniform(0.25, 0.75), y - rng.uniform(0.15, 0.45))
        lit = (1 - 0.42 * (falloff / falloff.max()) ** 1.5) * (1 + 0.022 * clouds(rng, (3, 22), size))
        self.plate = [to_bytes(lit * (level / 255)) for level in colour]
        self.spill = [0.14 * (level - sum(colour) / 3) / 255 for level in colour]
        self.shadow_shift = int(rng.choice([-3, 3]))
        self.rng = rng
        # Each frame reads the same grain from another place, which costs far less than drawing it anew.
        self.grain = np.rint(noise * rng.standard_normal(size[0] * size[1] + 2**16, np.float32)).astype(np.int16)

    def shoot(self, person: np.ndarray, alpha: np.ndarray, out: np.ndarray) -> None:
        size = alpha.shape[::-1]
        coarse = cv2.resize(cv2.resize(alpha, (192, 144)), (64, 48), interpolation=cv2.INTER_AREA)
        shadow = cv2.GaussianBlur(np.roll(coarse, self.shadow_shift, axis=1), (0, 0), 2)
        unshaded = cv2.resize(cv2.convertScaleAbs(shadow, alpha=-0.14, beta=255), size)
        showing = cv2.multiply(255 - alpha, unshaded, scale=1 / 255)
        rim = cv2.multiply(alpha, 255 - cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 0.5), size), scale=1 / 255)
        for channel, start in enumerate(self.rng.integers(2**16, size=3)):
            picture = cv2.add(person[channel], cv2.multiply(self.plate[channel], showing, scale=1 / 255))
            picture = cv2.addWeighted(picture, 1, rim, 2 * self.spill[channel], 0)
            cv2.add(picture, self.grain[start : start + alpha.size].reshape(alpha.shape), out[channel], dtype=cv2.CV_8U)
