"""Points, boxes and masks follow the person."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.ops import warp
from dxm2vts.synthesis.geometry import frame_times, moves, person_views
from dxm2vts.synthesis.layouts import mirror_order
from dxm2vts.synthesis.passes import person_table
from dxm2vts.synthesis.record import Record, tidies
from dxm2vts.synthesis.wisps import without_wisps


def move_points(record: Record, points: Any, times: Any) -> np.ndarray:
    """`points` (T or 1, K, 2) as (x, y), with pixel centres at whole numbers, at `times`: float64 (T, K, 2).

    Points that leave the picture keep their true coordinates. In a mirror, left and right ones change places.
    """
    moved = map_points(_onward(record, times), _as_double(points)).numpy()
    return moved[:, mirror_order(moved)] if record.get("mirror") else moved


def move_boxes(record: Record, boxes: Any, times: Any) -> np.ndarray:
    """The upright boxes around `boxes` (T or 1, K, 4), given as left, top, right, bottom edges: float64 (T, K, 4)."""
    return map_boxes(_onward(record, times), _as_double(boxes)).numpy()


def move_masks(record: Record, masks: Tensor, times: Any = None, soft: bool = False, keyed: bool = True) -> Tensor:
    """Labels (T, ..., H, W), each pixel taking its nearest; or, if `soft`, an alpha (T, H, W), interpolated."""
    if not moves(record) or not masks.numel():
        return masks
    times = frame_times(len(masks), times=times)
    if soft:
        return move_alpha([record], masks[None], times[None], keyed)[0]
    table = person_table([record], person_views(record, times), keyed)
    return warp.warp_labels(masks.reshape(len(masks), -1, *masks.shape[-2:]), table).view(masks.shape)


def move_alpha(records: Sequence[Record], alpha: Tensor, times: np.ndarray, keyed: bool) -> Tensor:
    """`alpha` (B, T, H, W) at `times` (B, T)."""
    views = np.concatenate([person_views(*clip) for clip in zip(records, times, strict=True)])
    planes, table = alpha.reshape(-1, 1, *alpha.shape[-2:]), person_table(records, views, keyed)
    if tidies(records[0]) and alpha.dtype == torch.uint8:
        [planes] = without_wisps([planes], table)
    return warp.warp(planes, table).view(alpha.shape)


def map_points(matrices: Tensor, points: Tensor) -> Tensor:
    """`points` (..., K, 2) through `matrices` (..., 3, 3)."""
    return points @ matrices[..., :2, :2].mT + matrices[..., None, :2, 2]


def map_boxes(matrices: Tensor, boxes: Tensor) -> Tensor:
    """`boxes` (..., K, 4) through `matrices` (..., 3, 3). Their edges lie half a pixel off the centres of pixels."""
    near, far = boxes.chunk(2, -1)
    middle = map_points(matrices, (near + far) / 2 - 0.5) + 0.5
    reach = (far - near) / 2 @ matrices[..., :2, :2].abs().mT
    return torch.cat([middle - reach, middle + reach], -1)


def _onward(record: Record, times: Any) -> Tensor:
    return torch.from_numpy(np.linalg.inv(person_views(record, np.asarray(times, np.float64))))


def _as_double(numbers: Any) -> Tensor:
    return torch.from_numpy(np.asarray(numbers).astype(np.float64))
