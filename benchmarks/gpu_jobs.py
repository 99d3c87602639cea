"""What `gpu_check.py` times: public calls on 720x576 frames that are already on the device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

import dxm2vts
from benchmarks.augmenters import damascene, kornia, synthesis_alone, torchvision
from benchmarks.footage import Footage, Shape
from dxm2vts import demo
from dxm2vts.models import checkpoint
from dxm2vts.models.backbone import SHAPES, Backbone
from dxm2vts.models.person import LAYERS, patch_features

Run = Callable[[], object]


@dataclass(frozen=True)
class Job:
    prepare: Callable[[], Run]  # not timed
    frames: int
    target: int | None = None  # frames a second on an H100
    optional: tuple[str, ...] = ()  # libraries without which the job is left out


def _backbone(frames: Tensor) -> Run:
    """Its time does not depend on its weights, so this needs no download."""
    weights = {name: 0.02 * torch.randn(shape) for name, shape in SHAPES.items()}
    return partial(patch_features, Backbone(weights, max(LAYERS), frames.device), frames)


def jobs(device: torch.device, tiny: bool = False) -> dict[str, Job]:
    size, length, clips, window = ((72, 90), 5, 2, 2) if tiny else ((576, 720), 1000, 8, 16)

    @cache
    def footage() -> Tensor:
        return Footage().frames(Shape(length, *size), device)

    def segmentation(count: int = length, target: int | None = None, **options: Any) -> Job:
        return Job(lambda: partial(dxm2vts.segment, footage()[:count], **options), count, target)

    def augmentation(entrant: Callable[..., Run], target: int | None = None, *optional: str) -> Job:
        def prepare() -> Run:
            batch = footage()[: clips * window].unflatten(0, (clips, window))
            return entrant(batch, [dxm2vts.segment(clip) for clip in batch], demo.scene(0, window, size).to(device))

        return Job(prepare, clips * window, target, optional)

    return {
        "backbone": Job(lambda: _backbone(footage()[:clips]), clips),
        **({"segment auto": segmentation(target=20_000)} if checkpoint.available() else {}),
        "segment plate": segmentation(target=20_000, method="plate"),
        "segment paper": segmentation(target=10_000, method="paper"),
        "segment paper, speaking": segmentation(method="paper", shot="speaking"),
        "segment paper, hilbert": segmentation(method="paper", traversal="hilbert"),
        "segment paper, random": segmentation(method="paper", traversal="random"),
        "segment paper, rows": segmentation(method="paper", traversal="rows"),
        "segment paper, one frame": segmentation(1, method="paper"),
        "segment paper, rows, one frame": segmentation(1, method="paper", traversal="rows"),
        "segment threshold": segmentation(method="threshold"),
        "Damascene": augmentation(damascene, 50_000, "torchvision"),
        "draw and apply_batch": augmentation(synthesis_alone),
        "torchvision": augmentation(torchvision, None, "torchvision"),
        "Kornia": augmentation(kornia, None, "kornia"),
    }
