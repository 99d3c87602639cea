"""scikit-image's LBP cascade for frontal faces."""

import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade
from threadpoolctl import threadpool_limits


def largest_faces(pictures: np.ndarray) -> np.ndarray:
    """From grey float (N, h, w) in 0..1, boxes (N, 4) of 24 pixels or more as x1, y1, x2, y2; NaN where none."""
    margin = pictures.shape[1] // 8  # The detector's window is wider than a face.
    cascade, boxes = Cascade(lbp_frontal_face_cascade_filename()), np.full((len(pictures), 4), np.nan)
    # It merges overlapping boxes in the order found, which threads would make unrepeatable.
    with threadpool_limits(1, "openmp"):
        for box, picture in zip(boxes, pictures, strict=True):
            picture = np.pad(picture, margin, "edge")
            if found := cascade.detect_multi_scale(picture, 1.15, 1, (24, 24), picture.shape, min_neighbor_number=3):
                side, left, top = max((each["width"], each["c"], each["r"]) for each in found)
                box[:] = left, top, left + side, top + side
    return boxes - margin
