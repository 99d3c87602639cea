"""How far a frame's matte can be trusted, from what was counted in its cells."""

import numpy as np
from numpy.typing import NDArray

from dxm2vts.masks.doubt import Doubt
from dxm2vts.ops.grid import CLEAR, DEEP
from dxm2vts.segmentation.plate import board
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices, Mask


Verdict = tuple[Floats, Bytes]  # each frame's confidence, and its worst doubt
Trust = dict[Doubt, NDArray[np.floating]]


def judge(counts: Indices, shape: tuple[int, int], colours: Floats) -> Verdict:
    """`colours` (T, 3) is each frame's mean backdrop, or NaN where nothing about it had to be guessed."""
    return _worst(_trust(counts, shape, colours))


def judge_mask(person: Mask, labels: Bytes, counts: Indices, colours: Floats) -> Verdict:
    """Also doubt a mask, given at one pixel of each cell, that contradicts the cells outside the band."""
    wrong = np.count_nonzero(np.where(person, labels <= CLEAR, labels >= DEEP), axis=(1, 2)) / labels[0].size
    misfit = np.interp(wrong, (0.001, 0.01, 0.1), (1, 0.5, 0))
    return _worst({**_trust(counts, labels.shape[1:], colours), Doubt.MISFIT: misfit})


def _trust(counts: Indices, shape: tuple[int, ...], colours: Floats) -> Trust:
    """Every measure is scaled so that 0.5 is where mattes go wrong."""
    rows, columns = shape
    share = counts / (rows * columns)
    faint = counts[:, board.FAINT] / np.maximum(counts[:, board.OUTLINE], 1)
    framing = counts[:, board.FRAMING] / (columns + 4 * rows / 3)
    clutter = np.interp(share[:, board.CLUTTER], (0.02, 0.1, 0.25), (1, 0.5, 0))
    brightest = colours.max(1)
    grey, dim = np.ptp(colours, axis=1) < 0.12 * brightest + 3, brightest < 70
    # Before grey, whatever part of the person is as grey goes unseen: the signs are parts nearly so, or a loose head.
    camouflaged = counts[:, board.CAMOUFLAGED] / np.maximum(counts[:, board.BODY], 1)
    floats = (counts[:, board.BODY] > 0) & (counts[:, board.FLOOR] < 0.15 * np.sqrt(counts[:, board.BODY]))
    distinct = np.where(grey, np.where(floats, 0.3, np.interp(camouflaged, (0.02, 0.08, 0.3), (1, 0.5, 0))), 1)
    return {
        Doubt.NO_BACKDROP: np.where(counts[:, board.BACKDROP] > 0, 1, 0),
        Doubt.CLUTTER: np.where(counts[:, board.CORNERS] > 0, np.minimum(clutter, 0.3), clutter),
        Doubt.NOBODY: np.where((counts[:, board.BODY] > 0) | (clutter < 0.5), 1, 0),
        Doubt.LITTLE_BACKDROP: np.minimum(
            # Dark hair is told from a dim backdrop by a few levels, which takes a plate that is mostly seen.
            np.interp(share[:, board.BACKDROP] / np.where(dim, 3, 1), (0, 0.15, 0.25), (0, 0.5, 1)),
            np.interp(framing, (0.25, 0.5, 0.8), (1, 0.5, 0)),
        ),
        Doubt.LOW_CONTRAST: np.minimum(np.interp(faint, (0.02, 0.2, 0.6), (1, 0.5, 0)), distinct),
    }


def _worst(trust: Trust) -> Verdict:
    table = np.stack(list(trust.values()))
    confidence = (np.rint(table.min(0) * 255) / 255).astype(np.float32)
    return confidence, np.where(confidence > 0.9, Doubt.NONE, np.array(list(trust))[table.argmin(0)]).astype(np.uint8)
