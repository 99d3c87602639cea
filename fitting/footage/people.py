"""Many people from a few cut-outs. A layer has five planes: premultiplied red, green and blue, alpha, and the face."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from dxm2vts import demo
from dxm2vts.errors import InputError
from dxm2vts.media.find import IMAGE_SUFFIXES, find_media
from dxm2vts.synthesis.drawn.paint import clouds
from fitting.footage import figures
from fitting.footage.brushes import (
    SUBPIXEL,
    Planes,
    Size,
    any_colour,
    between,
    blurred,
    fabric,
    fixed,
    oval,
    paint,
    polygon,
    resized,
    rgb,
    warped,
)

ALPHA, FACE = 3, 4


@dataclass(frozen=True)
class Cutout:
    layer: np.ndarray  # uint8 (5, H, W)
    face_known: bool

    @property
    def stands(self) -> bool:
        """Whether it is a whole body, which the picture's lower edge need not cut."""
        return (self.layer[ALPHA, -1] > 127).mean() < 0.05


def cutout_files(folder: Path) -> list[Path]:
    """Every picture in `folder`."""
    if not (paths := find_media(folder, IMAGE_SUFFIXES)):
        raise InputError(f"{folder}: holds no picture")
    return paths


def read_cutout(path: Path) -> Cutout:
    """An RGBA picture. Its face is found by the cascade that ships with scikit-image, where it can be."""
    from skimage import data, feature

    pixels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.shape[2:] != (4,) or pixels.dtype != np.uint8:
        raise InputError(f"{path}: expected an 8-bit picture with alpha")
    if (pixels[..., ALPHA] > 250).mean() < 0.01:
        raise InputError(f"{path}: is nearly all transparent")
    planes = pixels.transpose(2, 0, 1)[[2, 1, 0, 3]].astype(np.float32)
    planes[:3] *= planes[ALPHA] / 255
    size, least = planes.shape[1:], len(pixels) // 4
    cascade = feature.Cascade(data.lbp_frontal_face_cascade_filename())
    found = cascade.detect_multi_scale(pixels[..., 1], 1.15, 1, (least, least), size, min_neighbor_number=5)
    face = np.zeros(size, np.float32)
    for box in found[:1]:
        side = box["width"]
        face = polygon(size, oval((box["c"] + side / 2, box["r"] + 0.53 * side), (0.33 * side, 0.38 * side)))
    return Cutout(np.rint([*planes, face * planes[ALPHA]]).astype(np.uint8), bool(found))


def drawn_cutout(seed: int) -> Cutout:
    footage = demo.film(seed, 60 if seed % 4 == 0 else 1, (400, 440))
    eyes, mouth = footage.eyes[-1].numpy(), footage.mouth[-1].numpy()
    drop = mouth[:, 1].mean() - eyes[:, 1].mean()
    face = polygon((400, 440), oval(0.6 * eyes.mean(0) + 0.4 * mouth.mean(0), (0.8 * drop, 0.95 * drop)))
    alpha = footage.alpha[-1].numpy()
    return Cutout(np.array([*footage.person[-1].numpy(), alpha, face * alpha], np.uint8), True)


def placed(rng: Generator, cutout: Cutout, size: Size, backdrop: Planes) -> Planes:
    """The cut-out somewhere in a picture of `size`, from a close crop to a whole body, in other colours."""
    height, width = size
    framing = rng.random()
    if cutout.stands:
        tall = between(rng, 0.6, 2.2)
        bottom = max(tall + rng.uniform(0.02, 0.1), rng.uniform(0.85, 1))
    elif framing < 0.26:
        tall = between(rng, 1.2, 3.2)
        bottom = max(1.06, tall * rng.uniform(0.72, 1))
    elif framing < 0.82:
        tall, bottom = rng.uniform(0.7, 1.15), 1.06
    else:
        tall = rng.uniform(0.2, 0.6)
        bottom = tall + rng.uniform(0.04, 0.2)
    scale = tall * height / cutout.layer.shape[1]
    shape = round(tall * height), max(2, round(cutout.layer.shape[2] * scale * rng.uniform(0.85, 1.15)))
    layer = resized(cutout.layer[..., :: rng.choice([-1, 1])].copy(), shape) / np.float32(255)
    _recolour(rng, layer, backdrop)
    if bottom < 1 and not cutout.stands:
        layer = figures.with_body(rng, layer, round((1.1 - bottom) * height), backdrop)
    pose = cv2.getRotationMatrix2D((layer.shape[2] / 2, layer.shape[1]), rng.normal(0, 3), 1)
    pose[:, 2] += width * rng.normal(0.5, 0.08) - layer.shape[2] / 2, (bottom - tall) * height
    layer = warped(layer, pose, size)
    if layer[ALPHA].max() > 0.99:
        for change, chance in ((_add_strands, 0.4), (_cut_gaps, 0.2)):
            if rng.random() < chance:
                change(rng, layer)
        if rng.random() < 0.3:
            _add_lookalikes(rng, layer, backdrop, cutout.face_known)
    return layer


def _recolour(rng: Generator, layer: Planes, backdrop: Planes) -> None:
    size, alpha = layer.shape[1:], layer[ALPHA]
    colours = layer[:3] / np.maximum(alpha, 1e-3)
    grey = colours.mean(0)
    saturation = 0 if rng.random() < 0.06 else rng.uniform(0.6, 1.25)
    colours = np.clip(grey + saturation * (colours - grey), 0, 1) ** between(rng, 0.65, 1.6)
    colours *= between(rng, 0.55, 1.25) * (1 + rgb(rng.normal(0, 0.06 * saturation, 3)))
    for _ in range(rng.choice(3, p=[0.5, 0.38, 0.12])):
        # Dye all that is about one colour, so that the new colour ends where a garment or the hair does.
        y, x = int(size[0] * rng.choice([rng.uniform(0.05, 0.3), rng.uniform(0.8, 1)], p=[0.3, 0.7])), size[1] // 2
        x = int(np.clip(x + rng.normal(0, 0.2) * size[1], 0, size[1] - 1))
        if alpha[y, x] < 1:
            continue
        soft = np.stack([blurred(plane, 1.2) for plane in colours])
        own = soft[:, y : y + 1, x : x + 1]
        near = np.exp(-(((np.arange(size[0], dtype=np.float32)[:, None] - y) / (0.4 * size[0])) ** 4))
        cover = np.clip(3 - 2 * np.abs(soft - own).max(0) / rng.uniform(0.1, 0.35), 0, 1) * near * (1 - layer[FACE])
        dye = figures.clothing(rng, backdrop)
        grey = colours.mean(0)
        dyed = dye * (1 + between(rng, 0.15, 1) * (grey - own.mean()) / (own.mean() + 0.1))
        paint(colours, dyed if rng.random() < 0.7 else fabric(rng, size, dye), cover)
    layer[:3] = np.clip(colours, 0, 1) * alpha


def _add_strands(rng: Generator, layer: Planes) -> None:
    """Loose hair and tufts along the upper outline, in the colours of what they grow from."""
    size, alpha = layer.shape[1:], layer[ALPHA]
    soft = blurred(alpha, size[0] / 60)
    rows, columns = np.nonzero((soft > 0.7) & (soft < 0.85))
    if len(rows) < 10:
        return
    outwards = -cv2.Sobel(soft, -1, 1, 0)[rows, columns] - 1j * cv2.Sobel(soft, -1, 0, 1)[rows, columns]
    upper = max(1, int(len(rows) * rng.uniform(0.2, 0.7)))
    canvas, curl, droop = np.zeros((2 * size[0], 2 * size[1]), np.uint8), between(rng, 0.04, 0.4), rng.uniform(0, 0.15)
    for root in rng.integers(upper, size=int(between(rng, 2, 40))):
        heading, step = np.angle(outwards[root]) + rng.normal(0, 0.7), size[0] * between(rng, 0.002, 0.013)
        bend = rng.normal(0, curl, 16).cumsum() / 2
        for _ in range(int(between(rng, 1, 40))):
            moves = np.exp(1j * (heading + (bend + rng.normal(0, 0.08, 16)).cumsum())) + 1j * droop * np.arange(16)
            path = step * rng.uniform(0.5, 1) * (moves / np.abs(moves)).cumsum()
            points = np.stack([path.real + columns[root], path.imag + rows[root]], 1) + rng.normal(0, size[0] / 200, 2)
            cv2.polylines(canvas, [fixed(2 * points)], False, int(rng.integers(90, 256)), 1, cv2.LINE_AA, SUBPIXEL)
    cover = blurred(cv2.resize(canvas, size[::-1], interpolation=cv2.INTER_AREA) / np.float32(255), rng.uniform(0.3, 1))
    spread = np.stack([blurred(plane, size[0] / 16) for plane in layer[:4]])
    colours = spread[:3] / (spread[ALPHA] + 1e-6) * between(rng, 0.5, 1.5) * (1 + 0.15 * clouds(rng, (60, 60), size))
    cover = np.minimum(cover * rng.uniform(0.8, 1.6), 1) * (1 - alpha) * (spread[ALPHA] > 1e-3)
    layer[:3] += np.clip(colours, 0, 1) * cover
    layer[ALPHA] += cover


def _cut_gaps(rng: Generator, layer: Planes) -> None:
    """Slits near the outline, as between an arm and the body or between two locks of hair."""
    size = layer.shape[1:]
    soft = blurred(layer[ALPHA], size[0] / 20)
    places = np.argwhere((soft > 0.6) & (soft < 0.9) & (blurred(layer[FACE], size[0] / 40) < 0.01))
    gaps = np.zeros(size, np.float32)
    for y, x in rng.choice(places, rng.integers(1, 4)) if len(places) else ():
        length = size[0] * between(rng, 0.008, 0.12)
        radii = length * rng.uniform(0.08, 0.45), length
        corners = oval((x, y), radii, rng.normal(0, 0.4))[:: rng.choice([1, 24, 31])]
        gaps = np.maximum(gaps, polygon(size, corners))
    ragged = 1 + rng.choice([0, 0.3]) * clouds(rng, (size[0] // 12 + 1, size[1] // 3 + 1), size)
    layer *= 1 - np.clip(1.2 * blurred(gaps, between(rng, 0.5, 2.5)) * ragged, 0, 1)


def _add_lookalikes(rng: Generator, layer: Planes, backdrop: Planes, face_known: bool) -> None:
    """Eyes and glasses of the backdrop's very colour, and prints, straps and seams of nearly it. They are opaque."""
    size = layer.shape[1:]
    on_face = face_known and rng.random() < 0.4
    places = np.argwhere(blurred(layer[FACE if on_face else ALPHA], size[0] / (60 if on_face else 25)) > 0.9)
    colour = backdrop * rng.uniform(0.5, 1.15)
    if not on_face and rng.random() < 0.2:  # a badge, a microphone or a thing in the hand
        colour = any_colour(rng)
    elif not on_face:
        colour = colour + (colour.mean() - colour) * rng.uniform(-0.2, 0.6) + rgb(rng.normal(0, 0.05, 3))
    cover = np.zeros(size, np.float32)
    for y, x in rng.choice(places, rng.integers(1, 4 if on_face else 12)) if len(places) else ():
        length = np.sqrt(len(places)) * between(rng, 0.03, 0.16 if on_face else 0.25)
        radii = length * between(rng, 0.5 if on_face else 0.08, 1), length
        cover = np.maximum(cover, polygon(size, oval((x, y), radii, rng.normal(0, 0.6))[:: rng.choice([1, 24, 31])]))
    inside = np.clip(10 * blurred(layer[ALPHA], size[0] / 150) - 9, 0, 1)
    paint(layer[:3], np.clip(fabric(rng, size, colour), 0, 1) * layer[ALPHA], blurred(cover, 0.8) * inside)


def cast(rng: Generator, groups: Sequence[Sequence[Cutout]], size: Size, backdrop: Planes) -> tuple[Planes, bool]:
    """Nobody, one person or two; and whether every face among them is marked."""
    layer, known = np.zeros((5, *size), np.float32), True
    count = rng.choice(3, p=[0.02, 0.9, 0.08])
    for index in range(count):
        group = groups[rng.integers(len(groups))]
        cutout = group[rng.integers(len(group))]
        figure = rng.random() < 0.04
        person = figures.of_ovals(rng, size) if figure else placed(rng, cutout, size, backdrop)
        if count == 2:
            person = warped(
                person, np.array([[1, 0, (index - 0.5) * size[1] * rng.uniform(0.3, 0.6)], [0, 1, 0]]), size
            )
        layer, known = person + layer * (1 - person[ALPHA]), known and cutout.face_known and not figure
    return layer, known
