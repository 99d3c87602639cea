"""One random take: two frames of a person who moves before a backdrop."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fitting.footage import backdrops, figures, people
from fitting.footage.brushes import Planes, Size, between, resized, warped
from fitting.footage.camera import Camera, recorded


@dataclass(frozen=True)
class Stock:
    """What takes are made from. Each group of cut-outs is drawn from equally often."""

    groups: Sequence[Sequence[people.Cutout]]
    scenes: Sequence[Planes]


@dataclass(frozen=True)
class Take:
    frames: Tensor  # uint8 (T, 3, H, W)
    alpha: Tensor  # float32 (T, H, W)
    face: Tensor | None  # float32 (T, H, W), if every face is marked
    empty: Tensor  # uint8 (3, H, W): the studio with nobody in it


def take(
    rng: Generator, stock: Stock, size: Size, frames: int = 2, scenery: float = 0.05, screen: bool = False
) -> Take:
    """`scenery` is the chance of a real scene in place of a backdrop. A `screen` is green or blue."""
    colour = backdrops.screen_colour(rng) if screen else backdrops.backdrop_colour(rng)
    person, face_known = people.cast(rng, stock.groups, size, colour)
    if rng.random() < 0.18 and not screen:
        colour = backdrops.like(rng, person)
    studio = _studio(rng, stock, size, colour, scenery)
    arms = [arm for _ in range(rng.choice(3, p=[0.68, 0.12, 0.2])) if (arm := figures.arm(rng, person, colour))]
    camera, pictures, layers = Camera.draw(rng), [], []
    for index in range(frames):
        sway = size[0] * between(rng, 0.002, 0.07) if index else 0
        layer = person
        for arm, shoulder in arms:
            swung = _swung(rng, arm, shoulder, rng.normal(0, 25) if index else 0)
            layer = swung + layer * (1 - swung[3])
        pose = cv2.getRotationMatrix2D((size[1] / 2, size[0]), rng.normal(0, 40 * sway / size[0]), 1)
        pose[:, 2] += rng.normal(0, (sway, sway / 4))
        pan = np.column_stack([np.eye(2), rng.normal(0, sway, 2) * (rng.random() < 0.08)])
        layer, behind = warped(layer, pose, size, cv2.BORDER_REPLICATE), warped(studio, pan, size, cv2.BORDER_REFLECT)
        picture, layer = camera.shoot(rng, layer, behind, 1 + index * rng.normal(0, 0.03))
        pictures.append(picture)
        layers.append(layer[3:])
    # Either frame may be the one that the codec stores whole.
    order = int(rng.choice([-1, 1]))
    clip = torch.from_numpy(np.stack(recorded(rng, pictures[::order])[::order])).permute(0, 3, 1, 2).contiguous()
    alpha, face = torch.from_numpy(np.stack(layers, 1)).clamp(0, 1)
    empty = torch.from_numpy(studio).mul(255).round().clamp(0, 255).byte()
    return Take(clip, alpha, face if face_known else None, empty)


def _studio(rng: Generator, stock: Stock, size: Size, colour: Planes, scenery: float) -> Planes:
    if rng.random() < scenery:
        return backdrops.part_of(rng, stock.scenes, size)
    drawn_size = min(size, (size[0] * 320 // size[1], 320))
    studio = resized(backdrops.plain(rng, drawn_size, colour), size)
    draped = 0.3 if colour[0] < 0.8 * colour.max() else 0.05  # Green and blue screens are cloth; walls are not.
    for add, chance in ((backdrops.add_floor, 0.12), (backdrops.add_drape, draped), (backdrops.add_edge_line, 0.15)):
        if rng.random() < chance:
            add(rng, studio)
    for _ in range(rng.choice(4, p=[0.62, 0.22, 0.11, 0.05])):
        backdrops.add_gear(rng, studio, stock.scenes)
    return studio


def _swung(rng: Generator, arm: Planes, shoulder: np.ndarray, degrees: float) -> Planes:
    """The arm, turned, and perhaps smeared by its own speed."""
    layer = warped(arm, cv2.getRotationMatrix2D(tuple(shoulder), degrees, 1), arm.shape[1:])
    if rng.random() < 0.5:
        return layer
    length = max(2, round(arm.shape[1] * between(rng, 0.005, 0.05)))
    return np.stack([cv2.blur(plane, shape) for shape in [(length, 1)[:: rng.choice([-1, 1])]] for plane in layer])
