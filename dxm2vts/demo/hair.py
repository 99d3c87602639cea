"""Hair: a shell of strands round the head, and loose ones that stand off it."""

import cv2
import numpy as np

from dxm2vts.demo.head import TOP, dome, ring_grid
from dxm2vts.demo.looks import Looks
from dxm2vts.demo.surface import Surface
from dxm2vts.synthesis.drawn.paint import clouds, curve, step, to_bytes

_SUBPIXEL_BITS = 4


def hair_shell(looks: Looks, scale: float) -> Surface:
    rng = np.random.default_rng([looks.seed, 3])
    y, angle = ring_grid(looks.hair_end + 0.3, scale)
    shape, is_long = (y.size, angle.size), looks.long_hair
    # Strands fall away from the parting: `flow` is constant along each of them.
    away = angle - looks.parting * step(-y - 0.35, 0.9)
    flow = away - 0.9 * np.tanh(2.5 * away) * (step(y + 0.75, 1.3) - 1) * step(2.6 - np.abs(angle), 1.2)
    flow = flow + 0.025 * clouds(rng, (9, 14), shape)
    places = (flow / 9 + 0.5).astype(np.float32), np.broadcast_to((y - TOP) / 3.2, shape)

    def streaks(length: int, count: int) -> np.ndarray:
        noise = clouds(rng, (length, count), (32, min(2 * count, angle.size)))
        return cv2.remap(noise, places[0] * noise.shape[1], places[1] * 32, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)

    locks, strands = streaks(5 if is_long else 12, 70), streaks(8 if is_long else 24, 520)
    width = _half_width(looks, y)
    swell = 1 + 0.008 * locks
    z = -0.04 + (0.8 + looks.hair_volume) * width / width.max() * np.cos(angle) * swell
    shell = Surface.through(width * np.sin(angle) * swell, y, z, scale)

    line, end = looks.hairline, looks.hair_end
    if is_long:
        edge = curve(
            np.abs(away), [0, 0.35, 0.72, 0.92, 1.04, 1.25, 3.7], [line - 0.08, line + 0.06, -0.3, 0.1, 0.8, end, end]
        )
    else:
        edge = curve(np.abs(angle), [0, 0.7, 1.05, 1.35, 1.65, 2, 3.2], [line, line + 0.03, -0.3, 0.1, -0.12, 0.2, end])
    depth = edge - y + (0.02 + 0.05 * step(y - 0.5, 0.5)) * (strands + locks)
    cover = step(depth, 0.07)
    shadow = 0.3 * step(edge - y + 0.04, 0.2) * step(1.2 - np.abs(angle), 0.3) * step(0.3 - y, 0.4)
    opacity = cover + shadow * (1 - cover)
    brightness = np.maximum(1 + 0.13 * locks + 0.2 * strands, 0.3) * cover / np.maximum(opacity, 1e-4)
    shell.colour[..., :3] = looks.hair * brightness[..., None]
    shell.colour[..., 3] = opacity * (width > 0)
    shell.colour[..., 4] = np.maximum(0.1 + 0.07 * strands, 0) * cover
    return shell


def loose_strands(looks: Looks, rng: np.random.Generator, scale: float, shape: tuple[int, int]) -> np.ndarray:
    """Premultiplied RGBA of `shape`, to go behind the head."""
    y = np.linspace(-1 - looks.hair_volume, looks.hair_end - 0.05 if looks.long_hair else -0.2, 600)
    x = _half_width(looks, y)
    outline = np.concatenate([np.stack([-x, y], 1)[::-1], np.stack([x, y], 1)])
    distance = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(outline, axis=0).T))])
    count, along = round(70 * distance[-1]), np.linspace(0, 1, 12)
    roots = rng.uniform(0, distance[-1], (count, 1))
    travelled = roots + np.sign(roots - distance[-1] / 2) * rng.uniform(0.1, 0.45, (count, 1)) * along
    points = np.stack([np.interp(travelled, distance, axis) for axis in outline.T], axis=-1)
    lift = rng.exponential(0.3 * looks.hair_volume, (count, 1)) * np.sin(along * rng.uniform(1, 2.6, (count, 1)))
    outward = points * np.where(points[..., 1:] > 0, (1, 0), 1)
    points += outward / np.linalg.norm(outward, axis=-1, keepdims=True) * (lift - 0.012)[..., None]
    pixels = np.rint(((points - (0, TOP)) * scale + (shape[1] / 2, 0)) * 2**_SUBPIXEL_BITS).astype(np.int32)
    layer = np.zeros((*shape, 4), np.uint8)
    cover = np.zeros(shape, np.uint8)
    for strand, strength in zip(pixels, rng.uniform(90, 230, count) * min(scale / 200, 1) ** 0.5, strict=True):
        cv2.polylines(cover, [strand], False, (strength,), max(round(scale / 220), 1), cv2.LINE_AA, _SUBPIXEL_BITS)
    ramp = to_bytes(np.linspace(0, 1, 256, dtype=np.float32)[:, None] * (*(looks.hair * 0.7), 1))
    return np.take(ramp, cover, axis=0, out=layer)


def _half_width(looks: Looks, y: np.ndarray) -> np.ndarray:
    if looks.long_hair:
        fall = curve(y, [-0.3, 0.2, 0.7, 1.2, 1.8], [1, 1.03, 1.03, 0.99, 0.85])
    else:
        fall = curve(y, [-0.4, -0.2, 0.1, 0.8], [1, 0.98, 0.9, 0.72])
    return (looks.width + looks.hair_volume) * dome(y, -1 - looks.hair_volume) * fall
