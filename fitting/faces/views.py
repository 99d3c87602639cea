"""Many views from a few portraits: other framings, shapes, colours, cameras and things in the way."""

import cv2
import numpy as np
from numpy.random import Generator

from dxm2vts.models.landmarks import MIRRORED, POINTS, SIDE, View
from dxm2vts.synthesis.drawn.paint import clouds
from fitting.faces.portraits import Portrait
from fitting.footage.brushes import between

_ALONG = (np.arange(SIDE) + 0.5) / SIDE - 0.5
_PIXELS = _ALONG + 1j * _ALONG[:, None]


def with_face(rng: Generator, portrait: Portrait, scenes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """uint8 (3, SIDE, SIDE) and its points. Most views are framed as in tracking, and the rest as in a search."""
    true, error = View.of(portrait.points), 1 if rng.random() < 0.7 else 3.3
    shift, change = (error * complex(*rng.normal(0, spread)) for spread in ([0.04, 0.04], [0.09, 0.08]))
    view = View(true.centre + shift * true.across, true.across * np.exp(change))
    picture, points = _reshaped(rng, view.cut(portrait.planes, SIDE), view.from_frame(portrait.points))
    if np.ptp(picture, axis=2).max() < 2 and rng.random() < 0.6:  # Grey portraits get a skin's colour.
        picture = 255 * (picture / 255) ** np.array([0.8, 1.1, 1.3], np.float32) ** rng.uniform(0.5, 1.5)
    if rng.random() < 0.35:
        outside = np.abs(view.to_frame(_PIXELS) - true.centre) / abs(true.across) > rng.uniform(0.45, 0.7)
        picture[outside] = _scenery(rng, scenes)[outside]
    if rng.random() < 0.25:
        skin = picture[SIDE // 2, SIDE // 2] * (1 + 0.15 * clouds(rng, (3, 12), (SIDE, SIDE))[..., None])
        place = (_PIXELS - rng.choice(points[[0, 1, 2, 3, 3, 4, 4]]) - complex(*rng.normal(0, 0.08, 2))) * _turn(rng)
        hidden = np.hypot(place.real / rng.uniform(0.06, 0.2), place.imag / rng.uniform(0.1, 0.35)) < 1
        picture[hidden] = (skin if rng.random() < 0.4 else _scenery(rng, scenes))[hidden]
    if rng.random() < 0.5:
        picture, points = picture[:, ::-1], -points[MIRRORED].conj()
    return _filmed(rng, picture), points


def without_face(rng: Generator, portrait: Portrait, scenes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Scenery, or what lies beside a face or below it."""
    if rng.random() < 0.3:
        true = View.of(portrait.points)
        view = View(true.centre + true.across * _turn(rng) * rng.uniform(0.85, 1.3), true.across * rng.uniform(0.6, 1))
        picture = view.cut(portrait.planes, SIDE).transpose(1, 2, 0).astype(np.float32)
    else:
        picture = _scenery(rng, scenes)
    return _filmed(rng, picture), np.full(POINTS, complex(np.nan, np.nan))


def _turn(rng: Generator) -> complex:
    return np.exp(2j * np.pi * rng.random())


def _scenery(rng: Generator, scenes: list[np.ndarray]) -> np.ndarray:
    if rng.random() < 0.15:
        return np.full((SIDE, SIDE, 3), rng.uniform(0, 255, 3) * rng.integers(2), np.float32)
    scene = scenes[rng.integers(len(scenes))]
    centre = complex(*rng.uniform(0.1, 0.9, 2) * scene.shape[:0:-1])
    view = View(centre, scene.shape[1] * between(rng, 0.12, 0.9) * np.exp(1j * rng.normal(0, 0.3)))
    return view.cut(scene, SIDE).transpose(1, 2, 0).astype(np.float32)


def _reshaped(rng: Generator, planes: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move the features about, so that the head must look for each: a smile, a turned nose, a narrower face."""
    size, smile = abs(View.of(points).across), complex(*rng.normal(0, (0.022, 0.012)))
    pushes = rng.normal(0, 0.008, (POINTS, 2)) @ [1, 1j] + [0, 0, rng.normal(0, 0.02), -smile.conjugate(), smile]
    stretch = complex(*rng.normal(0, (0.035, 0.02)))

    def source(at: np.ndarray) -> np.ndarray:
        near = np.exp(-np.square(np.abs(at[..., None] - points) / (0.14 * size)))
        return at + stretch * at.conj() - size * (near @ pushes)

    moved = points
    for _ in range(12):
        moved = moved + points - source(moved)
    x, y = ((part * SIDE + (SIDE - 1) / 2).astype(np.float32) for part in (source(_PIXELS).real, source(_PIXELS).imag))
    picture = cv2.remap(cv2.merge(list(planes)), x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    return picture.astype(np.float32), moved


def _filmed(rng: Generator, picture: np.ndarray) -> np.ndarray:
    picture = 255 * (picture.clip(0, 255) / 255) ** between(rng, 0.65, 1.7) * np.exp(rng.normal(0, 0.08, 3))
    picture = picture * between(rng, 0.6, 1.25) * (1 + 0.12 * clouds(rng, (3, 3), (SIDE, SIDE))[..., None])
    picture = picture.astype(np.float32)
    if rng.random() < 0.15:
        streak, reach = np.zeros((21, 21), np.float32), rng.uniform(2, 9) * _turn(rng)
        x, y = round(reach.real), round(reach.imag)
        cv2.line(streak, (10 - x, 10 - y), (10 + x, 10 + y), 1)
        picture = cv2.filter2D(picture, -1, streak / streak.sum())
    side = round(between(rng, 28, SIDE)) if rng.random() < 0.4 else SIDE
    picture = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
    picture = (picture + rng.normal(0, between(rng, 0.5, 20 if rng.random() < 0.3 else 4), picture.shape)).clip(0, 255)
    picture = picture.astype(np.uint8)
    if rng.random() < 0.1:
        picture[rng.random((side, side)) < between(rng, 0.003, 0.05)] = 255 * rng.integers(2)
    if rng.random() < 0.4:
        _, file = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))])
        picture = np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))
    return cv2.resize(picture, (SIDE, SIDE)).transpose(2, 0, 1)
