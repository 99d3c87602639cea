"""A record applied to all that a clip has: frames, matte, points and sound."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from dxm2vts.masks.matte import Matte, MatteBatch
from dxm2vts.synthesis.audio import sound_of
from dxm2vts.synthesis.backgrounds import BackgroundPool
from dxm2vts.synthesis.labels import move_boxes, move_masks, move_points
from dxm2vts.synthesis.occlusion import Occluder, anchored
from dxm2vts.synthesis.pixels import as_bytes
from dxm2vts.synthesis.recipe import Recipe
from dxm2vts.synthesis.record import Record, applied, needs_face
from dxm2vts.synthesis.render import apply_batch, as_seen
from dxm2vts.synthesis.stretches import Memory, as_shown, holds, masked, shown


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
    visible: dict[str, np.ndarray] = field(default_factory=dict)  # in a result: bool (T, K) for each of `points`
    memory: Memory | None = None  # one dict for all the stretches of a clip under one record


def synthesise(
    record: Record, take: Take, pool: BackgroundPool | None, recipe: Recipe | None = None, move_matte: bool = False
) -> tuple[Take, Record]:
    """`take` as `record` says, and the record of what was applied. Without a `pool`, whole frames are distorted.

    The result has a matte only with `move_matte`. The `recipe` holds the folders and voices that the record names.

    >>> record = draw("call", 0, "clip", clip.shape[2:], backgrounds=pool)
    >>> result, applied = synthesise(record, Take(clip, times, matte), pool)
    """
    matte, keyed, times, first = take.matte, pool is not None, take.times, take.first
    record, memory = with_face(record, take.frames, times, take.face), {} if take.memory is None else take.memory
    mattes = MatteBatch((matte,), len(matte)) if matte is not None and keyed else None
    [frames] = synthesise_frames([record], take.frames[None], mattes, pool, [times], recipe, [first], take.memory)
    occluder = Occluder.of(record, times, recipe) if take.points or move_matte else None
    if matte is not None and move_matte:
        alpha = move_masks(record, matte.alpha, times, soft=True, keyed=keyed)
        matte = matte.moved(
            as_seen(record, occluder.behind(alpha) if occluder else alpha, times, first, memory, "alpha")
        )

    def held(values: np.ndarray, name: str) -> np.ndarray:
        return as_shown(values, shown(record, times, first), memory, name) if holds(record) else values

    points = {name: move_points(record, given, times) for name, given in take.points.items()}
    visible = {name: held(in_sight(record, moved, occluder), f"{name}?") for name, moved in points.items()}
    sound, unheard = sound_of(record, take.sound, take.sample_rate, pool, recipe)
    result = replace(
        take,
        frames=frames,
        matte=matte if move_matte else None,
        points={name: held(moved, f"points {name}") for name, moved in points.items()},
        boxes={name: held(move_boxes(record, given, times), f"boxes {name}") for name, given in take.boxes.items()},
        visible={name: seen & ~masked(record, times)[:, None] for name, seen in visible.items()},
        sound=sound,
    )
    return result, applied(record, scene=keyed, without=unheard)


def with_face(record: Record, frames: Tensor, times: np.ndarray, face: np.ndarray | None = None) -> Record:
    """`record`, knowing where the face of a whole clip is if it hides it. The face is found if it is not given."""
    if needs_face(record) and face is None:
        from dxm2vts.models.face import find_face

        face = find_face(as_bytes(frames).expand(-1, 3, -1, -1)).points.numpy(force=True)
    return record if face is None else anchored(record, np.asarray(face), times)


def in_sight(record: Record, points: np.ndarray, occluder: Occluder | None) -> np.ndarray:
    """bool (T, K): which of the moved `points` lie in the picture, and behind nothing."""
    inside = ((points >= -0.5) & (points < np.array(record["size"][::-1]) - 0.5)).all(2)
    return inside & ~occluder.hides(points) if occluder else inside


def synthesise_frames(
    records: Sequence[Record],
    clips: Tensor,
    mattes: MatteBatch | None,
    pool: BackgroundPool | None,
    times: Sequence[np.ndarray],
    recipe: Recipe | None,
    first: Sequence[int] | None = None,
    memory: Memory | None = None,
) -> Tensor:
    """The frames alone, of a batch (B, T, C, H, W)."""
    scenes = None if pool is None else [pool.frames(*one, clips.device) for one in zip(records, times, strict=True)]
    return apply_batch(records, clips, mattes, scenes, first=first, times=times, recipe=recipe, memory=memory)
