"""One augmentation in each library: a new background, scale and rotation, gain, a 9 px streak, 1% salt and pepper.

Each function takes clips (B, T, 3, H, W), their mattes and a scene, and prepares the job in its library's own layout.
"""

import os

import cv2
import numpy as np
import torch
from torch import Tensor

import dxm2vts
from benchmarks.timing import Job
from dxm2vts import synthesis

RECIPE = {"scale": [1.0, 1.2], "rotation": [-5, 5], "gain": [0.7, 1.3], "horizontal_blur": 9, "salt_and_pepper": 0.01}


def damascene(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Job:
    transform = dxm2vts.transforms.Damascene([scene], recipe=RECIPE, min_confidence=0)
    stacked = torch.utils.data.default_collate(mattes)
    return lambda: transform(batch, stacked)


def synthesis_alone(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Job:
    """The work of `Damascene`, which is a torchvision transform, for machines without torchvision."""
    recipe, stacked = synthesis.Recipe.load(RECIPE), torch.utils.data.default_collate(mattes)

    def run() -> Tensor:
        records = [synthesis.draw(recipe, 0, str(index), batch.shape[-2:]) for index in range(len(batch))]
        return synthesis.apply_batch(records, batch, stacked, [scene] * len(batch))

    return run


# The peers paste with a hard mask and remove no spill, which is less work than Damascene does.


def torchvision(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Job:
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


def kornia(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Job:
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


def albumentations(batch: Tensor, mattes: list[dxm2vts.Matte], scene: Tensor) -> Job:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as A

    move = A.Affine(scale=RECIPE["scale"], rotate=RECIPE["rotation"], keep_ratio=True, p=1)
    streak = A.MotionBlur((9, 9), False, (0, 0), (0, 0), p=1)
    steps = A.Compose([move, A.RandomBrightnessContrast(0, 0.3, p=1), streak, A.SaltAndPepper((0.01, 0.01), p=1)])
    clips, behind = (frames.movedim(-3, -1).contiguous().numpy() for frames in (batch, scene))
    people = [(matte.alpha > 127).byte().numpy() for matte in mattes]

    def augment(clip: np.ndarray, person: np.ndarray) -> object:
        pasted = behind.copy()
        for frame, mask, target in zip(clip, person, pasted, strict=True):
            cv2.copyTo(frame, mask, target)
        return steps(images=pasted)

    return lambda: list(map(augment, clips, people))
