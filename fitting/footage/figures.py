"""What portraits lack: bodies, legs, arms and hands. They come as layers, like the cut-outs."""

import numpy as np
from numpy.random import Generator

from dxm2vts.synthesis.drawn.paint import clouds
from fitting.footage.brushes import (
    Planes,
    Size,
    any_colour,
    between,
    blurred,
    fabric,
    oval,
    polygon,
    rgb,
    skin,
    stroke,
)


def _solid(colours: Planes, cover: Planes, roundness: float = 0) -> Planes:
    """A layer that darkens towards its outline, as a round thing does."""
    shade = 0.55 + 0.45 * blurred(cover, roundness) if roundness else 1
    return np.stack([*(np.clip(colours * shade, 0, 1) * cover), cover, 0 * cover])


def _over(front: Planes, back: Planes) -> Planes:
    return front + back * (1 - front[3])


def _cover(canvas: np.ndarray) -> Planes:
    return blurred(canvas / np.float32(255), 0.6)


def clothing(rng: Generator, backdrop: Planes) -> Planes:
    """People wear the colour of a pale or a dark wall more often than that of a green screen."""
    if rng.random() < 0.55 - 0.6 * np.ptp(backdrop) / (backdrop.max() + 0.1):
        return backdrop * rng.uniform(0.55, 1.25) + rgb(rng.normal(0, 0.012 + 0.2 * np.ptp(backdrop), 3))
    return any_colour(rng)


def with_body(rng: Generator, bust: Planes, rows: int, backdrop: Planes) -> Planes:
    """`bust`, with `rows` more rows of trunk and legs under it."""
    tall, wide = bust.shape[1:]
    layer = np.pad(bust, ((0, 0), (0, rows), (wide // 2, wide // 2)))
    size, columns = layer.shape[1:], np.flatnonzero(layer[3, tall - 2] > 0.5)
    if len(columns) < 4:
        return layer
    (left, right), hips = columns[[0, -1]], tall * rng.uniform(1.5, 2.1)
    middle, waist = (left + right) / 2, (right - left) * rng.uniform(0.28, 0.42)
    feet = max(hips + 2, min(size[0] * rng.uniform(0.75, 0.9), 2.2 * hips)) if size[0] > 1.4 * hips else 2 * hips
    legs, shoes = np.zeros((2, *size), np.uint8)
    for side in (-1, 1):
        ankle = np.array([middle + side * waist * rng.uniform(0.3, 1.4), feet])
        knee = (np.array([middle + side * waist / 2, hips]) + ankle) / 2 + rng.normal(0, waist / 8, 2)
        stroke(legs, [(middle + side * waist / 2, hips), knee], 0.95 * waist)
        stroke(legs, [knee, ankle], 0.7 * waist)
        stroke(shoes, [ankle, ankle + waist * np.array([side * rng.uniform(0, 0.7), 0.3])], 0.55 * waist)
    trunk = polygon(size, [(left, tall - 4), (right, tall - 4), (middle + waist, hips), (middle - waist, hips)])
    shirt = rgb(np.median(layer[:3, tall - 2, columns], axis=1))
    body = _solid(fabric(rng, size, clothing(rng, backdrop)), _cover(legs), waist / 4)
    body = _over(_solid(any_colour(rng), _cover(shoes), waist / 6), body)
    return _over(layer, _over(_solid(fabric(rng, size, shirt), trunk, waist / 4), body))


def arm(rng: Generator, person: Planes, backdrop: Planes) -> tuple[Planes, np.ndarray] | None:
    """An arm with a hand that starts somewhere on `person`, and the point about which it turns."""
    size, places = person.shape[1:], np.argwhere(person[3, ::4, ::4] > 0.99) * 4
    if len(places) < 20:
        return None
    y, x = places[rng.integers(len(places) // 3, len(places))]
    unit = np.sqrt(len(places)) * 4 * rng.uniform(0.25, 0.5)

    def step(start: np.ndarray, heading: float, length: float) -> np.ndarray:
        return start + unit * length * np.array([np.cos(heading), np.sin(heading)])

    shoulder, heading = np.array([x, y], float), rng.choice([0, np.pi]) + rng.normal(0, 0.7)
    elbow = step(shoulder, heading, rng.uniform(0.7, 1.3))
    heading = rng.normal(-np.pi / 2, 1.1)
    wrist = step(elbow, heading, rng.uniform(0.6, 1.1))
    sleeve, bare = np.zeros((2, *size), np.uint8)
    stroke(sleeve, [shoulder, elbow, wrist][: rng.integers(2, 4)], 0.36 * unit)
    stroke(bare, [elbow, wrist], 0.24 * unit)
    palm, splay = step(wrist, heading, 0.3), rng.uniform(0.05, 0.35)
    stroke(bare, [wrist, step(wrist, heading, 0.15)], 0.2 * unit)
    stroke(bare, [step(wrist, heading, 0.25), palm], 0.33 * unit)
    for finger in (-2.2, -0.9, 0, 0.9, 1.8):
        knuckle = step(palm, heading + 0.55 * finger, 0.14)
        stroke(bare, [knuckle, step(knuckle, heading + splay * finger, rng.uniform(0.1, 0.36))], 0.065 * unit)
    cloth = rgb(person[:3, y, x]) if rng.random() < 0.7 else clothing(rng, backdrop)
    hand = _solid(skin(rng) * (1 + 0.06 * clouds(rng, (40, 40), size)), _cover(bare), unit / 14)
    return _over(_solid(fabric(rng, size, cloth), _cover(sleeve), unit / 8), hand), shoulder


def of_ovals(rng: Generator, size: Size) -> Planes:
    """A flat head, alone or on flat shoulders: a mannequin, or a figure in a test."""
    x, radius = size[1] * rng.normal(0.5, 0.08), size[0] * rng.uniform(0.2, 0.32)
    y, softness = size[0] * rng.uniform(0.42, 0.55), between(rng, 0.4, 1.5)
    head = blurred(polygon(size, oval((x, y), (radius * rng.uniform(0.6, 1), radius))), softness)
    layer = _solid(skin(rng) if rng.random() < 0.7 else any_colour(rng), head)
    if rng.random() < 0.8:
        shoulders = oval((x, 1.04 * size[0]), (radius * rng.uniform(1.2, 1.8), 1.06 * size[0] - y - 0.8 * radius))
        layer = _over(layer, _solid(any_colour(rng), blurred(polygon(size, shoulders), softness)))
    return layer
