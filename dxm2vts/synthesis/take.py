"""A record applied to all that a clip has: frames, matte, points and sound."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from dxm2vts.masks.matte import Matte, MatteBatch
from dxm2vts.synthesis.audio import mix_audio
from dxm2vts.synthesis.backgrounds import BackgroundPool
from dxm2vts.synthesis.labels import move_boxes, move_masks, move_points
from dxm2vts.synthesis.recipe import Recipe
from dxm2vts.synthesis.record import Record, applied
from dxm2vts.synthesis.render import apply_batch


@dataclass(frozen=True)
class Take:
    """A clip, or a stretch of one from frame number `first`."""

    frames: Tensor  # (T, C, H, W)
    times: np.ndarray  # (T,), in seconds
    matte: Matte | None = None
    first: int = 0
    points: dict[str, np.ndarray] = field(default_factory=dict)  # each (T or 1, K, 2)
    sound: Tensor | None = None  # float (channels, N)
    sample_rate: int = 0
    boxes: dict[str, np.ndarray] = field(default_factory=dict)  # each (T or 1, K, 4), by their corners
    face: np.ndarray | None = None  # (T, 5, 2) from `find_face`, where the record `needs_face`


def synthesise(
    record: Record, take: Take, pool: BackgroundPool | None, recipe: Recipe | None = None, move_matte: bool = False
) -> tuple[Take, Record]:
    """`take` as `record` says, and the record of what was applied. Without a `pool`, whole frames are distorted."""
    matte, keyed = take.matte, pool is not None
    mattes = MatteBatch((matte,), len(matte)) if matte is not None and keyed else None
    [frames] = synthesise_frames([record], take.frames[None], mattes, pool, [take.times], [take.first])
    if matte is not None and move_matte:
        matte = matte.moved(move_masks(record, matte.alpha, take.times, soft=True, keyed=keyed))
    points = {name: move_points(record, given, take.times) for name, given in take.points.items()}
    boxes = {name: move_boxes(record, given, take.times) for name, given in take.boxes.items()}
    sound = None if take.sound is None else mix_audio(record, take.sound, take.sample_rate, pool, recipe)
    result = replace(take, frames=frames, matte=matte if move_matte else None, points=points, boxes=boxes, sound=sound)
    return result, applied(record, scene=keyed, noise=sound is not take.sound)


def synthesise_frames(
    records: Sequence[Record],
    clips: Tensor,
    mattes: MatteBatch | None,
    pool: BackgroundPool | None,
    times: Sequence[np.ndarray],
    first: Sequence[int] | None = None,
) -> Tensor:
    """The frames alone, of a batch (B, T, C, H, W)."""
    scenes = None if pool is None else [pool.frames(*one, clips.device) for one in zip(records, times, strict=True)]
    return apply_batch(records, clips, mattes, scenes, first=first, times=times)
