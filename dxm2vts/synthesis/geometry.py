"""Where things are in the picture, and how they move during an exposure.

A view is a 3x3 matrix that takes an output pixel (x, y, 1) to where it is read, with pixel centres at whole numbers.
A motion is a 3x3 matrix that takes a pixel to its streak; the exposure runs from exp(-motion/2) to exp(motion/2).
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dxm2vts.synthesis import chance
from dxm2vts.synthesis.keys import NUMBERS

FRAME_RATE = 25
_DEFAULTS = {name: key.default for name, key in NUMBERS.items()}
PLACEMENT = ("scale", "rotation", "shift_x", "shift_y")
CAMERA = ("pan", "tilt", "zoom", "shake", "roll")
# This middle part of the bottom edge stays out of sight. Hiding its far ends too would push a chin out with them.
_TORSO = 0.6
# A shake is four waves, as multiples of its rate that never line up. Slow ones are larger, as in a hand's tremor.
_WAVE_RATES = np.array([0.37, 0.71, 1.13, 2.29])
_WAVE_SIZES = np.array([1.0, 0.8, 0.55, 0.2]) / math.sqrt((1 + 0.8**2 + 0.55**2 + 0.2**2) / 2)


def value(record: Mapping[str, Any], key: str) -> float:
    return record.get(key, _DEFAULTS[key])


def in_use(record: Mapping[str, Any]) -> set[str]:
    """The keys that do something."""
    return {key for key, drawn in record.items() if drawn != _DEFAULTS.get(key)}


def camera_moves(record: Mapping[str, Any]) -> bool:
    return any(map(record.get, CAMERA))


def _is_placed(record: Mapping[str, Any]) -> bool:
    return record.get("scale", 1) != 1 or any(map(record.get, PLACEMENT[1:]))


def moves(record: Mapping[str, Any]) -> bool:
    """Whether the person ends up anywhere other than in the source."""
    return displaces(record) or bool(record.get("mirror"))


def displaces(record: Mapping[str, Any]) -> bool:
    """Whether the source's edges may come into the picture."""
    return _is_placed(record) or (camera_moves(record) and value(record, "tracking") < 1)


def mixes_rows(record: Mapping[str, Any]) -> bool:
    """Whether the person's rows do not each stay in place, so that the fields of interlaced frames cannot be kept."""
    mixing = {
        "person_blur",
        "defocus",
        "vertical_blur",
        "zoom_blur",
        "affine_blur",
        "resolution",
        "jpeg_quality",
        "bit_rate",
    }
    return displaces(record) or not mixing.isdisjoint(in_use(record))


def frame_times(count: int, first: int = 0, times: Any = None) -> np.ndarray:
    """`times` as an array, or else those of `count` frames from number `first` at the usual rate."""
    return np.arange(first, first + count) / FRAME_RATE if times is None else np.asarray(times, np.float64)


def lowered(record: Mapping[str, Any]) -> float:
    """How far to lower the person, as a share of the height, to keep the source's bottom edge out of the picture."""
    if not _is_placed(record):
        return 0.0
    height, width = record["size"][0], record["size"][1] * record["aspect"]
    scale, angle = value(record, "scale"), math.radians(value(record, "rotation"))
    if abs(angle) > math.pi / 4:  # The body is lying down: lowering would only hide it.
        return 0.0
    middle_x = value(record, "shift_x") * width + scale * height / 2 * math.sin(angle)
    middle_y = value(record, "shift_y") * height + scale * height / 2 * math.cos(angle)
    reach = scale * width * _TORSO / 2 * math.cos(angle)
    ends = (min(max(middle_x + side * reach, -width / 2), width / 2) for side in (-1, 1))
    highest = min(middle_y - (end - middle_x) * math.tan(angle) for end in ends)
    return max(0.0, 0.5 - highest / height)


def person_views(record: Mapping[str, Any], times: np.ndarray) -> np.ndarray:
    """(T, 3, 3). The person is scaled and turned anticlockwise about the centre, then shifted, then filmed."""
    height, width = record["size"]
    scale, angle = value(record, "scale"), math.radians(value(record, "rotation"))
    x = value(record, "shift_x") * width * record["aspect"]
    y = (value(record, "shift_y") + record.get("lowered", 0)) * height
    cos, sin = math.cos(angle) / scale, math.sin(angle) / scale
    placement = np.array(_in_pixels(record, cos, -sin, sin * y - cos * x, sin, cos, -sin * x - cos * y))
    if record.get("mirror"):
        placement = np.array([[-1, 0, width - 1], [0, 1, 0], [0, 0, 1]]) @ placement
    if camera_moves(record):
        return placement @ camera_views(record, times, 1 - value(record, "tracking"))
    return placement[None].repeat(len(times), 0)


def camera_views(record: Mapping[str, Any], times: np.ndarray, share: float = 1.0) -> np.ndarray:
    """(T, 3, 3) for `share` of the camera's motion, zoomed in just enough that no view ever leaves the frame."""
    height, width = record["size"][0], record["size"][1] * record["aspect"]
    pan, tilt, zoom, shake, roll = (share * value(record, key) for key in CAMERA)
    pan, roll = pan * record["aspect"], math.radians(roll)
    sweep = np.sin(np.pi * times / value(record, "sweep_time")) / 2
    phases = np.array([chance.uniform(record["noise_seed"], "shake", wave) for wave in range(12)]).reshape(3, 1, 4)
    waves = np.sin(2 * np.pi * (phases + times[:, None] * _WAVE_RATES * value(record, "shake_rate")))
    across, down, turn = (waves * _WAVE_SIZES).sum(-1)

    peak = _WAVE_SIZES.sum()
    fit = min(
        side / (side + other * math.sin(peak * roll) + abs(travel) + 2 * peak * shake)
        for side, other, travel in ((width, height, pan), (height, width, tilt))
    )
    extent = fit * (1 + abs(zoom)) ** (-0.5 - math.copysign(1, zoom) * sweep)
    cos, sin = extent * np.cos(roll * turn), extent * np.sin(roll * turn)
    x, y = fit * (pan * sweep + shake * across), fit * (tilt * sweep + shake * down)
    return np.array(_in_pixels(record, cos, -sin, x, sin, cos, y, np.ones_like(times))).transpose(2, 0, 1)


def camera_motions(record: Mapping[str, Any], times: np.ndarray, share: float = 1.0) -> np.ndarray:
    """(T, 3, 3): how the picture moves while the shutter is open."""
    if not camera_moves(record):
        return np.zeros((len(times), 3, 3))
    half = value(record, "shutter") / 2
    moments = np.concatenate([times - half, times, times + half])
    opening, middle, closing = camera_views(record, moments, share).reshape(3, -1, 3, 3)
    motions = np.linalg.solve(middle, opening - closing)
    # A turn or zoom that moves the corners by under a pixel either way cannot be seen, and a plain streak is cheaper.
    plain = np.zeros_like(motions)
    plain[:, :, 2] = motions @ centre(record["size"])
    return np.where((longest_streak(motions - plain, record["size"]) < 2)[:, None, None], plain, motions)


def motion(record: Mapping[str, Any], table: Mapping[str, Any]) -> np.ndarray:
    """(3, 3) for a table of `keys.MOTION` or a matrix, about the centre of the frame."""
    if "matrix" in table:
        change = np.array([*table["matrix"], [0, 0, 1]]) - np.eye(3)
        logarithm, power = np.zeros((3, 3)), -np.eye(3)
        for order in range(1, 48):
            power = -power @ change
            logarithm += power / order
        (a, b, c), (d, e, f), _ = logarithm
        return np.array(_in_pixels({**record, "aspect": 1}, a, b, c, d, e, f, 0))
    growth, turn = math.log1p(table.get("scale", 0)), math.radians(table.get("rotation", 0))
    shift, angle = table.get("shift", 0), math.radians(table.get("angle", 0))
    x, y = round(shift * math.cos(angle), 9) * record["aspect"], round(-shift * math.sin(angle), 9)
    return np.array(_in_pixels(record, growth, turn + table.get("shear", 0), x, -turn, growth, y, 0))


def exponential(motions: np.ndarray) -> np.ndarray:
    """The views (..., 3, 3) at the end of `motions`."""
    term = total = np.eye(3) + np.zeros_like(motions)
    for order in range(1, 8):
        term = term @ motions / order
        total = total + term
    return total


def longest_streak(motions: np.ndarray, size: list[int]) -> np.ndarray:
    """(N,), in pixels. It is at one of the corners."""
    bottom, right = size[0] - 1, size[1] - 1
    streaks = motions[:, :2] @ np.array([[0, right, 0, right], [0, 0, bottom, bottom], [1, 1, 1, 1]])
    return np.hypot(streaks[:, 0], streaks[:, 1]).max(1)


def centre(size: list[int]) -> np.ndarray:
    return np.array([(size[1] - 1) / 2, (size[0] - 1) / 2, 1])


def _in_pixels(record: Mapping[str, Any], a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, last: Any = 1) -> list:
    """The matrix [[a, b, c], [d, e, f], [0, 0, last]] in square units about the centre, taken into the pixel grid.

    A turn then stays a turn on the screen where pixels are not square.
    """
    (height, width), aspect = record["size"], record["aspect"]
    x, y = (width - 1) / 2, (height - 1) / 2
    b, c, d = b / aspect, c / aspect, d * aspect
    return [[a, b, c + (last - a) * x - b * y], [d, e, f - d * x + (last - e) * y], [0 * last, 0 * last, last]]
