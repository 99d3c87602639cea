"""Making the frames."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.backend import cuda
from dxm2vts.backend.cpu import in_parallel
from dxm2vts.backend.modes import plainly
from dxm2vts.errors import InputError
from dxm2vts.masks.matte import Matte, MatteBatch
from dxm2vts.ops import warp
from dxm2vts.ops.blend import blend
from dxm2vts.ops.colour import grade
from dxm2vts.ops.framewise import upload
from dxm2vts.ops.planar import copy_of, empty
from dxm2vts.ops.rim import blend_cleanly
from dxm2vts.synthesis import light
from dxm2vts.synthesis.backgrounds import BackgroundPool
from dxm2vts.synthesis.geometry import frame_times
from dxm2vts.synthesis.likeness import as_noisy, as_sharp_as
from dxm2vts.synthesis.occlusion import Occluder
from dxm2vts.synthesis.passes import Pass, Passes, run
from dxm2vts.synthesis.pixels import as_bytes, check_frames, check_range, like, plain
from dxm2vts.synthesis.recipe import Recipe
from dxm2vts.synthesis.record import Record
from dxm2vts.synthesis.stretches import Memory, as_shown, holds, masked, shown
from dxm2vts.synthesis.wisps import without_wisps

_SLAB_PIXELS = 1 << 19  # On the CPU this many go through every pass before the next, while they are in the cache.


@plainly()
def composite(clip: Tensor, matte: Matte, background: Tensor) -> Tensor:
    """The person of `clip` (T, 3, H, W) or (3, H, W) over `background` (3, h, w) or (n, 3, h, w), like `clip`.

    The background fills the frame without stretching, and plays back and forth if it is the shorter.
    """
    check_frames(clip, "clip", "(T, 3, H, W) or (3, H, W)", dimensions=(3, 4))
    check_range(clip, "clip")
    if not isinstance(matte, Matte):
        raise InputError(f"matte: expected a Matte, from segment() or Matte(alpha), got {type(matte).__name__}")
    frames = plain(clip).reshape(-1, *clip.shape[-3:])
    matte.check(as_bytes(frames))
    pool = BackgroundPool(background)
    record = {"size": list(clip.shape[-2:]), "aspect": 1.0, "background": pool.names[0], "background_start": 0.0}
    scene = pool.frames(record, frame_times(len(frames)), clip.device)
    return apply(record, frames, matte, scene).view(clip.shape).as_subclass(type(clip))


def apply(
    record: Record,
    frames: Tensor,
    matte: Matte | None = None,
    background: Tensor | None = None,
    *,
    first: int = 0,
    times: Any = None,
    recipe: Recipe | None = None,
    memory: Memory | None = None,
) -> Tensor:
    """`frames` (T, C, H, W) as `record` says, with their `matte` over `background` (T or 1, 3, H, W) if given.

    They are the clip's frames from number `first`, shown at `times` seconds (by default, 25 a second). Any split of a
    clip into chunks gives the same result; where frames depend on earlier ones, pass one dict as `memory` each time.
    The `recipe` is needed only where it names a folder of occluders.
    """
    check_frames(frames, "frames", "(T, C, H, W)", dimensions=(4,), channels=(1, 3))
    mattes = None if matte is None else MatteBatch((matte,), max(len(matte), 1))
    backgrounds = None if background is None else [background]
    return apply_batch(
        [record], frames[None], mattes, backgrounds, first=[first], times=[times], recipe=recipe, memory=memory
    )[0]


def apply_batch(
    records: Sequence[Record],
    clips: Tensor,
    mattes: MatteBatch | None = None,
    backgrounds: Sequence[Tensor] | None = None,
    *,
    first: Sequence[int] | None = None,
    times: Sequence[Any] | None = None,
    recipe: Recipe | None = None,
    memory: Memory | None = None,
) -> Tensor:
    """`apply` for `clips` (B, T, C, H, W), each with its own record. On a GPU they share every launch."""
    count, length = clips.shape[:2]
    first = [0] * count if first is None else first
    times = [frame_times(length, start, None if times is None else times[i]) for i, start in enumerate(first)]
    _check(records, clips, mattes, backgrounds, times)
    if not clips.numel():
        return clips
    frames = plain(clips).flatten(0, 1)
    frames = frames if frames.dtype == torch.uint8 else frames.float()
    keyed = mattes is not None
    scenes = [as_bytes(plain(scene if scene.ndim == 4 else scene[None])) for scene in backgrounds or ()]
    occluders = [Occluder.of(record, moments, recipe) for record, moments in zip(records, times, strict=True)]
    if cuda.uses_cuda(frames):
        if count > 1 and scenes:
            scenes = [torch.cat([scene.expand(length, -1, -1, -1) for scene in scenes])]
        plan, runs = Passes(records, first, times, keyed), () if mattes is None else mattes.runs
        out = _render(plan, plan.on_frame(), slice(None), frames, runs, scenes[0] if scenes else None, occluders)
    else:
        plans = [Passes([record], [start], [t], keyed) for record, start, t in zip(records, first, times, strict=True)]
        each = [] if mattes is None else [*(mattes if count > 1 else mattes.runs)]
        out = _render_in_slabs(plans, frames, each, scenes, occluders)
    if any(map(is_sent, records)):
        clips_out = zip(records, out.view(clips.shape), times, first, strict=True)
        sent = [_sent(*clip, memory) for clip in clips_out]
        out = sent[0] if count == 1 else torch.cat(sent)
    return like(out, clips).view(clips.shape)


def is_sent(record: Record) -> bool:
    return holds(record) or "bit_rate" in record or bool(record.get("masked_time"))


def _sent(record: Record, frames: Tensor, times: np.ndarray, first: int, memory: Memory | None) -> Tensor:
    """What arrives of one clip's `frames` over a poor link."""
    if first and memory is None and (holds(record) or "bit_rate" in record):
        raise InputError("under this record, frames depend on earlier ones: pass one dict as `memory` with every chunk")
    memory = {} if memory is None else memory
    if "bit_rate" in record:
        from dxm2vts.media.link import Link

        link = memory["link"] = memory.get("link") or Link(frames.shape[3], frames.shape[2], record["bit_rate"])
        frames = like(upload(link(as_bytes(frames).numpy(force=True)), frames.device), frames)
    return as_seen(record, frames, times, first, memory, "frames")


def as_seen(record: Record, pictures: Tensor, times: np.ndarray, first: int, memory: Memory, name: str) -> Tensor:
    """`pictures` (T, ...), held where frames are dropped or frozen, and 0 where they are masked."""
    hidden = masked(record, times)
    if holds(record):
        pictures = as_shown(pictures, shown(record, times, first), memory, name)
    elif hidden.any():
        pictures = copy_of(pictures)
    for start, stop in np.flatnonzero(np.diff(hidden, prepend=False, append=False)).reshape(-1, 2).tolist():
        pictures[start:stop] = 0
    return pictures


def _render_in_slabs(
    plans: list[Passes], frames: Tensor, mattes: list[Matte], scenes: list[Tensor], occluders: list[Occluder | None]
) -> Tensor:
    length, on_frame = len(frames) // len(plans), [list(plan.on_frame()) for plan in plans]
    passes = len(mattes) + plans[0].changes_person + len(plans[0].on_person + plans[0].on_background + on_frame[0])
    if len(plans) == 1 and (passes <= 1 or len(frames) == 1):
        return _render(plans[0], on_frame[0], slice(None), frames, mattes, scenes[0] if scenes else None, occluders)
    out = empty(frames.shape, frames)
    target, slab = out.numpy(), max(1, _SLAB_PIXELS // (frames.shape[2] * frames.shape[3]))

    def work(start: int, stop: int) -> None:
        while start < stop:
            clip, offset = divmod(start, length)
            count = min(slab, stop - start, length - offset)
            span, scene = slice(offset, offset + count), scenes[clip] if scenes else None
            scene = scene[span] if scene is not None and len(scene) > 1 else scene
            matte, own = [mattes[clip][span]] if mattes else [], occluders[clip : clip + 1]
            part = _render(plans[clip], on_frame[clip], span, frames[start : start + count], matte, scene, own)
            target[start : start + count] = part.numpy()
            start += count

    in_parallel(work, len(frames))
    return out


def _render(
    plan: Passes,
    on_frame: Iterable[Pass],
    span: slice,
    source: Tensor,
    mattes: Sequence[Matte],
    scene: Tensor | None,
    occluders: Sequence[Occluder | None],
) -> Tensor:
    if scene is not None:
        frames = like(_compose(plan, span, as_bytes(source), mattes, scene), source)
    else:
        frames = run(plan.on_person, source if plan.grades is None else grade(source, plan.grades[span]), span)
        frames = frames if plan.views is None else warp.warp(frames, plan.views[span])
    if any(occluders):
        clips = zip(occluders, frames.chunk(len(occluders)), strict=True)
        parts = [occluder.over(clip, span, frames is not source) if occluder else clip for occluder, clip in clips]
        frames = parts[0] if len(parts) == 1 else torch.cat(parts)
    return run(on_frame, frames, span)


def _compose(plan: Passes, span: slice, frames: Tensor, mattes: Sequence[Matte], background: Tensor) -> Tensor:
    scene, alpha = (
        background.expand(frames.shape),
        mattes[0].alpha if len(mattes) == 1 else torch.cat([m.alpha for m in mattes]),
    )
    if (likeness := plan.likeness if frames.shape[3] > 4 else None) is not None:
        scene = as_sharp_as(scene, frames, alpha, likeness[span])
    scene = run(plan.on_background, scene, span)
    if likeness is not None:
        frames, scene = as_noisy(frames, alpha, scene, likeness[span], plan.grain[span])
    if not plan.changes_person:
        return _blend(frames, mattes, scene, plan.tidies)
    person = _blend(frames, mattes, None, plan.tidies)
    if plan.matching is not None and plan.grades is not None:
        grades, strengths = upload(plan.grades[span], frames.device), upload(plan.matching[span], frames.device)
        person = grade(person, light.matched(grades, strengths, background))
    elif plan.grades is not None:
        person = grade(person, plan.grades[span])
    views = warp.views(np.eye(3)[None].repeat(len(frames), 0)) if plan.views is None else plan.views[span]
    layers = [run(plan.on_person, layer, span) for layer in (person, alpha[:, None])]
    person, alpha = without_wisps(layers, views) if plan.tidies else layers
    return warp.place(person, alpha, scene, views)


def _blend(frames: Tensor, mattes: Sequence[Matte], background: Tensor | None, tidies: bool) -> Tensor:
    parts, start = [], 0
    for matte in mattes:
        span = slice(start, start := start + len(matte))
        behind = None if background is None else background[span]
        parts.append((blend_cleanly if tidies else blend)(frames[span], matte.alpha, matte.backdrop, behind))
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _check(
    records: Sequence[Record],
    clips: Tensor,
    mattes: MatteBatch | None,
    backgrounds: Sequence[Tensor] | None,
    times: Sequence[np.ndarray],
) -> None:
    """Shapes and devices only: looking at pixels would wait for the GPU."""
    check_frames(clips, "clips", "(B, T, C, H, W)", dimensions=(5,), channels=(1, 3) if mattes is None else (3,))
    count, length, _, *size = clips.shape
    if (mattes is None) != (backgrounds is None):
        raise InputError("expected a matte and a background together, or neither")
    if any(len(part) != count for part in (records, times, backgrounds) if part is not None):
        raise InputError(f"expected one record and background for each of the {count} clips")
    if len({record.get("version") for record in records}) > 1:
        raise InputError("expected records of one version in a batch")
    for record, moments in zip(records, times, strict=True):
        if list(record["size"]) != size:
            raise InputError(f"the record was drawn for frames of (H, W) = {record['size']}, not {size}")
        if moments.shape != (length,) or not np.isfinite(moments).all():
            raise InputError(f"times: expected {length} numbers of seconds, one for each frame, got {moments.shape}")
    if mattes is not None:
        check_mattes(mattes, count, length, size, clips.device)
    for scene in backgrounds or ():
        check_frames(scene, "background", "(T or 1, 3, H, W)", dimensions=(3, 4))
        if (
            list(scene.shape[-2:]) != size
            or scene.shape[:-3].numel() not in (1, length)
            or scene.device != clips.device
        ):
            raise InputError(
                f"background: expected ({length} or 1, 3, {size[0]}, {size[1]}) on {clips.device}, "
                f"got {tuple(scene.shape)} on {scene.device}"
            )


def check_mattes(
    mattes: MatteBatch, count: int, length: int, size: Sequence[int], device: torch.device | None = None
) -> None:
    if device not in (None, mattes.device):
        raise InputError(f"matte: expected it on {device} like the clip, got {mattes.device}; use matte.to()")
    found = (sum(map(len, mattes.runs)), *mattes.runs[0].alpha.shape[1:])
    if found != (count * length, *size) or (length and mattes.frames != length):
        raise InputError(f"matte: expected (frames, H, W) = {(count * length, *size)} like the clip, got {found}")
