"""Drawn hands, face masks and microphones. The middle of each picture is what covers its target."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from dxm2vts.synthesis.drawn.paint import clouds

SIDE = 256  # pixels, of which the thing itself is about a third wide


@lru_cache(256)
def occluder(kind: str, seed: int) -> np.ndarray:
    """Premultiplied uint8 (2 SIDE, SIDE, 4), whose arm or handle runs down and fades out."""
    rng = np.random.default_rng([seed, 9])
    picture = np.zeros((2 * SIDE, SIDE, 4), np.float32)
    grain = 1 + 0.025 * clouds(rng, (40, 20), picture.shape[:2]) + 0.012 * clouds(rng, (300, 150), picture.shape[:2])
    for colour, strokes in {"hand": _hand, "mask": _mask, "microphone": _microphone}[kind](rng):
        shape = np.zeros(picture.shape[:2], np.uint8)
        for *ends, width in strokes:
            x1, y1, x2, y2 = np.rint((np.array(ends) / 3 + 0.5) * SIDE).astype(int).tolist()
            cv2.line(shape, (x1, y1), (x2, y2), (255,), max(1, round(width * SIDE / 3)), cv2.LINE_AA)
        left, top, across, down = cv2.boundingRect(shape)
        box = np.s_[max(top - 1, 0) : top + down + 1, max(left - 1, 0) : left + across + 1]
        cover, sigma = shape[box] / np.float32(255), 1 + max(width for *_, width in strokes) * SIDE / 18
        swell = cv2.GaussianBlur(cover, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
        light = (0.35 + 0.68 * swell + 2.5 * (np.roll(swell, (-1, -1), (0, 1)) - swell)) * grain[box]
        paint = cv2.merge([*(light * float(level) for level in colour), np.ones_like(light)])
        picture[box] += cover[..., None] * (paint - picture[box])
    picture[-60:] *= np.linspace(1, 0, 60, dtype=np.float32)[:, None, None]
    levels = cv2.convertScaleAbs(picture, alpha=255)
    return cv2.min(levels, cv2.merge([levels[..., 3]] * 4))


Strokes = Sequence[tuple[float, float, float, float, float]]  # both ends and the width, in widths of the thing
Parts = list[tuple[tuple[float, ...], Strokes]]


def _hand(rng: np.random.Generator) -> Parts:
    value = rng.uniform(0.32, 0.93)
    skin = colorsys.hsv_to_rgb(rng.uniform(0.04, 0.07), 0.68 - 0.4 * value, value)
    sleeve, spread = (
        colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, 0.6), rng.uniform(0.15, 0.8)),
        rng.uniform(0, 0.35),
    )
    parts: Parts = [(skin, [(-0.25, 0.55, -0.72 - spread / 2, 0.05, 0.27)])]
    for x, length in zip((-0.36, -0.12, 0.12, 0.35), (0.85, 0.95, 0.88, 0.65), strict=True):
        parts.append((skin, [(x, 0, x * (1 + 2 * spread), -length, 0.24)]))
    palm = [(x, 0.05, 0.7 * x, 0.55, 0.5) for x in (-0.24, 0, 0.24)]
    return [*parts, (skin, [*palm, (0, 0.5, 0.05, 1.6, 0.66)]), (sleeve, [(0.05, 1.7, 0.15, 5, 0.9)])]


def _mask(rng: np.random.Generator) -> Parts:
    cloth = ((0.6, 0.8, 0.92), (0.93, 0.93, 0.92), (0.13, 0.13, 0.15), (0.55, 0.78, 0.68))[rng.integers(4)]
    straps = [(side * 0.55, y, side * 0.8, 1.2 * y - 0.35, 0.025) for side in (-1, 1) for y in (-0.25, 0.25)]
    body = [(-0.45, -0.05, 0.45, -0.05, 0.62), (-0.2, 0.2, 0.2, 0.2, 0.7), (0, -0.3, 0, -0.2, 0.5)]
    pleats = [(-0.55, 0.7 * y, 0, y, 0.02) for y in (-0.2, 0.02, 0.24)]
    pleats += [(-x1, y1, x2, y2, width) for x1, y1, x2, y2, width in pleats]
    return [((0.9, 0.9, 0.9), straps), (cloth, body), (cloth, pleats)]


def _microphone(rng: np.random.Generator) -> Parts:
    head = colorsys.hsv_to_rgb(rng.random(), rng.choice([0, 0, 0.8]), rng.uniform(0.15, 0.7))
    handle = [(0, 0.3, 0, 2.4, 0.42), (0, 2.4, 0, 5, 0.16)]
    return [
        ((0.16, 0.16, 0.17), handle),
        ((0.7, 0.7, 0.72), [(0, 0.4, 0, 0.48, 0.56)]),
        (head, [(0, -0.08, 0, 0.08, 0.86)]),
    ]
