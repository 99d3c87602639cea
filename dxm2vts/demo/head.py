"""A head that blinks and speaks."""

import numpy as np

from dxm2vts.demo.looks import Looks
from dxm2vts.demo.surface import Surface
from dxm2vts.synthesis.drawn.paint import blob, clouds, curve, step, tint

TOP = -1.35  # Where the first ring lies, and the canvas begins.


def ring_grid(bottom: float, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """A column of heights, and a row of angles with the nose at 0."""
    heights = TOP + np.arange(int((bottom - TOP) * scale), dtype=np.float32) / scale
    return heights[:, None], np.linspace(-np.pi, np.pi, 2 * int(2.2 * scale) + 1, dtype=np.float32)[None]


def dome(y: np.ndarray, top: float) -> np.ndarray:
    """The skull's radius, as a share of its widest."""
    return np.maximum(1 - (np.minimum(y + 0.25, 0) / (top + 0.25)) ** 2, 0) ** 0.47


class Head:
    def __init__(self, looks: Looks, scale: float) -> None:
        self.looks, self.scale, self.soft = looks, scale, max(0.012, 1.5 / scale)
        self.y, angle = ring_grid(1.02, scale)
        y, skull = self.y, dome(self.y, -1.0)
        jaw = np.array([1, 0.98, 0.94, 0.83 * looks.jaw**0.6, 0.64 * looks.jaw, 0.42 * looks.jaw, 0.3])
        chin = np.sqrt(np.clip(1 - (np.maximum(y - 0.9, 0) / 0.1) ** 2, 0, 1))
        width = looks.width * skull * chin * curve(y, [-0.2, 0.1, 0.35, 0.6, 0.8, 0.93, 1], jaw)
        middle = curve(y, [0, 0.3, 0.65, 0.85, 1], [-0.04, 0, 0.15, 0.35, 0.55])
        depth = skull * chin * curve(y, [0, 0.3, 0.65, 0.85, 1], [0.8, 0.77, 0.59, 0.36, 0.2])
        ear = blob(np.abs(angle) - 1.68, 0, 0.13, 1) * np.sqrt(np.maximum(1 - ((y - 0.15) / 0.22) ** 2, 0))
        ear *= not looks.long_hair
        self.x = width * np.sin(angle) + np.sign(angle) * ear * (0.09 - 0.12 * (y - 0.15))
        self.front, self.muzzle = (slice(int(back * angle.size), -int(back * angle.size)) for back in (0.25, 0.37))
        self.z = middle + depth * np.sign(np.cos(angle)) * np.abs(np.cos(angle)) ** 0.85
        self.z[:, self.front] += self._relief(self.x[:, self.front], y)
        self.surface = Surface.through(self.x, y, self.z, scale)

        colour = self.surface.colour
        colour[..., :3], colour[..., 3], colour[..., 4] = looks.skin, width > 0, 0.07
        rng = np.random.default_rng([looks.seed, 2])
        mottle = 0.014 * clouds(rng, (20, 40), ear.shape) + 0.012 * clouds(rng, (160, 320), ear.shape)
        colour[..., :3] *= 1 + mottle[..., None]
        tint(colour[..., :3], looks.skin * (0.92, 0.72, 0.7), 0.6 * ear)
        tint(colour[..., :3], looks.skin * (0.5, 0.36, 0.34), 0.7 * blob(np.abs(angle) - 1.55, y - 0.16, 0.06, 0.11))
        self._paint_face(colour[:, self.front, :3], self.x[:, self.front], y, rng)
        self.bare = colour.copy()
        self.blink = -1.0

    def point(self, x: float, y: float) -> tuple[float, float, float]:
        """The place on the face that lies at (x, y) when seen from the front."""
        ring = int((y - TOP) * self.scale)
        return x, y, float(np.interp(x, self.x[ring, self.front], self.z[ring, self.front]))

    def mouth_outline(self, opening: float, spread: float) -> tuple[float, float, float]:
        """Half the mouth's width, and the heights of the inner edges of the lips at the middle."""
        looks = self.looks
        return looks.mouth_width * (1 + 0.16 * spread), looks.mouth_y - 0.018 * opening, looks.mouth_y + 0.115 * opening

    def pose(self, blink: float, opening: float, spread: float) -> None:
        if blink != self.blink:
            self.blink = blink
            self._paint_eyes(*self._wiped(-0.2, 0.2, self.front), blink)
        self._paint_mouth(
            *self._wiped(self.looks.mouth_y - 0.11, self.looks.mouth_y + 0.26, self.muzzle), opening, spread
        )

    def _wiped(self, top: float, bottom: float, part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rings = slice(int((top - TOP) * self.scale), int((bottom - TOP) * self.scale))
        self.surface.colour[rings, part] = self.bare[rings, part]
        return self.surface.colour[rings, part, :3], self.x[rings, part].copy(), self.y[rings]

    def _relief(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        looks, side = self.looks, np.abs(x)
        along = np.clip((y + 0.08) / (looks.nose_y + 0.08), 0, 1)
        ridge = along**1.25 * step(looks.nose_y + 0.055 - y, 0.13) * blob(x, 0, 0.055 + 0.035 * along, 1)
        return (
            looks.nose_depth * ridge
            + 0.055 * blob(side - 0.8 * looks.nose_width, y - looks.nose_y - 0.01, 0.045, 0.05)
            - 0.085 * blob(side - looks.eye_x + 0.04, y + 0.01, 0.17, 0.11)
            + 0.04 * blob(side - looks.eye_x, y, 0.1, 0.06)
            + 0.02 * blob(side - 0.25, y - looks.brow_y, 0.25, 0.08)
            + 0.035 * blob(side - 0.36, y - 0.27, 0.17, 0.17)
            + 0.05 * blob(x, y - looks.mouth_y, 0.2, 0.11)
            + 0.035 * blob(x, y - 0.88, 0.17, 0.09)
        )

    def _paint_face(self, face: np.ndarray, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        looks, side, skin = self.looks, np.abs(x), self.looks.skin
        shadow, below_nose = skin * (0.58, 0.46, 0.44), y - looks.nose_y
        blush = 0.4 * blob(side - 0.38, y - 0.3, 0.18, 0.16) + 0.3 * blob(x, below_nose, 0.09, 0.08)
        tint(face, skin * (1, 0.8, 0.78), blush)
        fold = side - looks.nose_width - 0.04 - 0.62 * below_nose
        creases = (
            0.36 * blob(side - looks.eye_x + 0.03, y + 0.015, 0.16, 0.085)
            + 0.3 * blob(x, below_nose - 0.085, 0.11, 0.028)
            + 0.3 * blob(side - looks.nose_width - 0.028, below_nose - 0.025, 0.017, 0.045)
            + rng.uniform(0.05, 0.22) * blob(fold, below_nose - 0.15, 0.028, 0.11)
        )
        tint(face, shadow, creases)
        tint(face, shadow * 0.4, 0.85 * blob(side - 0.58 * looks.nose_width, below_nose - 0.052, 0.03, 0.014))
        grain = clouds(rng, (110, 260), x.shape)
        jaw = step(y - looks.nose_y - 0.1 + 0.9 * np.maximum(side - 0.25, 0) - 0.5 * np.minimum(side, 0.25) ** 2, 0.09)
        jaw *= 1 - blob(x, y - looks.mouth_y - 0.04, 0.19, 0.08)
        tint(face, looks.hair, np.clip(looks.beard * jaw * (0.8 + 0.16 * grain), 0, 1))
        along = (side - looks.eye_x - 0.02) / 0.165
        off_brow = np.abs(y - looks.brow_y - looks.brow_arch * ((along - 0.2) ** 2 - 0.4))
        brow = step(looks.brow_weight * (1 - 0.45 * along) - off_brow, 0.028) * step(1 - np.abs(along), 0.35)
        tint(face, looks.hair * 0.65, np.clip(brow * (0.85 + 0.15 * grain), 0, 1))

    def _paint_eyes(self, face: np.ndarray, x: np.ndarray, y: np.ndarray, blink: float) -> None:
        looks, soft, size = self.looks, self.soft, self.looks.eye_size
        outward = np.abs(x) - looks.eye_x
        along, level = outward / (0.115 * size), y + looks.eye_slant * outward - 0.008
        almond, within = np.maximum(1 - along**2, 0) ** 0.8, step(1 - np.abs(along), 0.15)
        upper, lower = size * almond * (-0.048 + 0.072 * blink), size * almond * 0.028
        tint(face, looks.skin * 0.5, 0.45 * blob(along, level + size * (0.058 * almond + 0.02), 0.95, 0.011))
        radius = np.hypot(outward, y) / (0.05 * size)
        ball = np.empty_like(face)
        ball[:] = 0.9, 0.86, 0.83
        tint(ball, (0.75, 0.5, 0.46), step(np.abs(along) - 0.88, 0.5))
        tint(ball, looks.iris * 0.4, step(1 - radius, 16 * soft))
        tint(ball, looks.iris, step(0.8 - radius, 0.35))
        tint(ball, (0.02, 0.02, 0.02), step(0.42 - radius, 16 * soft))
        ball *= 1 - 0.5 * blob(0, level - upper, 1, 0.024)[..., None]
        tint(ball, (1.1, 1.1, 1.1), blob(outward * np.sign(x) + 0.015, y + 0.012, 0.01, 0.01))
        tint(face, ball, step(level - upper, soft) * step(lower - level, soft) * within)
        tint(face, (0.07, 0.05, 0.04), 0.9 * blob(0, level - upper + 0.003, 1, 0.01) * step(1.08 - np.abs(along), 0.3))
        tint(face, looks.skin * 0.45, 0.5 * blob(0, level - lower - 0.004, 1, 0.007) * within)
        if looks.glasses:
            lens = (np.abs(outward / 0.2) ** 3.2 + np.abs((y - 0.02) / 0.135) ** 3.2) ** (1 / 3.2)
            bar = step(0.011 - np.abs(y + 0.04), soft) * (lens > 1)
            tint(face, (0.09, 0.06, 0.05), np.maximum(step(0.065 - np.abs(lens - 1), 6 * soft), bar))

    def _paint_mouth(self, face: np.ndarray, x: np.ndarray, y: np.ndarray, opening: float, spread: float) -> None:
        looks, soft = self.looks, self.soft
        half_width, top, bottom = self.mouth_outline(opening, spread)
        along = x / half_width
        full, within = np.maximum(1 - along**2, 0), step(1 - np.abs(along), 0.14)
        corners = looks.mouth_y - 0.014 * np.minimum(along**2, 1.5)
        upper, lower = corners + (top - looks.mouth_y) * full**0.6, corners + (bottom - looks.mouth_y) * full**0.7
        bow = upper - 0.8 * looks.lip * full**0.9 * (1 - 0.25 * blob(along, 0, 0.15, 1))
        edge = lower + 1.1 * looks.lip * full**0.75
        lips = looks.skin * (0.88, 0.6, 0.64)
        tint(face, looks.skin * 0.55, 0.35 * blob(along, y - edge - 0.015, 0.6, 0.025))
        tint(face, lips * 0.84, step(y - bow, 1.5 * soft) * step(lower - y, soft) * within)
        tint(face, lips, step(y - lower, soft) * step(edge - y, 2 * soft) * within)
        tint(face, lips * 1.12 + 0.08, 0.5 * blob(along, y - lower - 0.5 * looks.lip, 0.4, 0.014))
        gap = step(y - upper + 0.005, soft) * step(lower - y + 0.005, soft) * step(1.06 - np.abs(along), 0.2)
        tint(face, (0.17, 0.05, 0.05), 0.92 * gap)
        teeth = step(upper + 0.032 * full - y, soft) * step(0.68 - np.abs(along), 0.4) * min(4 * opening, 1)
        tint(face, (0.88, 0.84, 0.76), gap * teeth * step(y - upper - 0.002, soft))
