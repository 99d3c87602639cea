"""A sample's boxes, keypoints, masks and mattes follow the person."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import convert_bounding_box_format
from torchvision.tv_tensors import BoundingBoxes, BoundingBoxFormat, KeyPoints, Mask

from dxm2vts.errors import InputError, warn
from dxm2vts.masks.matte import Matte, MatteBatch
from dxm2vts.ops.framewise import upload
from dxm2vts.synthesis.geometry import camera_moves, moves, person_views, value
from dxm2vts.synthesis.labels import map_boxes, map_points, move_alpha, move_masks, move_points
from dxm2vts.synthesis.layouts import mirror_order
from dxm2vts.synthesis.occlusion import Occluder
from dxm2vts.synthesis.recipe import Recipe
from dxm2vts.synthesis.record import Record
from dxm2vts.synthesis.render import as_seen, check_mattes
from dxm2vts.synthesis.stretches import as_shown, holds, masked, shown
from dxm2vts.synthesis.take import in_sight
from dxm2vts.transforms.inputs import Inputs

_POINT_KEYS = re.compile("landmarks?|key_?points|points|crop", re.IGNORECASE).fullmatch
_MASK_KEYS = re.compile("masks?|segmentation", re.IGNORECASE).fullmatch
_NOT_PLACES = ("times", "words", "audio", "matte", "visible")


def follow(inputs: Inputs, records: Sequence[Record], times: np.ndarray, keyed: bool, recipe: Recipe) -> list[Any]:
    """The leaves, moved. A batch's labels are one tensor that divides evenly among the clips, or one for each."""
    if not any(moves(record) or _hides(record) for record in records):
        return inputs.leaves
    leaves, size = list(inputs.leaves), tuple(records[0]["size"])
    bare = [
        i for i, leaf in enumerate(leaves) if type(leaf) in (Tensor, np.ndarray) and leaf.ndim > 1 and i != inputs.place
    ]
    for place, name in zip(bare, np.array(inputs.names())[bare].tolist() if bare else (), strict=True):
        leaves[place] = _typed(leaves[place], name, size)
    for kind, move in ((BoundingBoxes, _boxes), (KeyPoints, _points), (Mask, _masks), (Matte | MatteBatch, _mattes)):
        places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, kind)]
        listed = len(places) == len(records) and not any(_leads_with(leaves[i], times.shape) for i in places)
        for clip, place in enumerate(places):
            own = slice(clip, clip + 1) if listed else slice(None)
            leaves[place] = move(leaves[place], records[own], times[own], keyed)
            if any(map(_hides, records)):
                leaves[place] = _as_seen(leaves[place], records[own], times[own], recipe)
    for place in bare:
        if leaves[place] is not (given := inputs.leaves[place]):
            leaves[place] = leaves[place].as_subclass(Tensor) if isinstance(given, Tensor) else leaves[place].numpy()
    points, visible = inputs.fields.get("landmarks"), inputs.fields.get("visible")
    if isinstance(points, Tensor) and isinstance(visible, Tensor) and visible.shape == points.shape[:-1]:
        place = next(i for i, leaf in enumerate(inputs.leaves) if leaf is visible)
        leaves[place] = _still_visible(visible, points, records, times, recipe)
    return leaves


def _still_visible(
    visible: Tensor, points: Tensor, records: Sequence[Record], times: np.ndarray, recipe: Recipe
) -> Tensor:
    """Which of the `points` that were `visible` are so once moved. One set for a whole clip must be so throughout."""
    before = points.double().numpy(force=True).reshape(len(records), -1, *points.shape[-2:])
    clips = []
    for record, own, was, moments in zip(
        records, before, visible.numpy(force=True).reshape(before.shape[:3]), times, strict=True
    ):
        moved = move_points(record, own, moments)
        was = was[:, mirror_order(own * [-1, 1])] if record.get("mirror") else was
        seen = (in_sight(record, moved, Occluder.of(record, moments, recipe)) & (was > 0))[shown(record, moments)]
        clips.append((seen & ~masked(record, moments)[:, None]).reshape(len(was), -1, was.shape[1]).all(1))
    return upload(np.stack(clips), visible.device).view(visible.shape).to(visible.dtype)


def _typed(label: Any, name: str, size: tuple[int, ...]) -> Any:
    """A plain tensor, such as `.cuda()` makes of torchvision's types, is known by its key."""
    if _POINT_KEYS(name) and label.shape[-1] == 2:
        return KeyPoints(label, canvas_size=size)
    if _MASK_KEYS(name) and label.shape[-2:] == size:
        return Mask(label)
    if _POINT_KEYS(name) or "box" in name.lower():
        raise InputError(f"{name}: cannot be moved as it is; give KeyPoints of x and y, or BoundingBoxes with a format")
    if name not in _NOT_PLACES and (label.shape[-2:] == size or label.shape[-1] in (2, 4)):
        warn(
            f"{name or 'a tensor'} {tuple(label.shape)} stays as it is while the person moves; tv_tensors would follow"
        )
    return label


def _hides(record: Record) -> bool:
    return holds(record) or bool(record.get("occlusion") or record.get("masked_time"))


def _as_seen(label: Any, records: Sequence[Record], times: np.ndarray, recipe: Recipe) -> Any:
    """Labels that have a row for each frame are held with the frames, and masks lose what is hidden."""
    is_matte = isinstance(label, Matte | MatteBatch)
    values, tail = label.alpha if is_matte else label.as_subclass(Tensor), 1 if isinstance(label, BoundingBoxes) else 2
    if values.shape[:-tail].numel() % times.size or not values.numel():
        return label
    clips = []
    for record, clip, moments in zip(
        records, values.reshape(*times.shape, -1, *values.shape[-tail:]), times, strict=True
    ):
        if isinstance(label, KeyPoints | BoundingBoxes):
            clips.append(as_shown(clip, shown(record, moments), {}, ""))
            continue
        if occluder := Occluder.of(record, moments, recipe):
            seen = occluder.behind(clip[:, 0] if is_matte else torch.full_like(clip[:, 0], 255, dtype=torch.uint8))[
                :, None
            ]
            clip = seen if is_matte else clip * (seen > 127)
        clips.append(as_seen(record, clip, moments, 0, {}, ""))
    result = torch.stack(clips).view(values.shape)
    return label.moved(result) if is_matte else tv_tensors.wrap(result, like=label)


def _leads_with(label: Any, shape: tuple[int, ...]) -> bool:
    return isinstance(label, MatteBatch) or (isinstance(label, KeyPoints | Mask) and label.shape[:-2] == shape)


def _by_frame(label: Tensor, tail: tuple[int, ...], records: Sequence[Record], times: np.ndarray) -> Tensor:
    """(B, T or 1, K, *tail). One set of labels serves a whole clip unless the camera moves."""
    count, length = times.shape
    changing = any(camera_moves(record) and value(record, "tracking") < 1 for record in records)
    frames, rows = length if changing else 1, label.shape[: label.ndim - len(tail)].numel()
    lead = tuple(n for n in (count, frames) if n > 1)
    found = tuple(n for n in label.shape[: label.ndim - len(tail)] if n > 1)[: len(lead)]
    # Boxes can only be a flat list.
    if rows % (count * frames) or (rows and found != lead and not isinstance(label, BoundingBoxes)):
        raise InputError(
            f"{type(label).__name__}: expected a set for each of {count} clips"
            + (f" and, since the camera moves, for each of their {length} frames" if changing else "")
            + f", got {tuple(label.shape)}"
        )
    return label.as_subclass(Tensor).reshape(count, frames, rows // (count * frames), *tail)


def _onward(label: Tensor, records: Sequence[Record], times: np.ndarray) -> Tensor:
    views = [person_views(record, moments[: label.shape[1]]) for record, moments in zip(records, times, strict=True)]
    return upload(np.linalg.inv(np.stack(views)), label.device)


def _as_float(moved: Tensor, label: Tensor) -> Tensor:
    """Whole numbers could not hold where a label went."""
    return moved.reshape(label.shape).to(label.dtype if label.is_floating_point() else torch.float32)


def _points(points: KeyPoints, records: Sequence[Record], times: np.ndarray, keyed: bool) -> KeyPoints:
    rows = _by_frame(points, (2,), records, times).double()
    moved = map_points(_onward(rows, records, times), rows).reshape(len(records), -1, *points.shape[-2:])
    for clip, record in enumerate(records):
        if record.get("mirror"):  # Telling left from right needs a look at them.
            moved[clip] = moved[clip].index_select(1, upload(mirror_order(moved[clip].numpy(force=True)), moved.device))
    return tv_tensors.wrap(_as_float(moved, points), like=points)


def _boxes(boxes: BoundingBoxes, records: Sequence[Record], times: np.ndarray, keyed: bool) -> BoundingBoxes:
    rotated = boxes.shape[-1] != 4
    corners = BoundingBoxFormat.XYXYXYXY if rotated else BoundingBoxFormat.XYXY
    rows = _by_frame(boxes, boxes.shape[-1:], records, times).double()
    rows, onward = convert_bounding_box_format(rows, boxes.format, corners), _onward(rows, records, times)
    if rotated:
        moved = (map_points(onward, rows.unflatten(-1, (4, 2)).flatten(2, 3) - 0.5) + 0.5).reshape(rows.shape)
    else:
        moved = map_boxes(onward, rows)
    return tv_tensors.wrap(_as_float(convert_bounding_box_format(moved, corners, boxes.format), boxes), like=boxes)


def _masks(masks: Mask, records: Sequence[Record], times: np.ndarray, keyed: bool) -> Mask:
    size = tuple(records[0]["size"])
    if masks.shape[-2:] != size:
        raise InputError(f"Mask: expected (..., {size[0]}, {size[1]}) like the clip, got {tuple(masks.shape)}")
    rows = _by_frame(masks, size, records, times)
    moved = [
        move_masks(record, clip, moments[: len(clip)], keyed=keyed)
        for record, clip, moments in zip(records, rows, times, strict=True)
    ]
    return tv_tensors.wrap(torch.stack(moved).view(masks.shape), like=masks)


def _mattes(matte: Matte | MatteBatch, records: Sequence[Record], times: np.ndarray, keyed: bool) -> Any:
    batch = matte if isinstance(matte, MatteBatch) else MatteBatch((matte,), times.shape[1])
    check_mattes(batch, len(times), times.shape[1], records[0]["size"])
    moved = batch.moved(move_alpha(records, batch.alpha, times, keyed))
    return moved if isinstance(matte, MatteBatch) else moved.runs[0]
