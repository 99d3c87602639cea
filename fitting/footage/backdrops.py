"""What stands behind the person: paper, cloth or paint, a floor, and the studio's gear."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from dxm2vts.synthesis.drawn.paint import clouds
from fitting.footage.brushes import (
    Planes,
    Size,
    any_colour,
    between,
    blurred,
    hsv,
    oval,
    paint,
    polygon,
    resized,
    rgb,
    skin,
    stroke,
)


def screen_colour(rng: Generator) -> Planes:
    return hsv(rng.uniform(0.22, 0.68), rng.uniform(0.25, 0.95), rng.uniform(0.12, 1) ** 0.9)


def backdrop_colour(rng: Generator) -> Planes:
    kind = rng.random()
    if kind < 0.42:
        return screen_colour(rng)
    if kind < 0.52:
        return hsv(rng.random(), rng.uniform(0.15, 0.9), rng.uniform(0.2, 1))
    if kind < 0.64:
        return hsv(rng.uniform(0.02, 0.12), rng.uniform(0.25, 0.75), rng.uniform(0.35, 1))
    value = (rng.uniform(0.02, 0.16), rng.uniform(0.2, 0.75), rng.uniform(0.78, 1.08))[rng.integers(3)]
    return hsv(rng.random(), rng.uniform(0, 0.1) ** 1.3, value)


def plain(rng: Generator, size: Size, colour: Planes) -> Planes:
    """An unevenly lit backdrop of about `colour`."""
    y, x = (np.linspace(0, 1, side, dtype=np.float32) for side in size)
    falloff = np.hypot(x - rng.uniform(0.1, 0.9), y[:, None] - rng.uniform(0, 0.7))
    falloff = (falloff / falloff.max()) ** rng.uniform(1, 3)
    dim = colour ** rng.uniform(1, 1.5) * rng.uniform(0.45, 1) * (1 + rgb(rng.normal(0, 0.04, 3)))
    picture = colour + (dim - colour) * falloff
    relief = 0.01 * clouds(rng, (4, 5), size)
    if rng.random() < 0.6:
        relief += between(rng, 0.01, 0.17) * _folds(rng, size)
    if rng.random() < 0.2:
        for cells in (6, 15, 40, 110):
            relief += between(rng, 0.005, 0.06) * clouds(rng, (cells, cells), size)
    if rng.random() < 0.22:
        for _ in range(rng.integers(1, 7)):
            relief += _crease(rng, size)
    # A shadow on cloth is also a little deeper in colour than the light beside it.
    return picture * np.exp(relief * (1 + rng.uniform(-0.1, 0.5) * (1 - colour / colour.max())))


def _folds(rng: Generator, size: Size) -> Planes:
    folds = clouds(rng, (rng.integers(2, 7), rng.integers(10, 60)), size)
    if rng.random() < 0.3:
        folds = 1.5 * np.abs(folds) ** 0.7 - 1
    lean = np.array([[1, rng.normal(0, 0.12), 0], [0, 1, 0]])
    return cv2.warpAffine(folds, lean, size[::-1], borderMode=cv2.BORDER_REFLECT)


def _crease(rng: Generator, size: Size) -> Planes:
    """An edge from which light or shade fades away, as where cloth hangs over a chair."""
    y, x = (np.arange(side, dtype=np.float32) / size[0] for side in size)
    across, down = x - rng.uniform(0.1, 0.9) * x[-1], y[:, None] - rng.uniform(0.2, 1)
    angle = rng.normal(0, 0.55)
    away = across * np.cos(angle, dtype=np.float32) + down * np.sin(angle, dtype=np.float32)
    away = (away + rng.uniform(-0.4, 0.4) * down**2) * int(rng.choice([-1, 1]))
    profile = np.clip(away / between(rng, 0.003, 0.03), 0, 1) * np.exp(-np.abs(away) / between(rng, 0.015, 0.2))
    return rng.uniform(-1.2, 0.6) * profile * np.exp(-((down / rng.uniform(0.15, 0.8)) ** 2))


def add_floor(rng: Generator, picture: Planes) -> None:
    size = picture.shape[1:]
    left, right = size[0] * (rng.uniform(0.55, 0.92) + rng.normal(0, 0.015, 2))
    cover = polygon(size, [(0, left), (size[1], right), size[::-1], (0, size[0])])
    same_cloth = picture * rng.uniform(0.7, 1.4) + rng.uniform(0, 0.12) * picture.mean()
    floor = same_cloth if rng.random() < 0.75 else plain(rng, size, any_colour(rng))
    if rng.random() < 0.5:  # scuffs and glare
        floor = floor + between(rng, 0.02, 0.2) * np.maximum(clouds(rng, (9, 5), size), 0) * (
            1 + 0.5 * clouds(rng, (70, 30), size)
        )
    paint(picture, floor, blurred(cover, between(rng, 0.5, 12)))


def add_drape(rng: Generator, picture: Planes) -> None:
    """More of the cloth, nearer the light: thrown over a chair, or hung from a stand behind the person."""
    size = height, width = picture.shape[1:]
    middle, top = width * rng.normal(0.5, 0.12), height * rng.uniform(-0.2, 0.65)
    rows = np.linspace(top, height * rng.choice([rng.uniform(0.7, 0.9), 1.1, 1.1]), 5)
    halves = height * (rng.uniform(0.03, 0.25) + rng.uniform(-0.01, 0.13, (2, 5)).cumsum(1))
    sides = [
        np.stack([middle + sign * half, rows + rng.normal(0, 0.03 * height, 5)], 1)
        for sign, half in zip((-1, 1), halves, strict=True)
    ]
    cover = np.clip(
        (blurred(polygon(size, np.vstack([sides[0], sides[1][::-1]])), height / 60) - 0.5) * between(rng, 2, 12) + 0.5,
        0,
        1,
    )
    # Folds fan out from where the cloth is held, and deepen as they fall.
    y, x = np.mgrid[:height, :width].astype(np.float32)
    angle = np.arctan2(x - middle, y - top + height * rng.uniform(0.1, 0.5)) + 0.04 * clouds(rng, (4, 4), size)
    fan = clouds(rng, (3, rng.integers(15, 70)), (64, 512))
    folds = cv2.remap(
        fan, np.float32(256 + 160 * angle), y * (63 / height), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    depth = between(rng, 0.08, 0.45) * np.clip(0.4 + (y - top) / height, 0, 1)
    relief = depth * (np.minimum(folds, 0.7) - 2 * rng.random() * np.exp(-np.abs(folds) / 0.12)) + _crease(rng, size)
    colour = picture.mean((1, 2), keepdims=True)
    cloth = colour * np.exp(rng.normal(0.15, 0.25) + relief + rgb(rng.normal(0, 0.06, 3)))
    cloth += (cloth - cloth.mean(0)) * rng.uniform(-0.25, 0.4)
    picture *= 1 - rng.uniform(0, 0.5) * blurred(cover, height / 50)
    paint(picture, np.maximum(cloth, 0), cover)


def add_edge_line(rng: Generator, picture: Planes) -> None:
    """A line or two at the frame's edge, brighter or darker, as tape and cheap scalers leave."""
    lines = np.rot90(picture, rng.integers(4), (1, 2))[:, : rng.integers(1, 5)]
    lines += (rng.choice([0, 1]) - lines) * rng.uniform(0.15, 1)


def add_gear(rng: Generator, picture: Planes, scenes: Sequence[Planes]) -> None:
    """One thing that is neither backdrop nor person."""
    size = height, width = picture.shape[1:]
    canvas, kind = np.zeros(size, np.uint8), rng.choice(6, p=[0.15, 0.15, 0.28, 0.14, 0.14, 0.14])
    colour = any_colour(rng) if rng.random() < 0.4 else hsv(0.12, rng.uniform(0, 0.2), rng.choice([0.04, 0.2, 0.9]))
    x, y = width * rng.beta(1.5, 1.5), rng.uniform(0, height)
    if kind == 0:  # a logo or a caption
        text = "".join(rng.choice(list("ABCDEFGHKLMNRSTVaeionst.0123 "), rng.integers(2, 14)))
        where = int(x * rng.choice([0.1, 0.9])), int(height * rng.choice([0.1, 0.15, 0.95]))
        cv2.putText(canvas, text, where, int(rng.integers(5)), height / rng.uniform(250, 700), 255, 2, cv2.LINE_AA)
    elif kind == 1:  # a pole, a cable or a gap between two cloths
        x = rng.normal(width / 2, width / 4)
        stroke(canvas, [(x, -9), (x + rng.normal(0, 0.04) * width, height)], height * between(rng, 0.004, 0.05))
    elif kind == 2:  # the wall past the backdrop's end
        inset = between(rng, 0.012, 0.1) + rng.normal(0, 0.006, 2)
        ends = [[(0, 0), (0, 1)], [(1, 0), (1, 1)], [(0, 0), (1, 0)], [(0, 1), (1, 1)]][side := rng.integers(4)]
        shift = np.outer(inset, [(1, 0), (-1, 0), (0, 1), (0, -1)][side])
        canvas = 255 * polygon(size, np.vstack([ends, (ends + shift)[::-1]]) * size[::-1])
    elif kind == 3:  # a lamp or a microphone on its stand
        radius = height * rng.uniform(0.02, 0.08)
        stroke(canvas, [(x, y), (x + rng.normal(0, 0.1) * width, rng.choice([-9, height]))], radius / 4)
        canvas = np.maximum(canvas, 255 * polygon(size, oval((x, y), (radius, 1.5 * radius), rng.normal())))
    else:  # a poster, a board or a chair's back
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * height * rng.uniform(0.04, 0.25, 2)
        canvas = 255 * polygon(size, corners + np.array([x, y]))
        if rng.random() < 0.5:
            canvas = 255 * np.clip(12 * blurred(canvas / 255, height / 40) - 5.5, 0, 1)
        colour = part_of(rng, scenes, size) if kind == 4 else any_colour(rng)
    paint(picture, colour * (1 + 0.05 * clouds(rng, (6, 12), size)), blurred(np.float32(canvas) / 255, 0.8))


def part_of(rng: Generator, scenes: Sequence[Planes], size: Size) -> Planes:
    """A random crop of a scene, in other colours."""
    scene = scenes[rng.integers(len(scenes))]
    height, width = (int(side * rng.uniform(0.3, 1)) for side in scene.shape[1:])
    top, left = rng.integers(scene.shape[1] - height + 1), rng.integers(scene.shape[2] - width + 1)
    order = rng.permutation(3) if rng.random() < 0.5 else np.arange(3)
    return resized(scene[order, top : top + height, left : left + width], size) * rng.uniform(0.4, 1.2)


def like(rng: Generator, person: Planes) -> Planes:
    """A backdrop dyed to match some part of a person."""
    rows, columns = np.nonzero(person[3, ::4, ::4] > 0.99)
    if not len(rows):
        return skin(rng)
    chosen = np.abs(rows - rows[max(rng.integers(len(rows), size=rng.integers(1, 4)))]) < len(person[3]) / 40
    colour = np.median(person[:3, 4 * rows[chosen], 4 * columns[chosen]], axis=1)
    return rgb(np.clip(colour * rng.uniform(0.9, 1.35) + rng.uniform(0, 0.04), 0.02, 1))
