"""Each distortion beside its counterparts, on 16 frames, with equal settings and parameter draws included.

    python -m benchmarks.distortions [--size 720x576] [--device cuda] [--only NAME ...] [--json FILE]

Every library gets the layout and type that it works in: Albumentations uint8 (T, H, W, 3) on the CPU, Kornia floats.
The last rows are the whole job on a batch of 8 clips; on a GPU, with and without the upload.
"""

import argparse
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks.timing import hardware, measure
from dxm2vts import demo, transforms
from dxm2vts.masks.matte import Matte, MatteBatch
from dxm2vts.synthesis.drawn.occluders import occluder

FRAMES, CLIPS = 16, 8
Job = Callable[[], object]


def ours() -> dict[str, Callable]:
    return {
        "horizontal_blur": transforms.HorizontalBlur(9),
        "vertical_blur": transforms.VerticalBlur(9),
        "affine_blur": transforms.AffineBlur({"shift": 15, "angle": 30}),
        "zoom_blur": transforms.ZoomBlur(0.1),
        "defocus": transforms.Defocus(8),
        "salt_and_pepper": transforms.SaltAndPepper(0.01),
        "noise": transforms.SensorNoise(8),
        "gain": transforms.Gain((0.7, 1.3)),
        "gamma": transforms.Gamma((0.7, 1.3)),
        "temperature": transforms.ColourTemperature((4000, 9000)),
        "side_light": transforms.SideLight(0.2),
        "resolution": transforms.LowResolution((0.3, 0.6)),
        "jpeg_quality": transforms.Compression(40),
        "placement": transforms.Placement(scale=(1, 1.2), rotation=(-5, 5)),
        "mirror": transforms.Distort({"mirror": 1}),
        "occlusion": transforms.Distort({"occlusion": 1, "occlusion_place": "anywhere"}),
    }


def torchvision(clip: Tensor) -> dict[str, Job]:
    size = clip.shape[2:]
    steps = {
        "defocus": v2.GaussianBlur(13, 2.0),
        "noise": v2.GaussianNoise(sigma=8 / 255),
        "gain": v2.ColorJitter(0.3),
        "gamma": partial(v2.functional.adjust_gamma, gamma=1.2),
        "resolution": v2.Compose([v2.Resize([round(0.45 * side) for side in size]), v2.Resize(size)]),
        "placement": v2.RandomAffine(5, scale=(1, 1.2), interpolation=v2.InterpolationMode.BILINEAR),
    }
    if clip.device.type == "cpu":
        steps["jpeg_quality"] = v2.JPEG(40)
    return {name: partial(step, tv_tensors.Video(clip)) for name, step in steps.items()}


def kornia(clip: Tensor) -> dict[str, Job]:
    import kornia.augmentation as K

    same = {"p": 1, "same_on_batch": True}
    steps = {
        "horizontal_blur": K.RandomMotionBlur(9, (0.0, 0.0), (0.0, 0.0), **same),
        "vertical_blur": K.RandomMotionBlur(9, (90.0, 90.0), (0.0, 0.0), **same),
        "affine_blur": K.RandomMotionBlur(15, (30.0, 30.0), (0.0, 0.0), **same),
        "defocus": K.RandomGaussianBlur((13, 13), (2.0, 2.0), **same),
        "salt_and_pepper": K.RandomSaltAndPepperNoise(0.01, p=1),
        "noise": K.RandomGaussianNoise(0, 8 / 255, p=1),
        "gain": K.RandomContrast((0.7, 1.3), **same),
        "gamma": K.RandomGamma((0.7, 1.3), **same),
        "temperature": K.RandomPlanckianJitter(**same).to(clip.device),
        "side_light": K.RandomLinearIllumination(0.2, **same),
        "jpeg_quality": K.RandomJPEG((40.0, 40.0), **same),
        "placement": K.RandomAffine(5, scale=(1, 1.2), **same),
    }
    floats = clip / 255
    return {name: partial(step, floats) for name, step in steps.items()}


def albumentations(clip: Tensor) -> dict[str, Job]:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as A

    def streak(length: int, angle: int) -> Callable:
        return A.MotionBlur((length, length), False, (angle, angle), (0, 0), p=1)

    steps = {
        "horizontal_blur": streak(9, 0),
        "vertical_blur": streak(9, 90),
        "affine_blur": streak(15, 30),
        "zoom_blur": A.ZoomBlur((1.1, 1.1), p=1),  # about five copies, where ours leaves no gaps along a streak
        "defocus": A.GaussianBlur(0, (2, 2), p=1),
        "salt_and_pepper": A.SaltAndPepper((0.01, 0.01), p=1),
        "noise": A.GaussNoise((8 / 255, 8 / 255), p=1),  # one pattern for all frames, where ours is new in each
        "gain": A.RandomBrightnessContrast(0, 0.3, p=1),
        "gamma": A.RandomGamma((70, 130), p=1),
        "temperature": A.PlanckianJitter(temperature_limit=(4000, 9000), p=1),
        "side_light": A.Illumination("linear", (0.2, 0.2), angle_range=(0, 0), p=1),
        "resolution": A.Downscale((0.3, 0.6), {"downscale": cv2.INTER_AREA, "upscale": cv2.INTER_LINEAR}, p=1),
        "jpeg_quality": A.ImageCompression(quality_range=(40, 40), p=1),
        "placement": A.Affine(scale=(1, 1.2), rotate=(-5, 5), keep_ratio=True, p=1),
        "mirror": A.HorizontalFlip(p=1),
    }
    images = clip.permute(0, 2, 3, 1).contiguous().numpy()
    jobs: dict[str, Job] = {name: partial(A.Compose([step]), images=images) for name, step in steps.items()}
    # A picture with hard edges that stays in its place, where ours is soft, sways and turns.
    sprite, overlay = occluder("hand", 0), A.Compose([A.OverlayElements(p=1)])
    element = {"image": sprite[..., :3].copy(), "mask": sprite[..., 3] // 128, "bbox": [0.3, 0.2, 0.7, 1]}
    return jobs | {"occlusion": partial(overlay, images=images, overlay_metadata=element)}


def whole_job(clip: Tensor, alpha: Tensor, device: torch.device) -> Iterator[tuple[str, dict[str, Job]]]:
    """New background, scale and rotation, gain, a 9 px streak and 1% salt and pepper, drawn for each clip."""
    scene = demo.scene(0, FRAMES, clip.shape[2:]).to(device)
    recipe = {"scale": [1, 1.2], "rotation": [-5, 5], "gain": [0.7, 1.3], "horizontal_blur": 9, "salt_and_pepper": 0.01}
    damascene = transforms.Damascene([scene], recipe)
    steps = v2.Compose([v2.RandomAffine(5, scale=(1, 1.2), interpolation=2), v2.ColorJitter(0.3)])
    streak = torch.full((3, 1, 1, 9), 1 / 9, device=device)

    def with_ours(clips: Tensor, mattes: MatteBatch) -> Tensor:
        return damascene(clips.to(device, non_blocking=True), mattes.to(device, non_blocking=True))

    def with_torchvision(clips: Tensor, mattes: MatteBatch) -> Tensor:
        clips, people = clips.to(device, non_blocking=True), mattes.alpha.to(device, non_blocking=True) > 127
        placed = torch.cat([steps(video) for video in torch.where(people[:, :, None], clips, scene)])
        video = torch.conv2d(placed.float(), streak, padding="same", groups=3).byte()
        dice = torch.rand_like(video[:, :1], dtype=torch.float32)
        return video.masked_fill_(dice < 0.005, 0).masked_fill_(dice > 0.995, 255)

    batch = (torch.stack([clip] * CLIPS), MatteBatch.stack([Matte(alpha)] * CLIPS))
    places = {"batch": [part.to(device) for part in batch]}
    if device.type == "cuda":
        places["batch_and_upload"] = [part.pin_memory() for part in batch]
    for name, inputs in places.items():
        yield name, {"dxm2vts": partial(with_ours, *inputs), "torchvision": partial(with_torchvision, *inputs)}


def cases(size: tuple[int, int], device: torch.device) -> dict[str, dict[str, Job]]:
    """The jobs of each library, by distortion. Libraries that are not installed are left out."""
    clip, alpha = demo.studio_clip(0, FRAMES, size)
    resident = clip.to(device)
    libraries = [torchvision, kornia, albumentations] if device.type == "cpu" else [torchvision, kornia]
    peers = {library.__name__: library(resident) for library in libraries if find_spec(library.__name__)}
    alone = {
        name: {"dxm2vts": partial(step, resident)} | {peer: jobs[name] for peer, jobs in peers.items() if name in jobs}
        for name, step in ours().items()
    }
    return alone | dict(whole_job(clip, alpha, device))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", default="720x576")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    width, height = map(int, arguments.size.split("x"))
    results = {}
    print(f"{'ms, median (IQR)':17} {'dxm2vts':>15} {'first call':>10}  {'fastest peer':14} {'':>15}  lead")
    for name, jobs in cases((height, width), arguments.device).items():
        if arguments.only and name not in arguments.only:
            continue
        timings = {library: measure(job, arguments.device, runs=15, budget=1) for library, job in jobs.items()}
        results[name] = {library: asdict(timing) for library, timing in timings.items()}
        own = timings.pop("dxm2vts")
        line = f"{name:17} {1e3 * own.median:8.2f} ({1e3 * own.iqr:4.1f}) {1e3 * own.first:10.0f}"
        if timings:
            library, best = min(timings.items(), key=lambda entry: entry[1].median)
            lead = best.median / own.median
            line += f"  {library:14} {1e3 * best.median:8.2f} ({1e3 * best.iqr:4.1f}) {lead:5.1f}{' LOST' * (lead < 1)}"
        print(line, flush=True)
    if arguments.json:
        report = {"hardware": hardware(arguments.device), "size": arguments.size, "seconds": results}
        arguments.json.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
