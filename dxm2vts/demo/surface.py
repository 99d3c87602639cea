"""Solids made of horizontal rings, and how they are turned, lit and drawn."""

from dataclasses import dataclass

import numpy as np

from dxm2vts.backend.cpu import kernel


@dataclass(frozen=True)
class Surface:
    """Every array is (rings, points round a ring, ...), with one ring for each row of pixels."""

    shape: np.ndarray  # x and z in pixels, then the normal; z points at the camera
    colour: np.ndarray  # red, green, blue, opacity, gloss

    @staticmethod
    def through(x: np.ndarray, y: np.ndarray, z: np.ndarray, scale: float) -> "Surface":
        (x_down, x_round), (z_down, z_round) = np.gradient(x), np.gradient(z)
        y_down = np.gradient(y, axis=0)
        normal = np.stack([-z_round * y_down, z_round * x_down - x_round * z_down, x_round * y_down])
        normal /= np.sqrt((normal**2).sum(0)) + 1e-12
        shape = np.stack([x * scale, z * scale, *normal], axis=-1, dtype=np.float32)
        return Surface(shape, np.ones((*x.shape, 5), np.float32))

    def draw(
        self, canvas: np.ndarray, rings: np.ndarray, axis: np.ndarray, yaw: float, light: np.ndarray, far: bool = False
    ) -> None:
        """Lay the near side, or the inside of the far one, over premultiplied RGBA.

        Row `i` shows ring `rings[i]`, turned by `yaw` about column `axis[i]`.
        """
        _draw(self.shape, self.colour, canvas, rings.astype(np.int32), axis.astype(np.float32), float(yaw), light, far)


@kernel
def _draw(
    shape: np.ndarray,
    colour: np.ndarray,
    canvas: np.ndarray,
    rings: np.ndarray,
    axis: np.ndarray,
    yaw: float,
    light: np.ndarray,
    far: bool,
) -> None:
    cos, sin = np.cos(yaw), np.sin(yaw)
    width = canvas.shape[1]
    nearest, seen = np.empty(width, np.float32), np.empty(width, np.float32)
    halfway = 1 / np.sqrt(2 + 2 * light[2])
    for row in range(len(canvas)):
        if not 0 <= rings[row] < len(shape):
            continue
        ring, paint = shape[rings[row]], colour[rings[row]]
        nearest[:] = -1e9
        end = axis[row] + ring[0, 0] * cos + ring[0, 1] * sin
        for point in range(len(ring) - 1):
            start, end = end, axis[row] + ring[point + 1, 0] * cos + ring[point + 1, 1] * sin
            if (end < start) != far or end == start:
                continue
            depth = ring[point, 1] * cos - ring[point, 0] * sin
            for x in range(max(int(min(start, end)) + 1, 0), min(int(max(start, end)) + 1, width)):
                if depth > nearest[x]:
                    nearest[x], seen[x] = depth, point + (x - start) / (end - start)
        for x in range(width):
            if nearest[x] < -1e8:
                continue
            left = np.uint32(min(int(seen[x]), len(ring) - 2))
            share = seen[x] - np.float32(left)
            opacity = paint[left, 3] + share * (paint[left + 1, 3] - paint[left, 3])
            if opacity == 0:
                continue
            across, down = ring[left, 2] * cos + ring[left, 4] * sin, ring[left, 3]
            facing = ring[left, 4] * cos - ring[left, 2] * sin
            lit = across * light[0] + down * light[1] + facing * light[2]
            shade = 0.4 if far else 0.36 + 0.14 * facing + 0.56 * max(lit + 0.15, 0.0) / 1.15
            shine = 0.0 if far else paint[left, 4] * max((lit + facing) * halfway, 0.0) ** 24
            pixel = canvas[row, x]
            for channel in range(3):
                value = paint[left, channel] + share * (paint[left + 1, channel] - paint[left, channel])
                pixel[channel] += opacity * (255 * min(value * shade + shine, 1.0) - pixel[channel]) + 0.5
            pixel[3] += opacity * (255.0 - pixel[3]) + 0.5
