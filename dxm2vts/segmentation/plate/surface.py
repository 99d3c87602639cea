"""Continue what is known on some cells across all the others."""

from functools import lru_cache

import cv2
import numpy as np

from dxm2vts.segmentation.plate.arrays import Floats, Mask


class Surface:
    """Least-squares polynomials in x and y through the `known` cells."""

    def __init__(self, known: Mask, degree: int) -> None:
        self._basis = _basis(*known.shape, degree)
        self._known = np.flatnonzero(known)[:: int(known.sum()) // 600 + 1]

    def fit(self, values: Floats) -> Floats:
        terms = self._basis[self._known].astype(np.float64)
        # The ridge keeps the surface level where the known cells leave it free.
        ridge = np.diag([1e-6] + [1e-3 * len(terms) + 1e-6] * (terms.shape[1] - 1))
        weights = np.linalg.solve(terms.T @ terms + ridge, terms.T @ values.reshape(-1, 3)[self._known])
        return (self._basis @ weights.astype(np.float32)).reshape(values.shape)


@lru_cache(maxsize=16)
def _basis(rows: int, columns: int, degree: int) -> Floats:
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    terms = [x**i * y ** (total - i) for total in range(degree + 1) for i in range(total + 1)]
    return np.stack(terms, -1).reshape(rows * columns, -1).astype(np.float32)


def fill(values: Floats, known: Mask) -> Floats:
    """`values` (h, w, 3), with every cell that is not `known` interpolated from the nearest ones that are."""
    weight = known.astype(np.float32)[..., None]
    return np.ascontiguousarray(_pulled(np.concatenate([values * weight, weight], -1))[..., :3])


def _pulled(weighted: Floats) -> Floats:
    rows, columns = weighted.shape[:2]
    weight = weighted[..., 3:]
    if max(rows, columns) <= 1:
        return np.divide(weighted, np.maximum(weight, 1e-9))
    coarse = np.asarray(cv2.pyrDown(weighted), np.float32)
    coarse /= np.maximum(coarse[..., 3:], 0.3)
    return weighted + (1 - weight) * cv2.pyrUp(_pulled(coarse))[:rows, :columns]
