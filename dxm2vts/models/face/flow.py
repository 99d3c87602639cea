"""Carry a face's points from one frame to its neighbour by optical flow."""

from typing import NamedTuple

import cv2
import numpy as np

from dxm2vts.models.landmarks import View

_SIDE, _MARGIN = 128, 1.3  # Wider than the head's view, to leave room for motion.
_MIDDLE = slice(_SIDE * 9 // 32, _SIDE * 23 // 32)
_GRID = (np.linspace(-0.18, 0.18, 5) + 1j * np.linspace(-0.2, 0.1, 4)[:, None]).ravel()  # brows to nose, not the jaw
_SAME = 0.5  # Below this likeness there was a cut, or the flow failed.
_LOOSENESS = np.array([1, 1, 2, 4, 4])  # A mouth changes its shape, and a nose stands out.


class Step(NamedTuple):
    shift: np.ndarray  # complex (5,)
    variance: np.ndarray  # (5,), in squared sides of the face's view


def texture(frame: np.ndarray, view: View) -> np.ndarray:
    """The face's grey detail, without its noise, light or contrast: uint8 (128, 128)."""
    grey = View(view.centre, view.across * _MARGIN).cut(frame[1:2], _SIDE)[0].astype(np.float32)
    detail = cv2.GaussianBlur(grey, (0, 0), 1) - cv2.blur(grey, (21, 21))
    return (128 + detail * (32 / (detail[_MIDDLE, _MIDDLE].std() + 0.5))).clip(0, 255).astype(np.uint8)


def likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation of two textures over the face."""
    a, b = (picture[_MIDDLE, _MIDDLE] - picture[_MIDDLE, _MIDDLE].mean() for picture in (one, other))
    return float((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1))


def follow(before: np.ndarray, points: np.ndarray, frame: np.ndarray) -> tuple[Step, np.ndarray] | None:
    """From a face's texture and points in one frame, its step to the next and its texture there; None if it is lost."""
    view = View.of(points)
    grid = _GRID * _MARGIN
    # A shaken camera moves the face further than flow reaches, so the whole face is matched first.
    matches = cv2.matchTemplate(
        texture(frame, view)[::2, ::2], before[_MIDDLE, _MIDDLE][::2, ::2], cv2.TM_CCOEFF_NORMED
    )
    jump = (2 * complex(*cv2.minMaxLoc(matches)[3]) - _MIDDLE.start * (1 + 1j)) * _MARGIN / _SIDE
    ends = jump + _flow(before, texture(frame, View(view.centre + jump * view.across, view.across)), grid, 17)
    # The head's motion, as one turn, scale and shift, with ever less weight on the flow that disagrees.
    weights, misses = np.ones(len(grid)), np.abs(ends - grid - _median(ends - grid))
    for _ in range(4):
        weights = 1 / (1 + (misses / (1.5 * np.median(misses) + 0.002)) ** 2) ** 2
        start, end = np.average(grid, weights=weights), np.average(ends, weights=weights)
        turn = (weights * (grid - start).conj() * (ends - end)).sum() / (weights * np.abs(grid - start) ** 2).sum()
        misses = np.abs(end + turn * (grid - start) - ends)
    moved = View(view.centre + view.across * (end - turn * start), view.across * turn)
    if not 0.7 < abs(turn) < 1.4 or (alike := likeness(before, aligned := texture(frame, moved))) < _SAME:
        return None
    # What is left is each point's own motion. A blink or a hand would drag it far, so it is limited.
    within = view.from_frame(points)
    own = _flow(before, aligned, within, 15) - within
    own[:2] = own[:2].real
    own /= np.hypot(1, np.abs(own) / 0.02)
    after = moved.to_frame(within + own)
    variance = _LOOSENESS * (0.0008**2 + (0.02 * (1 - alike)) ** 2 + (0.3 * np.median(misses)) ** 2)
    return Step(after - points, variance + (0.5 * np.abs(own)) ** 2), texture(frame, View.of(after))


def _median(points: np.ndarray) -> complex:
    return complex(np.median(points.real), np.median(points.imag))


def _flow(before: np.ndarray, after: np.ndarray, points: np.ndarray, window: int) -> np.ndarray:
    """Where points of the face's view go."""
    scale, middle = _SIDE / _MARGIN, (_SIDE - 1) / 2 * (1 + 1j)
    starts = (points * scale + middle).astype(np.complex64).view(np.float32).reshape(-1, 1, 2)
    ends, *_ = cv2.calcOpticalFlowPyrLK(before, after, starts, starts.copy(), winSize=(window,) * 2, maxLevel=1)
    return (ends.reshape(-1, 2) @ [1, 1j] - middle) / scale
