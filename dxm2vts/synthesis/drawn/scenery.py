"""Drawn streets and rooms, with traffic and passers-by, seen by a camera that pans."""

import colorsys
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from dxm2vts.synthesis.drawn.paint import clouds
from dxm2vts.synthesis.geometry import FRAME_RATE

_PAN = 0.12  # To either side, in picture heights.
_CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16).view(np.float64).reshape(-1, 2)


class _Easel:
    """Draws in picture heights."""

    def __init__(self, picture: np.ndarray, rng: np.random.Generator) -> None:
        self.picture, self.rng, self.width = picture, rng, picture.shape[1] / picture.shape[0]

    def colour(self, hue: tuple[float, float], saturation: float, value: tuple[float, float]) -> np.ndarray:
        between = self.rng.uniform
        return 255 * np.array(colorsys.hsv_to_rgb(between(*hue) % 1, saturation * between(0.35, 0.85), between(*value)))

    def polygon(self, points: np.ndarray | list[tuple[float, float]], colour: np.ndarray | tuple[int, ...]) -> None:
        corners = np.rint(np.asarray(points) * len(self.picture) * 16).astype(np.int32)
        cv2.fillConvexPoly(self.picture, corners, [float(level) for level in colour], cv2.LINE_AA, 4)

    def box(self, x: float, y: float, width: float, height: float, colour: np.ndarray | tuple[int, ...]) -> None:
        self.polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], colour)

    def oval(self, x: float, y: float, width: float, height: float, colour: np.ndarray | tuple[int, ...]) -> None:
        self.polygon(_CIRCLE * (width, height) + (x, y), colour)

    def foliage(self, x: float, y: float, radius: float) -> None:
        green = self.colour((0.17, 0.33), 0.9, (0.4, 0.55))
        for layer, (across, down) in enumerate(self.rng.normal(0, 0.42 * radius, (70, 2))):
            leaf = radius * (0.3 - layer / 400)
            self.oval(x + across, y + down, leaf, 0.8 * leaf, green * (0.5 + layer / 110 - 0.3 * down / radius))


Mover = Callable[[_Easel, float], None]


def scene(seed: int = 0, frames: int = 1, size: tuple[int, int] = (288, 360)) -> Tensor:
    """uint8 (T, 3, H, W) at `size` (height, width): a street for even seeds, a room for odd ones."""
    rng = np.random.default_rng([seed, 8])
    height, width = size
    rows = int(np.clip(height, 96, 400))
    zoom = height / rows
    easel = _Easel(np.empty((rows, int(width / zoom + 2 * _PAN * rows) + 2, 3), np.uint8), rng)
    movers = _room(easel) if seed % 2 else _street(easel)
    shape = easel.picture.shape
    light = 1 + 0.09 * clouds(rng, (3, 4), shape) + 0.014 * clouds(rng, (60, 90), shape)
    light = light[..., None] * rng.uniform(0.96, 1.04, 3).astype(np.float32)
    phase = rng.uniform(0, 2 * np.pi)
    out = np.empty((frames, 3, height, width), np.uint8)
    for t in range(frames):
        moment = _Easel(easel.picture.copy(), rng)
        for mover in movers:
            mover(moment, t / FRAME_RATE)
        picture = cv2.GaussianBlur(cv2.multiply(moment.picture, light, dtype=cv2.CV_8U), (0, 0), rows / 330)
        left = _PAN * height * (1 + np.sin(phase + 0.5 * t / FRAME_RATE))
        view = np.array([[zoom, 0, -left], [0, zoom, 0]])
        cv2.split(cv2.warpAffine(picture, view, (width, height), borderMode=cv2.BORDER_REPLICATE), list(out[t]))
    return torch.from_numpy(out)


def _street(easel: _Easel) -> list[Mover]:
    between = easel.rng.uniform
    sky = easel.colour((0.55, 0.62), 0.6, (0.8, 0.95))
    easel.picture[:] = np.linspace(sky, easel.colour((0.05, 0.15), 0.3, (0.95, 1)), len(easel.picture))[:, None]
    kerb = between(0.68, 0.78)
    for haze, tallest in ((0.6, 0.05), (0.0, 0.14)):
        x = between(-0.2, 0)
        while x < easel.width:
            width, top = between(0.22, 0.42), between(tallest, tallest + 0.28)
            wall = easel.colour((0, 0.13), 0.65, (0.5, 0.92)) * (1 - haze) + haze * sky
            easel.box(x, top, width, 1, wall)
            easel.box(x - 0.006, top, width + 0.012, 0.016, wall * 0.65)
            easel.box(x + width - 0.012, top, 0.012, 1, wall * 0.75)
            bays = round(width / 0.085)
            for y in np.arange(top + 0.045, kerb - 0.2, 0.1):
                for left in x + (np.arange(bays) + 0.24) * width / bays:
                    easel.box(left - 0.005, y - 0.005, 0.05, 0.07, wall * 0.4 + 135)
                    easel.box(left, y, 0.04, 0.058, sky * (between(0.15, 0.6) * (1 - haze) + haze))
            easel.box(x + 0.025, kerb - 0.12, width - 0.06, 0.11, easel.colour((0.08, 0.14), 0.6, (0.15, 0.5)))
            easel.box(x + 0.015, kerb - 0.15, width - 0.04, 0.035, easel.colour((0, 1), 0.9, (0.4, 0.8)))
            x += width + max(between(-0.1, 0.08), 0)
    easel.box(0, kerb, easel.width, 0.05, (176, 170, 160))
    easel.box(0, kerb + 0.05, easel.width, 1, easel.colour((0.55, 0.7), 0.1, (0.3, 0.42)))
    for x in np.arange(0, easel.width, 0.25):
        easel.box(x, kerb + 0.17, 0.12, 0.008, (220, 218, 205))
    for x in between(0, easel.width, 3):
        easel.box(x - 0.008, kerb - 0.22, 0.016, 0.25, (66, 50, 38))
        easel.foliage(x, kerb - 0.27, between(0.1, 0.14))
    movers = [_walker(easel, kerb + 0.035, 0.15) for _ in range(4)]
    for lane, speed in ((kerb + 0.12, -between(0.3, 0.5)), (kerb + 0.23, between(0.4, 0.7))):
        movers.append(partial(_car, between(0, 3), lane, speed, easel.colour((0, 1), 1, (0.4, 0.9))))
    return movers


def _room(easel: _Easel) -> list[Mover]:
    between = easel.rng.uniform
    wall, wood = easel.colour((0, 0.45), 0.35, (0.65, 0.92)), easel.colour((0.05, 0.1), 0.8, (0.35, 0.65))
    easel.picture[:] = np.linspace(wall, 0.75 * wall, len(easel.picture))[:, None]
    easel.box(0, 0.86, easel.width, 0.2, wood)
    easel.box(0, 0.84, easel.width, 0.02, (225, 222, 214))
    x, kind = between(-0.15, 0.05), int(easel.rng.integers(3))
    while x < easel.width:
        width = between(0.34, 0.46)
        if kind % 3 == 0:
            easel.box(x, 0.14, width, 0.73, wood * 0.4)
            for y in np.arange(0.28, 0.87, 0.14):
                for left in np.arange(x + 0.015, x + width * between(0.6, 0.93), 0.024):
                    tall = between(0.075, 0.115)
                    easel.box(left, y - tall, 0.02, tall, easel.colour((-0.4, 0.2), 0.8, (0.3, 0.9)))
                easel.box(x, y, width, 0.014, wood)
        elif kind % 3 == 1:
            easel.box(x, 0.1, width, 0.52, (205, 228, 250))
            easel.foliage(x + width / 2, 0.47, 0.11)
            for share in (0, 0.5, 1):
                easel.box(x + share * width - 0.009, 0.1, 0.018, 0.53, (240, 238, 232))
                easel.box(x, 0.1 + 0.52 * share, width, 0.016, (240, 238, 232))
        else:
            easel.box(x + 0.03, 0.2, width - 0.06, 0.24, wood * 0.5)
            easel.box(x + 0.045, 0.215, width - 0.09, 0.21, (235, 230, 218))
            for across, down in between(0.3, 0.7, (5, 2)):
                easel.oval(x + across * width, 0.2 + 0.24 * down, 0.04, 0.04, easel.colour((0, 1), 0.9, (0.5, 0.9)))
            easel.box(x, 0.7, width, 0.17, wood * 1.2)
            easel.box(x + 0.06, 0.63, 0.07, 0.07, (170, 90, 60))
            easel.foliage(x + 0.095, 0.57, 0.07)
        x, kind = x + width + between(0.06, 0.14), kind + 1
    for x in np.arange(between(0, 0.3), easel.width, 0.55):
        easel.box(x - 0.002, 0, 0.004, 0.06, (40, 40, 40))
        easel.oval(x, 0.075, 0.04, 0.03, (255, 244, 205))
    return [_walker(easel, 0.93, 0.55)]


def _walker(easel: _Easel, ground: float, tall: float) -> Mover:
    start, speed = easel.rng.uniform(0, 3), easel.rng.choice([-0.6, 0.6]) * tall
    coat, skin = easel.colour((0, 1), 0.8, (0.25, 0.8)), easel.colour((0.05, 0.07), 0.6, (0.45, 0.9))

    def draw(moment: _Easel, time: float) -> None:
        x = (start + speed * time) % (moment.width + 0.4) - 0.2
        for stride in np.array([-0.13, 0.13]) * np.sin(5 * time + start):
            leg = np.array([(-0.06, -0.5), (0.06, -0.5), (stride + 0.03, 0), (stride - 0.03, 0)])
            moment.polygon(leg * tall + (x, ground), (44, 46, 58))
        moment.oval(x, ground - 0.64 * tall, 0.095 * tall, 0.22 * tall, coat)
        moment.oval(x, ground - 0.93 * tall, 0.06 * tall, 0.065 * tall, (50, 36, 28))
        moment.oval(x + 0.025 * speed, ground - 0.905 * tall, 0.048 * tall, 0.058 * tall, skin)

    return draw


def _car(start: float, lane: float, speed: float, paint: np.ndarray, moment: _Easel, time: float) -> None:
    at = np.array([(start + speed * time) % (moment.width + 0.6) - 0.3, lane])
    moment.oval(at[0], lane, 0.21, 0.014, (36, 36, 40))
    moment.polygon(np.add(at, [(-0.13, -0.075), (-0.08, -0.135), (0.07, -0.135), (0.13, -0.075)]), paint)
    moment.polygon(np.add(at, [(-0.11, -0.08), (-0.074, -0.126), (0.064, -0.126), (0.11, -0.08)]), (58, 76, 90))
    moment.polygon(
        np.add(at, [(-0.2, -0.02), (-0.19, -0.072), (0, -0.082), (0.19, -0.072), (0.2, -0.02)]), paint * 0.88
    )
    for wheel in at[0] - 0.12, at[0] + 0.12:
        moment.oval(wheel, lane - 0.024, 0.03, 0.03, (22, 22, 24))
        moment.oval(wheel, lane - 0.024, 0.015, 0.015, (170, 172, 176))
