"""How far a frame's matte can be trusted, from what was counted in its cells."""

import numpy as np
from numpy.typing import NDArray

from dxm2vts.masks.doubt import Doubt
from dxm2vts.ops.grid import CLEAR, DEEP
from dxm2vts.segmentation.plate import cells


Verdict = tuple[NDArray[np.float32], NDArray[np.uint8]]  # each frame's confidence, and its worst doubt
Trust = dict[Doubt, NDArray[np.floating]]


def judge(counts: NDArray[np.int32], shape: tuple[int, int]) -> Verdict:
    return _worst(_trust(counts, shape))


def judge_mask(person: NDArray[np.bool_], labels: NDArray[np.uint8], counts: NDArray[np.int32]) -> Verdict:
    """Also doubt a mask, given at one pixel of each cell, that contradicts the cells outside the band."""
    wrong = np.count_nonzero(np.where(person, labels <= CLEAR, labels >= DEEP), axis=(1, 2)) / labels[0].size
    misfit = np.interp(wrong, (0.001, 0.01, 0.1), (1, 0.5, 0))
    return _worst({**_trust(counts, labels.shape[1:]), Doubt.MISFIT: misfit})


def _trust(counts: NDArray[np.int32], shape: tuple[int, ...]) -> Trust:
    """Every measure is scaled so that 0.5 is where mattes go wrong."""
    rows, columns = shape
    share = counts / (rows * columns)
    faint = counts[:, cells.FAINT_CELLS] / np.maximum(counts[:, cells.OUTLINE_CELLS], 1)
    framing = counts[:, cells.FRAMING_CELLS] / (columns + 4 * rows / 3)
    clutter = np.interp(share[:, cells.CLUTTER_CELLS], (0.02, 0.1, 0.25), (1, 0.5, 0))
    return {
        Doubt.NO_BACKDROP: np.where(counts[:, cells.BACKDROP_CELLS] > 0, 1, 0),
        Doubt.CLUTTER: clutter,
        Doubt.NOBODY: np.where((counts[:, cells.BODY_CELLS] > 0) | (clutter < 0.5), 1, 0),
        Doubt.LITTLE_BACKDROP: np.minimum(
            np.interp(share[:, cells.BACKDROP_CELLS], (0, 0.15, 0.3), (0, 0.5, 1)),
            np.interp(framing, (0.25, 0.5, 0.8), (1, 0.5, 0)),
        ),
        Doubt.LOW_CONTRAST: np.interp(faint, (0.02, 0.2, 0.6), (1, 0.5, 0)),
    }


def _worst(trust: Trust) -> Verdict:
    table = np.stack(list(trust.values()))
    confidence = (np.rint(table.min(0) * 255) / 255).astype(np.float32)
    return confidence, np.where(confidence > 0.9, Doubt.NONE, np.array(list(trust))[table.argmin(0)]).astype(np.uint8)
