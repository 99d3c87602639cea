"""The usual layouts of a face's landmarks, each known by its number of points."""

from collections.abc import Sequence

import numpy as np

from dxm2vts.errors import InputError

# The lips in detectors' five points, iBUG's, WFLW's and MediaPipe's; other layouts of the mouth alone.
MOUTHS: dict[int, Sequence[int]] = {
    5: [3, 4],
    68: range(48, 68),
    98: range(76, 96),
    468: [0, 17, 61, 291],
    478: [0, 17, 61, 291],
}
MOUTHS |= {count: range(count) for count in (2, 4, 20)}

# The points whose means are the two eyes, the nose's tip and the mouth's corners.
_FIVE: dict[int, list[list[int]]] = {
    5: [[0], [1], [2], [3], [4]],
    68: [[36, 39], [42, 45], [30], [48], [54]],
    98: [[60, 64], [68, 72], [54], [76], [82]],
    **{count: [[33, 133], [362, 263], [1], [61], [291]] for count in (468, 478)},
}
# Runs of points, from the first to the last, that a mirror turns into the runs that begin at the third number.
_MIRRORED = {
    5: ((0, 1, 1), (3, 4, 4)),
    68: (
        (0, 16, 16),
        (17, 26, 26),
        (31, 35, 35),
        (36, 39, 45),
        (40, 41, 47),
        (48, 54, 54),
        (55, 59, 59),
        (60, 64, 64),
        (65, 67, 67),
    ),
    98: (
        *((0, 32, 32), (33, 37, 46), (38, 41, 50), (55, 59, 59), (60, 64, 72), (65, 67, 75)),
        *((76, 82, 82), (83, 87, 87), (88, 92, 92), (93, 95, 95), (96, 97, 97)),
    ),
}


def five_of(points: np.ndarray) -> np.ndarray | None:
    """What `find_face` would give for `points` (T, K, 2), if their layout is known."""
    parts = _FIVE.get(points.shape[1])
    return None if parts is None else np.stack([points[:, part].mean(1) for part in parts], 1)


def filled(points: np.ndarray) -> np.ndarray:
    """`points` (T, K, 2), with frames that hold a NaN interpolated from the others."""
    found, frames = np.isfinite(points).all((1, 2)), np.arange(len(points))
    if found.all():
        return points
    tracks = points[found].reshape(found.sum(), -1).T
    return np.stack([np.interp(frames, frames[found], track) for track in tracks], 1).reshape(points.shape)


def mirror_order(points: np.ndarray) -> np.ndarray:
    """The order in which mirrored `points` (N, K, 2) have left and right in their old places.

    Any other layout is paired by its own symmetry, which must be plain to see.
    """
    from scipy.optimize import linear_sum_assignment

    order, found = np.arange(points.shape[1]), points[np.isfinite(points).all((1, 2))] @ [1, 1j]
    if len(order) < 2 or not len(found):
        return order
    shape = (found - found.mean(1, keepdims=True)).mean(0)
    shape /= np.abs(shape).max() or 1
    images = -shape.conj() * np.exp(2j * np.radians([0, *range(-30, 31, 3)]))[:, None]  # about axes that lean

    def misfit(order: np.ndarray) -> float:
        return float(np.abs(images[:, order] - shape).mean(1).min())

    for first, last, start in _MIRRORED.get(len(order), ()):
        run, image = np.arange(first, last + 1), start - np.arange(last + 1 - first)
        order[run], order[image] = image, run
    if len(order) in _MIRRORED and misfit(order) < 0.4:
        return order
    order = min((linear_sum_assignment(np.abs(shape[:, None] - image) ** 2)[1] for image in images), key=misfit)
    if misfit(order) > 0.2:
        raise InputError(
            f"which of these {len(order)} points are left and right cannot be told, so they cannot be mirrored"
        )
    return order
