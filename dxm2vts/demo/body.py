"""Neck, shoulders and clothes."""

import numpy as np

from dxm2vts.demo.head import TOP
from dxm2vts.demo.looks import Looks
from dxm2vts.synthesis.drawn.paint import blob, clouds, curve, step, tint, to_bytes

_CLOTHES = np.array(
    [
        (0.62, 0.13, 0.14),
        (0.80, 0.58, 0.20),
        (0.86, 0.83, 0.78),
        (0.45, 0.43, 0.42),
        (0.42, 0.27, 0.18),
        (0.50, 0.17, 0.28),
        (0.17, 0.16, 0.15),
        (0.82, 0.40, 0.22),
    ],
    np.float32,
)


def body(looks: Looks, rng: np.random.Generator, light: np.ndarray, scale: float, shape: tuple[int, int]) -> np.ndarray:
    """Premultiplied RGBA of `shape`."""
    first = int((0.4 - TOP) * scale)
    y = (TOP + np.arange(first, shape[0], dtype=np.float32) / scale)[:, None]
    x = ((np.arange(shape[1], dtype=np.float32) - shape[1] / 2) / scale)[None]
    side, soft, size = np.abs(x), 1.5 / scale, (y.size, x.size)
    neck, reach = 0.56 * looks.width * looks.jaw**0.7, 1.78 * looks.jaw**0.4

    neck_width = neck + 0.9 * np.maximum(y - 1.0, 0) ** 2
    across = np.clip(x / neck_width, -1, 1)
    lit = 0.42 + 0.42 * np.sqrt(1 - across**2) + 0.3 * across * float(light[0])
    under_chin = step(1.16 - 1.3 * (x + 0.2 * float(light[0])) ** 2 - y, 0.32)
    picture = looks.skin * lit[..., None] * (1 - under_chin[..., None] * np.array((0.3, 0.38, 0.4), np.float32))

    shoulder = curve(
        side, [0, neck, neck + 0.25, reach - 0.35, reach - 0.08, reach + 0.1], [1.1, 1.1, 1.3, 1.53, 1.8, 2.7]
    )
    inside = y - shoulder + 0.006 * clouds(rng, (3, 24), size)
    neckline = rng.uniform(1.36, 1.6)
    neckline = 1.1 + (neckline - 1.1) * np.maximum(1 - (side / (neck + 0.06)) ** rng.uniform(1.2, 2.6), 0) ** 0.7
    below = np.where(side < neck + 0.06, y - neckline, 9).astype(np.float32)
    picture *= 1 - 0.3 * step(below + 0.02, 0.09)[..., None]
    folds = 0.035 * clouds(rng, (4, 26), size) + 0.02 * clouds(rng, (150, 330), size)
    sleeve = blob(side - reach + 0.3 + 0.15 * (y - 1.6), 0, 0.018, 1) + blob(side - reach + 0.42, y - 2.7, 0.07, 0.5)
    collar = np.hypot(np.maximum(side - neck * 0.6, 0), np.minimum(below, np.maximum(y - 1.1, 0)))
    shade = 0.62 + 0.3 * step(inside - 0.1, 0.6) + 0.16 * x * float(light[0]) + folds - 0.16 * sleeve
    shade -= 0.14 * blob(below - 0.075, 0, 0.014, 1) + 0.1 * blob(collar, 0, 0.3, 1)
    colours = _CLOTHES[rng.choice(len(_CLOTHES), 2, replace=False)]
    cloth = np.broadcast_to(colours[0], (*size, 3)).copy()
    if rng.random() < 0.3:
        tint(cloth, colours[1], 0.7 * step(np.sin(30 * (y - 0.04 * x**2)) - 0.45, 30 * soft))
    dressed = step(inside, 2 * soft) * step(below, soft) * step(reach + 0.09 - side, soft)
    bare = step(neck_width - side, soft) * (side < neck + 0.06)
    picture = (picture * bare[..., None]).astype(np.float32)
    tint(picture, cloth * shade[..., None], dressed)
    layer = np.zeros((*shape, 4), np.uint8)
    layer[first:] = to_bytes(np.dstack([picture, bare + dressed * (1 - bare)]))
    return layer
