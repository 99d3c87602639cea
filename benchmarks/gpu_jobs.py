"""What `gpu_check.py` times: public calls on 720x576 frames that are already on the device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

import dxm2vts
from dxm2vts import demo, synthesis

Run = Callable[[], object]
RECIPE = {"scale": [1.0, 1.2], "rotation": [-5, 5], "gain": [0.7, 1.3], "horizontal_blur": 9, "salt_and_pepper": 0.01}


@dataclass(frozen=True)
class Job:
    prepare: Callable[[], Run]  # not timed
    frames: int
    target: int | None = None  # frames a second on an H100
    optional: tuple[str, ...] = ()  # libraries without which the job is left out


def jobs(device: torch.device, tiny: bool = False) -> dict[str, Job]:
    size, length, clips, window = ((72, 90), 5, 2, 2) if tiny else ((576, 720), 1000, 8, 16)

    @cache
    def footage() -> Tensor:
        """A drawn take of up to 40 frames, played forwards and backwards."""
        take = demo.studio_clip(0, min(length, 40), size)[0].to(device)
        return take[(torch.arange(length) % (2 * len(take) - 2) - len(take) + 1).abs().to(device)]

    def segmentation(count: int = length, target: int | None = None, **options: Any) -> Job:
        return Job(lambda: partial(dxm2vts.segment, footage()[:count], **options), count, target)

    def augmentation(entrant: Callable[..., Run], target: int | None = None, *optional: str) -> Job:
        def prepare() -> Run:
            batch = footage()[: clips * window].unflatten(0, (clips, window))
            return entrant(batch, [dxm2vts.segment(clip) for clip in batch], demo.scene(0, window, size).to(device))

        return Job(prepare, clips * window, target, optional)

    return {
        "segment plate": segmentation(target=20_000),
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


def damascene(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Run:
    transform = dxm2vts.transforms.Damascene([scene], recipe=RECIPE)
    return partial(transform, batch, torch.utils.data.default_collate(mattes))


def synthesis_alone(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Run:
    """The work of `Damascene`, which is a torchvision transform, for machines without torchvision."""
    recipe, stacked = synthesis.Recipe.load(RECIPE), torch.utils.data.default_collate(mattes)

    def run() -> Tensor:
        records = [synthesis.draw(recipe, 0, str(index), batch.shape[-2:]) for index in range(len(batch))]
        return synthesis.apply_batch(records, batch, stacked, [scene] * len(batch))

    return run


# The peers paste with a hard mask and remove no spill, which is less work than Damascene does.


def torchvision(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Run:
    from torchvision.transforms import InterpolationMode, v2

    move = v2.RandomAffine(RECIPE["rotation"], scale=RECIPE["scale"], interpolation=InterpolationMode.BILINEAR)
    light = v2.ColorJitter(brightness=RECIPE["gain"])
    people = [matte.alpha[:, None] > 127 for matte in mattes]
    streak = scene.new_full((3, 1, 1, 9), 1 / 9, dtype=torch.float32)

    def run() -> Tensor:
        moved = torch.cat([light(move(clip.where(person, scene))) for clip, person in zip(batch, people, strict=True)])
        blurred = torch.conv2d(moved.float(), streak, padding=(0, 4), groups=3).byte()
        chance = torch.rand_like(blurred[:, :1], dtype=torch.float32)
        return blurred.masked_fill_(chance < 0.005, 0).masked_fill_(chance > 0.995, 255)

    return run


def kornia(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Run:
    from kornia import augmentation

    people = torch.stack([matte.alpha[:, None] > 127 for matte in mattes])
    steps = augmentation.VideoSequential(
        augmentation.RandomAffine(5, scale=(1.0, 1.2), p=1),
        augmentation.RandomBrightness((0.7, 1.3), p=1),
        augmentation.RandomMotionBlur(9, (0.0, 0.0), (0.0, 0.0), p=1),
        augmentation.RandomSaltAndPepperNoise(0.01, p=1),
        same_on_frame=True,
    )
    return lambda: (steps(batch.where(people, scene) / 255) * 255).byte()
