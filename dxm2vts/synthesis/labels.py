"""Points, boxes and masks follow the person."""

from typing import Any

import numpy as np
from torch import Tensor

from dxm2vts.ops import warp
from dxm2vts.synthesis.geometry import frame_times, moves, person_views
from dxm2vts.synthesis.plan import extending
from dxm2vts.synthesis.record import Record


def move_points(record: Record, points: Any, times: Any) -> np.ndarray:
    """`points` (T or 1, K, 2) as (x, y), with pixel centres at whole numbers, at `times`: float64 (T, K, 2).

    Points that leave the picture keep their true coordinates.
    """
    onward = np.linalg.inv(person_views(record, np.asarray(times, np.float64)))
    return np.asarray(points, np.float64) @ onward[:, :2, :2].mT + onward[:, None, :2, 2]


def move_boxes(record: Record, boxes: Any, times: Any) -> np.ndarray:
    """The upright boxes around `boxes` (T or 1, K, 4), given as left, top, right, bottom edges: float64 (T, K, 4)."""
    boxes = np.asarray(boxes, np.float64)
    corners = boxes[..., [0, 1, 2, 1, 2, 3, 0, 3]].reshape(len(boxes), 4 * boxes.shape[1], 2)
    moved = move_points(record, corners - 0.5, times) + 0.5
    moved = moved.reshape(len(moved), boxes.shape[1], 4, 2)
    return np.concatenate([moved.min(2), moved.max(2)], -1)


def move_masks(record: Record, masks: Tensor, times: Any = None, soft: bool = False, keyed: bool = True) -> Tensor:
    """`masks` (T, ..., H, W). Labels take the nearest pixel; `soft` ones, uint8 or float32, are interpolated."""
    if not moves(record) or not masks.numel():
        return masks
    views = person_views(record, frame_times(len(masks), times=times))
    table = extending(views, record["size"]) if keyed else warp.views(views)
    planes = masks.reshape(len(masks), -1, *masks.shape[-2:])
    if soft:
        return warp.warp(planes.flatten(0, 1)[:, None], table.repeat(planes.shape[1], 0)).view(masks.shape)
    return warp.warp_labels(planes, table).view(masks.shape)
