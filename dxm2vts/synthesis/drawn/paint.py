"""Brushes for float pictures. Lengths are in half head heights, from the point between the eyes; y points down."""

from typing import Any

import cv2
import numpy as np

Colour = np.ndarray | tuple[float, float, float]


def step(value: Any, width: float) -> np.ndarray:
    """0 below zero and 1 above, eased over `width`."""
    ramp = np.clip(value / width + 0.5, 0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def blob(x: Any, y: Any, width: float, height: float) -> np.ndarray:
    return np.exp(-np.minimum((x / width) ** 2 + (y / height) ** 2, 40))


def tint(picture: np.ndarray, colour: Colour, cover: np.ndarray) -> None:
    levels = np.asarray(colour, np.float32)
    for channel in range(3):  # NumPy is slow along an axis of three.
        plane = picture[..., channel]
        plane += (levels[..., channel] - plane) * cover


def curve(at: np.ndarray, knots: Any, values: Any) -> np.ndarray:
    """A line through the knots, with its corners rounded."""
    fine = np.linspace(knots[0], knots[-1], 200)
    line = np.pad(np.interp(fine, knots, values), 10, "reflect", reflect_type="odd")
    window = np.hanning(21)
    return np.interp(at, fine, np.convolve(line, window / window.sum(), "valid")).astype(np.float32)


def clouds(rng: np.random.Generator, cells: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
    """Smooth noise of about unit spread, `cells` features high and wide whatever the picture's `shape`."""
    noise = rng.standard_normal(cells, np.float32)
    finer = cells[1] > shape[1]
    return cv2.resize(noise, (shape[1], shape[0]), interpolation=cv2.INTER_AREA if finer else cv2.INTER_CUBIC)


def to_bytes(picture: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255)
