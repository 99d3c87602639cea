"""How far a frame's matte can be trusted, from its plate and from what was counted in its cells."""

import numpy as np
from numpy.typing import NDArray

from dxm2vts.masks.doubt import Doubt
from dxm2vts.ops.grid import CLEAR, DEEP
from dxm2vts.segmentation.plate import board
from dxm2vts.segmentation.plate.arrays import Bytes, Floats, Indices, Mask
from dxm2vts.segmentation.plate.model import SEEN, Plate

Trust = dict[Doubt, NDArray[np.floating]]


def trust_in(plate: Plate | None, gain: Floats, counts: Indices) -> Trust:
    """Under each cause of doubt, the confidence that it leaves to each frame of a scene."""
    if plate is None:
        return {Doubt.NO_BACKDROP: np.zeros(len(counts))}
    rows, columns = plate.state.shape
    seen, body = plate.state == SEEN, np.maximum(counts[:, board.BODY], 1)
    guessed = not seen.all()  # A photo of the backdrop may show anything.
    colour = plate.colour.reshape(-1, 3)[plate.probes].mean(0) * gain
    grey = guessed & (np.ptp(colour, axis=1) < 0.12 * colour.max(1) + 3)
    framing = counts[:, board.FRAMING] / (columns + 4 * rows / 3)

    clutter = _falling(counts[:, board.CLUTTER] / seen.size, 0.02, 0.1, 0.25)
    sides, ragged = counts[:, board.SIDES] / rows, counts[:, board.OUTLINE] > 5.5 * np.sqrt(body)
    ledges = counts[:, board.LEDGES] / columns * np.where(ragged | (sides > 0.1), 1, 0.4)
    furniture = ledges + 0.6 * sides + counts[:, board.CORNERS]
    # Dark hair is told from a dim backdrop by a few levels, which takes a plate that is mostly seen.
    dim = guessed & (colour.max(1) < 70) & (framing > 0)
    in_view = counts[:, board.BACKDROP] / seen.size / np.where(dim, 2.9, 1)
    # Clothes of the backdrop's colour go unseen. The signs are a loose head with an edge in the "backdrop" below it,
    # and before grey, where shading hides more, any loose head or parts that are nearly as grey.
    typical = plate.roughness[seen].mean()
    hem = np.count_nonzero(plate.roughness[rows * 3 // 4 :] > max(0.015, 3 * typical)) > rows / 3
    loose = (counts[:, board.BODY] > 0) & (counts[:, board.FLOOR] < 0.15 * np.sqrt(body))
    camouflage = np.maximum(grey * counts[:, board.CAMOUFLAGED] / body, 0.2 * (loose & (grey | (hem and guessed))))
    faint = counts[:, board.FAINT] / np.maximum(counts[:, board.OUTLINE], 1)
    return {
        Doubt.NO_BACKDROP: _falling(np.full(len(counts), guessed * typical), 0.04, 0.075, 0.15),
        Doubt.CLUTTER: np.minimum(clutter, _falling(furniture, 0.35, 0.58, 1.5)),
        Doubt.NOBODY: np.where((counts[:, board.BODY] > 0) | (clutter < 0.5), 1.0, 0.0),
        Doubt.LITTLE_BACKDROP: np.minimum(1 - _falling(in_view, 0, 0.15, 0.25), _falling(framing, 0.25, 0.5, 0.8)),
        Doubt.LOW_CONTRAST: np.minimum(_falling(faint, 0.02, 0.2, 0.6), _falling(camouflage, 0.02, 0.08, 0.3)),
    }


def trust_in_mask(person: Mask, labels: Bytes) -> Trust:
    """For another method's mask, given at one pixel of each cell: how little it contradicts the cells off the band."""
    wrong = np.count_nonzero(np.where(person, labels <= CLEAR, labels >= DEEP), axis=(1, 2)) / labels[0].size
    return {Doubt.MISFIT: _falling(wrong, 0.001, 0.01, 0.1)}


def verdict(trust: Trust) -> tuple[Floats, Bytes]:
    """Each frame's confidence, and its worst doubt."""
    table = np.stack(list(trust.values()))
    confidence = np.rint(table.min(0) * 255).astype(np.float32) / np.float32(255)
    return confidence, np.where(confidence > 0.9, Doubt.NONE, np.array(list(trust))[table.argmin(0)]).astype(np.uint8)


def _falling(measure: NDArray[np.floating], harmless: float, critical: float, hopeless: float) -> NDArray[np.floating]:
    return np.interp(measure, (harmless, critical, hopeless), (1, 0.5, 0))
