"""Small tools for drawing on planes."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

from dxm2vts.synthesis.drawn.paint import clouds

Planes = np.ndarray
Size = tuple[int, int]
SUBPIXEL = 4  # bits of a drawn point's fraction


def rgb(values: object) -> Planes:
    return np.asarray(values, np.float32).reshape(3, 1, 1)


def hsv(hue: float, saturation: float, value: float) -> Planes:
    return rgb(colorsys.hsv_to_rgb(hue % 1, saturation, value))


def any_colour(rng: Generator) -> Planes:
    return hsv(rng.random(), rng.random() ** 1.5, rng.uniform(0.15, 1) ** 1.5)


def skin(rng: Generator) -> Planes:
    return hsv(rng.uniform(0.02, 0.09), rng.uniform(0.2, 0.6), rng.uniform(0.3, 0.97))


def between(rng: Generator, low: float, high: float) -> float:
    """Evenly spread in the logarithm."""
    return float(low * (high / low) ** rng.random())


def blurred(plane: Planes, sigma: float) -> Planes:
    """A wide blur is done on a smaller copy."""
    step = max(1, int(sigma / 2))
    if step == 1:
        return cv2.GaussianBlur(plane, (0, 0), sigma)
    small = cv2.resize(plane, [max(1, side // step) for side in plane.shape[::-1]], interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / step), plane.shape[::-1])


def warped(planes: Planes, matrix: np.ndarray, size: Size, border: int = cv2.BORDER_CONSTANT) -> Planes:
    return np.stack([cv2.warpAffine(plane, matrix, size[::-1], borderMode=border) for plane in planes])


def resized(planes: Planes, size: Size) -> Planes:
    how = cv2.INTER_AREA if size[0] < planes.shape[1] else cv2.INTER_LINEAR
    return np.stack([cv2.resize(plane, size[::-1], interpolation=how) for plane in planes])


def fixed(points: object) -> np.ndarray:
    return np.rint(np.asarray(points) * 2**SUBPIXEL).astype(np.int32)


def stroke(canvas: np.ndarray, points: object, width: float) -> None:
    cv2.polylines(canvas, [fixed(points)], False, 255, max(1, round(width)), cv2.LINE_AA, SUBPIXEL)


def polygon(size: Size, points: object) -> Planes:
    return cv2.fillPoly(np.zeros(size, np.uint8), [fixed(points)], 255, cv2.LINE_AA, SUBPIXEL) / np.float32(255)


def oval(centre: object, radii: object, angle: float = 0) -> np.ndarray:
    """Its outline, for `polygon`."""
    turn = np.linspace(0, 2 * np.pi, 96)
    points = (radii[0] * np.cos(turn) + 1j * radii[1] * np.sin(turn)) * np.exp(1j * angle)
    return np.stack([points.real, points.imag], 1) + centre


def paint(picture: Planes, colour: Planes, cover: Planes) -> None:
    picture += (colour - picture) * cover


def fabric(rng: Generator, size: Size, colour: Planes) -> Planes:
    """Cloth of about `colour`: creased, and perhaps striped, checked or printed."""
    shade = 1 + between(rng, 0.005, 0.1) * clouds(rng, tuple(rng.integers(3, 30, 2)), size)
    shade += between(rng, 0.002, 0.06) * clouds(rng, (size[0] // 3 + 1, size[1] // 3 + 1), size)
    cloth = colour * shade
    if rng.random() < 0.3:
        y, x = np.ogrid[: size[0], : size[1]]
        phase = 3 * clouds(rng, (3, 3), size) + (x, y)[rng.integers(2)].astype(np.float32) * between(rng, 0.1, 1.2)
        pattern = np.sin(phase) if rng.random() < 0.6 else clouds(rng, (rng.integers(15, 90),) * 2, size)
        paint(cloth, any_colour(rng) * shade, np.clip(3 * (pattern - rng.uniform(0, 0.8)), 0, rng.uniform(0.2, 1)))
    return cloth
